"""Work out from measured costs what a million images need, and what limits first."""

import statistics
import time
from collections.abc import Mapping
from pathlib import Path

import click

from bafis.core.jobs.status import faces_count
from benchmarks import queue_costs as costs
from benchmarks.face_images import write_images
from benchmarks.queue_cluster import (
    instruments_option,
    local_cluster,
    portraits_option,
    trial_option,
)

MILLION = 1_000_000
HOUR, DAY = 3_600, 86_400
GIGA = 1e9
MODEL_SECONDS = 10  # an assumption: a GPU's or an API's time for an image
TASKS_AN_IMAGE = 2 / 8  # by default eight slots make a task, which hands on one to faces


def print_work(cpu: Mapping[str, float]) -> None:
    print("| part | seconds an image | hours for a million | at once, to finish in a day |")
    print("|---|--:|--:|--:|")
    rows = {"the model (assumed), in GPUs or requests": float(MODEL_SECONDS)}
    rows |= {f"{name}, in cores": cpu[name] for name in sorted(cpu, key=lambda name: -cpu[name])}
    for name, seconds in rows.items():
        total = seconds * MILLION
        print(f"| {name} | {seconds:.3g} | {total / HOUR:,.1f} | {total / DAY:.2f} |")


def print_room(sizes: Mapping[str, float]) -> None:
    print("\n| room | bytes an image | GB for a million |\n|---|--:|--:|")
    for name, size in sizes.items():
        print(f"| {name} | {size:,.0f} | {size * MILLION / GIGA:,.2f} |")


def print_serial(rows: Mapping[str, tuple[int, float, float]]) -> None:
    print("\n| in one process | images | seconds | seconds for a million |\n|---|--:|--:|--:|")
    for name, (images, seconds, scaled) in rows.items():
        print(f"| {name} | {images:,} | {seconds:.2f} | {scaled:,.0f} |")


def print_limits(cpu: Mapping[str, float], overhead: float) -> None:
    print(f"\nA task with nothing to do takes a worker {overhead * 1000:.0f} ms,", end=" ")
    print(f"or {overhead * TASKS_AN_IMAGE * 1000:.0f} ms an image.", end=" ")
    server = max(("PostgreSQL", "Redis", "S3"), key=lambda name: cpu[name])
    rate = 1 / cpu[server]
    print(
        f"One core of faces keeps up with {MODEL_SECONDS / cpu['faces']:,.0f} GPUs."
        f" The busiest server is {server}: one core of it carries {rate:,.0f} images a second,"
        f" the output of {rate * MODEL_SECONDS:,.0f} GPUs."
    )


def at_a_million(few: int, at_few: float, many: int, at_many: float) -> float:
    """On the straight line through two measurements."""
    return at_few + (at_many - at_few) / (many - few) * (MILLION - few)


@click.command(help=__doc__)
@click.option("--size", default=80, type=click.IntRange(4), help="Images to generate and measure.")
@click.option("--large", default=100_000, type=click.IntRange(1_000), help="Of the large study.")
@trial_option
@instruments_option
@portraits_option
def main(size: int, large: int, trial: bool, instruments: Path, portraits: Path) -> None:
    size, large, tasks = (8, 2_000, 10) if trial else (size - size % costs.EACH, large, 100)
    if large < 2 * size:
        raise click.UsageError("--large must be at least twice --size.")
    with local_cluster() as cluster:
        files = [path.read_bytes() for path in write_images(portraits, cluster.scratch(), size)]
        with cluster.new_study() as study:
            cpu, overhead = costs.run_pipeline(cluster, study, files, instruments, tasks)
            few = costs.time_report(cluster, study, instruments)
            costs.multiply(study, large)
            rows = costs.table_bytes(study, costs.IMAGE_TABLES)
            many = costs.time_report(cluster, study, instruments)
            start = time.perf_counter()
            faces_count(study)
            counting = time.perf_counter() - start
        with cluster.new_study() as study:
            job = costs.time_large_job(cluster, study, large)

    print(
        f"{size:,} PNGs of 1024 px from a simulated API, instruments in {instruments.name};"
        f" their rows copied to make {many.images:,}. Figures for a million are extrapolated.\n"
    )
    print_work(cpu)
    peak = at_a_million(few.images, few.peak_bytes, many.images, many.peak_bytes)
    print_room(
        {
            "S3": statistics.mean(map(len, files)),
            "PostgreSQL: samples, faces, labels, indexes": rows / many.images,
            "PostgreSQL: waiting tasks": job.table_bytes / job.images,
            "Redis: waiting tasks": job.redis_bytes / job.images,
            f"the report's memory ({many.peak_bytes / GIGA:.2f} GB measured)": peak / MILLION,
        }
    )
    serial = {name: (job.images, seconds) for name, seconds in job.seconds.items()}
    serial["counting a study's measured images"] = many.images, counting
    report = at_a_million(few.images, few.seconds, many.images, many.seconds)
    print_serial(
        {name: (n, seconds, seconds * MILLION / n) for name, (n, seconds) in serial.items()}
        | {"bias figures and the report": (many.images, many.seconds, report)}
    )
    print_limits(cpu, overhead)


if __name__ == "__main__":
    main()
