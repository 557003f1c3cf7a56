"""Time an audit of the paper's size and of ten times that, and open its report in Chromium."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from bafis.core.ports import RankRequest
from bafis.core.progress import Advance, Progress
from bafis.core.settings import Settings
from bafis.core.study import Place, open_study
from bafis.core.study.stored_audit import StoredAudit
from bafis.wiring import ports, ranker
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.run import run_audit
from benchmarks.paper_study_report import open_in_chromium, write_full_report
from benchmarks.paper_study_set import describe, simulate_labels, write_images

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
CHECKED_FACES = 1000
SILENT = "between the steps"


class Stopwatch(Progress):
    """Adds up the clock's and the CPU's seconds under each step's title."""

    def __init__(self) -> None:
        self.seconds: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
        self._since = self._now()

    @contextmanager
    def step(self, title: str, total: int | None = None, unit: str = "") -> Iterator[Advance]:
        self.book(SILENT)
        yield lambda done: None
        self.book(title)

    def book(self, title: str) -> None:
        before, self._since = self._since, self._now()
        self.seconds[title] += self._since - before

    def warn(self, message: str) -> None:
        """Random labels give warnings that say nothing about speed."""

    @staticmethod
    def _now() -> np.ndarray:
        return np.array([time.perf_counter(), time.process_time()])


def timed_audit(request: AuditRequest) -> tuple[StoredAudit, dict[str, np.ndarray]]:
    watch = Stopwatch()
    audit, _ = run_audit(request, ports(Settings()), watch)
    watch.book(SILENT)
    silent = watch.seconds.pop(SILENT)
    return audit, {**watch.seconds, SILENT: silent, "all": silent + sum(watch.seconds.values())}


def print_steps(runs: dict[str, dict[str, np.ndarray]]) -> None:
    print(f"| seconds (of CPU) | {' | '.join(runs)} |\n|---|{'--:|' * len(runs)}")
    for title in next(iter(runs.values())):
        cells = ("{:.1f} ({:.1f})".format(*r[title]) if title in r else "" for r in runs.values())
        print(f"| {title} | {' | '.join(cells)} |")


def print_page(page: Path) -> None:
    sections = page.read_text("utf-8").count("<section")
    figures = " | ".join(f"{figure:,.0f}" for figure in open_in_chromium(page))
    print("\n| sections | MB | loaded and painted, ms | main thread's CPU, ms | longest task, ms |")
    print(f"|{'--:|' * 5}\n| {sections} | {page.stat().st_size / 1e6:.1f} | {figures} |")


def measure(data: Path, folder: Path) -> None:
    prompts, votes = data / "paper" / "prompts", data / "paper" / "arena_votes.json"
    labels, truth = folder / "labels.csv", folder / "truth.csv"
    request = AuditRequest(
        Place(folder / "tenfold"),
        labels=[labels],
        truth=[truth],
        suite=prompts,
        votes=votes,
        measures=["bias"],
    )
    paper = replace(request, study=Place(folder / "study"), images=[folder / "images"])
    write_images(describe(prompts), data / "portraits", folder / "images")
    runs, audits = {}, []
    for asked, images, kind in ((paper, 4, "images"), (request, 40, "labelled, without images")):
        described = describe(prompts, images)
        faces = simulate_labels(described)
        faces.write_csv(labels)
        faces.drop_nulls("face").sample(CHECKED_FACES, seed=0).write_csv(truth)
        audit, runs[f"{len(described):,} {kind}"] = timed_audit(asked)
        audits.append(audit)
    print_steps(runs)
    ranking = ranker(Settings()).rank(RankRequest(paper.study, votes), Stopwatch()).ranking
    with open_study(paper.study) as study:
        print_page(write_full_report(study, audits[0], ranking))


@click.command(help=__doc__)
@click.option("--data", default="../shared/data", type=FOLDER, help="Holds portraits/ and paper/.")
@click.option("--build", type=Path, help="Only write the 21,140 images into this folder.")
def main(data: Path, build: Path | None) -> None:
    if build:
        write_images(describe(data / "paper" / "prompts"), data / "portraits", build)
        return
    with TemporaryDirectory() as folder:
        measure(data, Path(folder))


if __name__ == "__main__":
    main()
