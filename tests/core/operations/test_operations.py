import json
import os
import subprocess
import sys
import threading

import pytest

from bafis.core.errors import InputError
from bafis.core.operations import Operations, server
from tests.core.operations.probes import metric, probe
from tests.servers.waiting import wait_until

LOGGING = """
import logging, sys, threading, warnings
from bafis.core.operations import job_context, use_json_logs

library = logging.getLogger("library")
library.addHandler(logging.StreamHandler())
library.propagate = False
use_json_logs("faces")
use_json_logs("faces")
with job_context("j1"):
    library.info("two\\nlines %s", "postgresql://ann:p@ss-1@db/study redis://:pass-2@broker/0")
logging.getLogger("uvicorn.access").info("192.0.2.1 GET /")
warnings.warn("old")
thread = threading.Thread(target=lambda: 1 / 0)
thread.start()
thread.join()
raise ValueError("bad token-3")
"""


def test_all_that_a_process_says_is_json_without_secrets():
    env = {**os.environ, "BAFIS_TOKEN": "token-3"}
    done = subprocess.run([sys.executable, "-c", LOGGING], env=env, capture_output=True, text=True)
    told, warned, in_thread, fatal = map(json.loads, done.stderr.splitlines())
    assert told.pop("time").endswith("Z")
    assert told == {
        "level": "info",
        "service": "faces",
        "logger": "library",
        "message": "two\nlines postgresql://ann:***@db/study redis://:***@broker/0",
        "job": "j1",
        "exception": None,
    }
    assert (warned["level"], warned["job"]) == ("warning", None)
    assert "ZeroDivisionError" in in_thread["exception"]
    assert fatal["exception"].endswith("ValueError: bad ***")


def test_readiness_names_the_failing_check_recovers_and_drains():
    faults = [OSError("no redis://:hunter2@broker\nmore")]

    def broker():
        if faults:
            raise faults[0]

    with Operations("test", 0, ready={"broker": broker, "sound": lambda: None}) as operations:
        port = operations.port
        wait_until(lambda: probe(port, "/readyz").text == "broker: no redis://:***@broker\n", "it")
        assert probe(port, "/readyz").status_code == 503
        faults.clear()
        wait_until(lambda: probe(port, "/readyz").is_success, "recovery")
        operations.drain()
        statuses = [probe(port, path).status_code for path in ("/readyz", "/livez", "/other")]
        assert statuses == [503, 200, 404]


@pytest.mark.slow
def test_a_store_that_hangs_fails_readiness_alone_and_is_asked_once(monkeypatch):
    answering, asked = threading.Event(), []
    answering.set()
    monkeypatch.setattr(server, "HUNG_SECONDS", 0.1)
    checks = {"database": lambda: (asked.append(1), answering.wait())}
    with Operations("test", 0, ready=checks) as operations:
        wait_until(lambda: probe(operations.port, "/readyz").is_success, "readiness")
        answering.clear()
        asked.clear()
        for _ in range(2):
            assert probe(operations.port, "/readyz").text == "database: no answer\n"
        assert probe(operations.port, "/livez").is_success
        assert len(asked) == 1
        answering.set()


def test_series_exist_before_their_first_event_and_a_taken_port_is_explained():
    with Operations("test", 0) as operations:
        for stage in ("generator", "faces", "metrics"):
            for name in ("bafis_images_total", "bafis_failures_total", "bafis_task_seconds_count"):
                assert metric(operations.port, name, stage=stage) >= 0
        with pytest.raises(InputError, match="--ops-port"), Operations("test", operations.port):
            pass
