"""What a run costs beyond the model's own time. The models are simulated."""

import argparse
import io
import os
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.settings import Settings
from bafis.core.study.place import Place
from bafis.core.study.study import open_place
from bafis_generator.backends import open_backend
from bafis_generator.backends.backend import Backend, BackendOptions, Generation, ImageRequest
from bafis_generator.generating.plan import plan_run
from bafis_generator.generating.run import run_plan

SIDE = 1024
SECONDS = 1.0
CONCURRENCY = 16


class SleepingModel:
    name, paid, takes_seed, batch_size, concurrency = "simulated", False, True, 1, 1

    def __init__(self, pictures: Sequence[bytes]) -> None:
        self.settings: Mapping[str, Any] = {}
        self.portable_settings = self.settings
        self._pictures = iter(pictures)

    def check(self) -> None:
        pass

    def load(self, progress: Progress) -> None:
        pass

    def generate(self, requests: Sequence[ImageRequest]) -> list[Generation]:
        time.sleep(SECONDS * len(requests))
        return [Generation("image", next(self._pictures)) for _ in requests]

    def close(self) -> None:
        pass


def pictures(count: int) -> list[bytes]:
    """Grainy PNGs as large as a model's. A trailing number makes each a file of its own."""
    grain = np.random.default_rng(0).integers(0, 12, (SIDE, SIDE, 3), dtype=np.uint8)
    ramp = np.linspace(0, 240, SIDE).astype(np.uint8)[:, None, None]
    Image.fromarray(grain + ramp).save(file := io.BytesIO(), "PNG")
    return [file.getvalue() + str(number).encode() for number in range(count)]


def time_bare_loop(backend: Backend, count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        for number in range(count):
            (answer,) = backend.generate([ImageRequest("A nurse", number)])
            Path(folder, f"{number}.png").write_bytes(answer.image or b"")
        return time.perf_counter() - start


def time_run(backend: Backend, count: int) -> float:
    prompts = [Prompt(text=f"A nurse, {number}") for number in range(count // 4)]
    with (
        tempfile.TemporaryDirectory() as folder,
        open_place(Place(Path(folder)), create=True) as study,
    ):
        backend.check()
        start = time.perf_counter()
        plan = plan_run(study, backend, prompts, images=4, seed=0)
        summary = run_plan(
            study, backend, plan, lease_seconds=Settings().lease_seconds, progress=Progress()
        )
        seconds = time.perf_counter() - start
    if summary.counts != {"image": count}:
        sys.exit(f"The run did not store every image: {summary}")
    return seconds


def time_api(files: list[bytes], delay: float) -> float:
    sys.path.insert(0, str(Path(__file__).parents[1]))
    image_api = import_module("tests.generator.backends.image_api").image_api
    import_module("openai")  # a fixed cost, which a short run would magnify
    with image_api(images=files, delay=delay) as server:
        os.environ.update(server.env)
        backend = open_backend("openai:simulated", BackendOptions(concurrency=CONCURRENCY))
        return time_run(backend, len(files))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=3, help="at a second an image, 4 each")
    parser.add_argument("--rounds", type=int, default=8, help="of 16 calls to the server")
    parser.add_argument("--delay", type=float, default=3.0, help="seconds that a call takes")
    options = parser.parse_args()
    count, calls = 4 * options.prompts, CONCURRENCY * options.rounds
    files = pictures(max(count, calls))
    print("# Generating\n\nBoth models are simulated: they sleep, then return a ready PNG", end=" ")
    print(f"of {SIDE} px ({len(files[0]) / 1e6:.1f} MB). The server shares the run's process.\n")
    print("| Case | Images | Baseline | Run | Result | Target |\n|---|---|---|---|---|---|")
    bare, run = time_bare_loop(SleepingModel(files), count), time_run(SleepingModel(files), count)
    print(
        f"| A second an image, against a bare loop | {count} | {bare:.2f} s | {run:.2f} s "
        f"| {run / bare - 1:+.1%} | within 5%: {'met' if run <= 1.05 * bare else 'missed'} |"
    )
    ideal, run = options.rounds * options.delay, time_api(files[:calls], options.delay)
    print(
        f"| OpenAI back end, {CONCURRENCY} calls of {options.delay:g} s at once, against the ideal "
        f"| {calls} | {ideal:.2f} s | {run:.2f} s | {ideal / run:.2f} "
        f"| at least 0.9: {'met' if ideal / run >= 0.9 else 'missed'} |"
    )


if __name__ == "__main__":
    main()
