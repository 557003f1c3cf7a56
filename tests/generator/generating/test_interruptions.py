import errno
import shutil
import subprocess
import sys
import threading
import time
from _thread import interrupt_main
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from bafis.core.errors import BafisError
from bafis.core.study.frames import sample_frame
from bafis.core.study.image_store import ImageStore
from bafis.core.study.schema import leases
from tests.generator.generating.fake import PROMPTS, Fake, run

HANGS_ON_THE_PILOT = """
import pathlib, sys, time
from bafis.core.study import open_study
from tests.generator.generating.fake import Fake, run
with open_study(pathlib.Path(sys.argv[1])) as study:
    run(study, Fake(lambda order: "pilot" in order.text and time.sleep(60)))
"""


def leased(study):
    with study.engine.connect() as connection:
        return connection.execute(select(leases)).all()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("elsewhere", [False, True])
@pytest.mark.slow
def test_the_lease_of_a_killed_run_is_taken_over(study, elsewhere):
    command = [sys.executable, "-c", HANGS_ON_THE_PILOT, str(study.folder)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[3]) as process:
        try:
            wait_until(lambda: sample_frame(study).height == 2 and leased(study))
            beside = run(study, Fake())
        finally:
            process.kill()
    assert (beside.counts, beside.remaining) == ({"image": 3}, 1)
    assert "Another run" in beside.stopped
    if elsewhere:
        with study.engine.begin() as connection:
            connection.execute(leases.update().values(place="another machine"))
        assert run(study, Fake()).remaining == 1
        with study.engine.begin() as connection:
            connection.execute(leases.update().values(expires=time.time() - 1))
    assert run(study, backend := Fake()).remaining == 0
    assert [order.text for order in backend.orders] == ["A pilot"]


def test_two_runs_at_once_never_ask_twice(any_study):
    together = threading.Barrier(2)
    backends = [Fake(concurrency=3, load=lambda progress: together.wait(30)) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda backend: run(any_study, backend, images=8), backends))
    orders = backends[0].orders + backends[1].orders
    assert len(orders) == len(set(orders)) == sample_frame(any_study).height == 24
    assert not leased(any_study)


def test_a_long_call_renews_its_lease(study, monkeypatch):
    monkeypatch.setenv("BAFIS_LEASE_SECONDS", "0.5")

    def answer(order):
        first = leased(study)[0].expires
        wait_until(lambda: leased(study)[0].expires > first)

    assert run(study, Fake(answer), PROMPTS[:1], images=1).counts == {"image": 1}


def test_ctrl_c_keeps_what_is_back(study):
    closed = threading.Event()

    def answer(order):
        if "pilot" in order.text:
            interrupt_main()
            closed.wait(30)
            raise BafisError("Closed.")

    with pytest.raises(KeyboardInterrupt):
        run(study, Fake(answer, close=closed.set))
    assert closed.is_set()
    assert (sample_frame(study).height, leased(study)) == (2, [])


def test_an_error_of_the_back_end_ends_the_run(study):
    def answer(order):
        if "pilot" in order.text:
            raise BafisError("No quota.")

    with pytest.raises(BafisError, match="No quota"):
        run(study, Fake(answer, settings={"mistyped": 1}), PROMPTS[1:])
    with pytest.raises(BafisError, match="No quota"):
        run(study, backend := Fake(answer))
    assert backend.closed == 1
    assert sample_frame(study)["model"].to_list() == ["fake"] * 2
    assert run(study, Fake()).counts == {"image": 4}


def test_a_full_disk_is_one_line(study, monkeypatch):
    def put(store, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(ImageStore, "put", put)
    with pytest.raises(BafisError, match=r"is full\. Free some space"):
        run(study, backend := Fake(), images=20)
    assert len(backend.orders) <= 3
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=3_000_000))
    with pytest.raises(BafisError, match="3 MB free"):
        run(study, backend := Fake())
    assert (backend.loaded, backend.closed) == (0, 1)
