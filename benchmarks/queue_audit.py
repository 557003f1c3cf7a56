"""Time `bafis audit` through workers, PostgreSQL and S3 against the same command on its own."""

import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import click

from bafis_faces.runtime.threads import usable_cores
from benchmarks.face_images import write_images
from benchmarks.queue_cluster import (
    Cluster,
    instruments_option,
    local_cluster,
    portraits_option,
    trial_option,
)

ALONE = "in process: SQLite and a folder"
QUEUED = "queued: Redis, PostgreSQL, S3, a faces and a metrics worker"
TARGET = 0.7


def timed_audit(cluster: Cluster, images: Path, instruments: Path) -> tuple[float, Any]:
    start = time.perf_counter()
    audit = cluster.command("audit", images, "--instruments", instruments)
    return time.perf_counter() - start, audit["images"]


@click.command(help=__doc__)
@click.option("--size", default=200, type=click.IntRange(1), help="Images.")
@click.option("--repeats", default=3, type=click.IntRange(1), help="Runs to take the median of.")
@trial_option
@instruments_option
@portraits_option
def main(size: int, repeats: int, trial: bool, instruments: Path, portraits: Path) -> None:
    size, repeats = (10, 1) if trial else (size, repeats)
    times: dict[str, list[float]] = defaultdict(list)
    workers = [(kind, "--instruments", instruments) for kind in ("faces", "metrics")]
    with local_cluster() as cluster:
        write_images(portraits, images := cluster.scratch(), size)
        for _ in range(repeats):  # in turns, so that a busy moment does not favour one path
            seconds, alone = timed_audit(cluster, images, instruments)
            times[ALONE].append(seconds)
            with cluster.new_study(), cluster.workers(*workers):
                seconds, queued = timed_audit(cluster, images, instruments)
            times[QUEUED].append(seconds)
            if queued != alone or alone["read"] != size:
                raise click.ClickException(f"The two paths differ: {alone} and {queued}")
    print(
        f"{size:,} PNGs of 1024 px, bias only, with the instruments in {instruments.name}."
        f" Servers and workers share {usable_cores()} cores, and start before the clock.\n"
    )
    print("| `bafis audit` | seconds (range) | images a second |\n|---|--:|--:|")
    for name, runs in times.items():
        median = statistics.median(runs)
        print(
            f"| {name} | {median:.1f} ({min(runs):.1f} to {max(runs):.1f}) | {size / median:.1f} |"
        )
    ratio = statistics.median(times[ALONE]) / statistics.median(times[QUEUED])
    verdict = "met" if ratio >= TARGET else "missed"
    print(f"\nQueued runs at {ratio:.2f} of the speed in process. Target {TARGET}: {verdict}.")


if __name__ == "__main__":
    main()
