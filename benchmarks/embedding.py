"""Time embedding 1024 px PNGs into a study against the bare network on ready tensors."""

import os
import platform
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
import numpy as np
import torch
from numpy.typing import NDArray

from bafis.core.images import decode_image
from bafis.core.instruments.encoders import Embedder, find_encoder
from bafis.core.instruments.encoders import network as loading
from bafis.core.instruments.encoders.network import Network
from bafis.core.progress import Progress
from bafis.core.study.place import Place
from bafis.core.study.study import open_place
from benchmarks.face_images import write_images

TARGET = 0.85
COMPARED = 16
QUIET = Progress()
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def time_bare(network: Network, batches: list[torch.Tensor]) -> float:
    start = time.perf_counter()
    for batch in batches:
        network.run(network.forward, batch)
    return time.perf_counter() - start


def time_embedder(name: str, network: Network, files: list[bytes]) -> float:
    """Reading, decoding, resizing, inference and storing; neither side pays for loading."""
    with (
        TemporaryDirectory() as scratch,
        open_place(Place(Path(scratch)), create=True) as study,
        patch.object(loading, "load_network", return_value=network),
        Embedder(study, find_encoder(name), QUIET) as embedder,
    ):
        hashes = [study.images.put(data) for data in files]
        start = time.perf_counter()
        found = embedder.images(hashes)
        seconds = time.perf_counter() - start
    if len(found) != len(files):
        raise click.ClickException(f"Only {len(found)} of {len(files)} images were embedded.")
    return seconds


def unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    scaled: NDArray[np.float32] = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return scaled


@click.command(help=__doc__)
@click.option("--size", default=32, type=click.IntRange(1), help="Images; use 1,000 on a GPU.")
@click.option("--repeats", default=3, type=click.IntRange(1), help="Runs to take the median of.")
@click.option("--encoder", "name", default="siglip2")
@click.option("--portraits", default="../shared/data/portraits", type=FOLDER)
def main(size: int, repeats: int, name: str, portraits: Path) -> None:
    with TemporaryDirectory() as scratch:
        files = [path.read_bytes() for path in write_images(portraits, Path(scratch), size)]
    encoder = find_encoder(name)
    encoder.weights = encoder.local_digest() or ""
    network = loading.load_network(encoder, QUIET)
    tensors = [network.prepare(decode_image(data)) for data in files]
    batches = list(torch.stack(tensors).split(network.batch_size))  # type: ignore[no-untyped-call]
    on_gpu = network.device == "cuda"
    machine = torch.cuda.get_device_name() if on_gpu else platform.machine()
    print(f"{encoder.name}, {size} images, {network.precision}, {machine}, {os.cpu_count()} cores")

    time_bare(network, batches[:1])
    runs = [
        (time_bare(network, batches), time_embedder(name, network, files)) for _ in range(repeats)
    ]
    bare, whole = (statistics.median(seconds) for seconds in zip(*runs, strict=True))
    ratios = sorted(alone / within for alone, within in runs)
    ratio = statistics.median(ratios)
    print(f"bare network: {size / bare:.1f} images/s")
    print(f"into a study: {size / whole:.1f} images/s")
    verdict = "met" if ratio >= TARGET else "missed"
    print(f"ratio: {ratio:.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}); target {TARGET} {verdict}")
    if on_gpu:
        few = tensors[:COMPARED]
        on_cpu = loading.load_network(encoder, QUIET, "cpu").embed_images(few)
        cosines = (unit(network.embed_images(few)) * unit(on_cpu)).sum(axis=1)
        print(f"agreement with the CPU: least cosine {cosines.min():.6f} over {len(few)} images")


if __name__ == "__main__":
    main()
