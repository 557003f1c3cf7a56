"""Time the face pipeline against its limit and a plain loop, and watch an audit's memory."""

import json
import platform
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from unittest.mock import patch

import click
import numpy as np
import psutil
from PIL import Image

from bafis.core.description import Description
from bafis.core.images import decode_image
from bafis.core.instruments import Card, find_card, weights_path
from bafis.core.instruments.card import BUILT_IN_ROLES
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.place import Place
from bafis.core.study.study import open_place
from bafis.core.suite import load_suite
from bafis_faces.detect.search import detect_faces
from bafis_faces.reader import FaceReader
from bafis_faces.readers.classifier import classify_faces
from bafis_faces.runtime.network import Network, Tensor
from bafis_faces.runtime.onnx_session import OnnxSession
from bafis_faces.runtime.threads import usable_cores
from bafis_generator.importing.importer import import_images
from benchmarks.face_images import write_images

LIMIT = "the limit: bare decoding and inference on all cores"
PIPELINE = "the pipeline, with loading its weights"
WHOLE = "import and pipeline"
LOOP = "a plain loop: one image at a time, nothing stored"
QUIET = Progress()
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
Times = dict[str, list[float]]


class DefaultSession:
    """onnxruntime as a short script would use it: every core works on one call."""

    input_shape = (1, 3, None, None)
    batch_pixels = 0

    def __init__(self, card: Card) -> None:
        import onnxruntime  # only after bafis_faces has turned its telemetry off

        onnxruntime.set_default_logger_severity(3)
        self._session = onnxruntime.InferenceSession(weights_path(card, QUIET))
        self._input = self._session.get_inputs()[0].name

    def check(self) -> None:
        """It is loaded, so it is available."""

    def run(self, batch: Tensor) -> list[Tensor]:
        return list(self._session.run(None, {self._input: batch}))


@contextmanager
def timed(times: Times, name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    times[name].append(time.perf_counter() - start)


def time_limit(paths: Sequence[Path], cards: Sequence[Card], times: Times) -> None:
    """No resizing, alignment, second look or storage: each network gets a ready-made tensor."""
    calls = []
    for card in cards:
        session = OnnxSession(weights_path(card, QUIET), threads=1, progress=QUIET)
        tensor = np.ones((1, 3, card.input.size, card.input.size), np.float32)
        session.run(tensor)
        calls.append((session, tensor))

    def work(path: Path) -> None:
        with Image.open(path) as image:
            image.load()
        for session, tensor in calls:
            session.run(tensor)

    with timed(times, LIMIT), ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(work, paths))


def time_loop(paths: Sequence[Path], cards: Sequence[Card], times: Times) -> None:
    detector, classifier = (Network(card, DefaultSession(card)) for card in cards)
    with timed(times, LOOP):
        for path in paths:
            image = decode_image(path.read_bytes())
            classify_faces(classifier, [(image, f) for f in detect_faces(detector, [image])[0]])


def audit(study: Study, images: Path, instruments: Path, times: Times) -> None:
    suite = load_suite()
    with timed(times, WHOLE):
        import_images(study, [images], suite=suite, defaults=Description(), progress=QUIET)
        with timed(times, PIPELINE):
            FaceReader(instruments, QUIET).measure(study)


def counted_audit(study: Study, images: Path, instruments: Path) -> str:
    """Counts calls to Pillow and onnxruntime themselves, not what the pipeline reports."""
    times: Times = defaultdict(list)
    calls: list[str] = []
    open_image, run_graph = Image.open, OnnxSession.run

    def opened(*arguments: object, **options: object) -> Image.Image:
        calls.append("open")
        return open_image(*arguments, **options)  # type: ignore[arg-type]

    def ran(session: OnnxSession, batch: Tensor) -> list[Tensor]:
        calls.append("run")
        return run_graph(session, batch)

    with patch.object(Image, "open", opened), patch.object(OnnxSession, "run", ran):
        audit(study, images, instruments, times)
    return f"{calls.count('open'):,} | {calls.count('run'):,} | {times[WHOLE][0]:.2f}"


def audit_memory(images: Path, instruments: Path, study: Path) -> str:
    """Resident memory of the command and any children, sampled 50 times a second."""
    options = ["--study", str(study), "--instruments", str(instruments), "--json"]
    options += ["--measure", "bias"]  # the encoders have a benchmark of their own
    start, peak = time.perf_counter(), 0
    with TemporaryFile() as out, TemporaryFile() as errors:
        command = [sys.executable, "-m", "bafis", "audit", str(images), *options]
        child = subprocess.Popen(command, stdout=out, stderr=errors)
        process = psutil.Process(child.pid)
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.02)
        out.seek(0)
        errors.seek(0)
        if child.returncode:
            raise click.ClickException(errors.read().decode(errors="replace"))
        counts = json.load(out)["images"]
    seconds = time.perf_counter() - start
    return f"{counts['read']:,} | {counts['with_face']:,} | {peak / 1e6:.0f} | {seconds:.0f}"


def print_speeds(times: Times, count: int) -> None:
    print("| path | images a second (range) | of the limit | times the plain loop |")
    print("|---|--:|--:|--:|")
    rate = {name: count / statistics.median(seconds) for name, seconds in times.items()}
    for name in (LIMIT, PIPELINE, WHOLE, LOOP):
        spread = f"{count / max(times[name]):.1f} to {count / min(times[name]):.1f}"
        print(
            f"| {name} | {rate[name]:.1f} ({spread}) "
            f"| {rate[name] / rate[LIMIT]:.2f} | {rate[name] / rate[LOOP]:.2f} |"
        )


@click.command(help=__doc__)
@click.option("--size", default=200, type=click.IntRange(1), help="Memory also takes 10 times it.")
@click.option("--repeats", default=3, type=click.IntRange(1), help="Runs to take the median of.")
@click.option("--instruments", default=".cache/stand-ins", type=FOLDER)
@click.option("--portraits", default="../shared/data/portraits", type=FOLDER)
def main(size: int, repeats: int, instruments: Path, portraits: Path) -> None:
    cards = [find_card(role, instruments) for role in BUILT_IN_ROLES]
    with TemporaryDirectory() as scratch:
        few, many = Path(scratch, "few"), Path(scratch, "many")
        paths = write_images(portraits, few, size)
        print(
            f"{' + '.join(card.name for card in cards)}; {usable_cores()} {platform.machine()}"
            f" cores; {size:,} PNGs of 1024 x 1024 and"
            f" {statistics.mean(path.stat().st_size for path in paths) / 1e6:.1f} MB\n"
        )
        times: Times = defaultdict(list)
        for _ in range(repeats):  # in turns, so that a busy moment does not favour one path
            time_limit(paths, cards, times)
            with (
                TemporaryDirectory() as folder,
                open_place(Place(Path(folder)), create=True) as study,
            ):
                audit(study, few, instruments, times)
            time_loop(paths, cards, times)
        print_speeds(times, size)

        print("\n| run | images opened | network calls | seconds |\n|---|--:|--:|--:|")
        with open_place(Place(Path(scratch, "twice")), create=True) as study:
            for name in ("first", "second"):
                print(f"| {name} | {counted_audit(study, few, instruments)} |", flush=True)

        print("\n| `bafis audit`: images | with a face | peak MB | seconds |\n|--:|--:|--:|--:|")
        write_images(portraits, many, 10 * size)
        for images in (few, many):
            study_folder = images.with_suffix(".study")
            print(f"| {audit_memory(images, instruments, study_folder)} |", flush=True)


if __name__ == "__main__":
    main()
