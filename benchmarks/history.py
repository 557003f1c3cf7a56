"""Time keeping an audit of the paper's size, and reading a study that has 100 of them."""

import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
import numpy as np
import polars as pl
from sqlalchemy import select

from bafis.core.measured import SCORE_SCHEMA
from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study import Place, Study, open_study, schema
from bafis.core.study.audit_frames import audit_frames, pack_frames
from bafis.core.study.stored_audit import StoredAudit, parquet, write_audit
from bafis.wiring import ports
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.run import run_audit
from bafis_metrics.history.listing import listing_of
from benchmarks.paper_study_set import describe, simulate_labels

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
ROUNDS = 3
OPEN = (
    "import bafis, sys; from bafis.core.study import open_study; from pathlib import Path;"
    "from bafis.core.study.stored_audit import load_audit\n"
    "if sys.argv[1:]:\n with open_study(Path(sys.argv[1])) as study: load_audit(study)"
)


def audit_labels(prompts: Path, folder: Path) -> StoredAudit:
    """Simulated labels without images. The report is not the subject here, and is left out."""
    simulate_labels(describe(prompts)).write_csv(labels := folder / "labels.csv")
    request = AuditRequest(
        Place(folder / "study"), labels=[labels], suite=prompts, measures=["bias"]
    )
    with patch("bafis_metrics.audit.run.write_report"):
        return run_audit(request, ports(Settings()), Progress())[0]


def keep_copies(study: Study, audit: StoredAudit, audits: int) -> None:
    """Labels have no pictures, so random hashes take the room that those of images would."""
    frames, rng = audit_frames(study, audit), np.random.default_rng(0)
    hashes = {sample: rng.bytes(32).hex() for sample in frames.samples["sample"]}
    digest = pl.col("sample").replace_strict(hashes)
    samples = frames.samples.with_columns(sha256=digest)
    faces = frames.faces.with_columns(image=digest)
    with study.engine.connect() as connection:
        files = connection.execute(select(*schema.audit_files.c["name", "data"]))
        inputs = {row.name: row.data for row in files}
    audit, began = replace(audit, name=None), time.process_time()
    kept = inputs | pack_frames(study, audit.source, samples, faces, SCORE_SCHEMA.to_frame())
    listing = listing_of(audit, samples).model_dump(mode="json")
    with study.engine.begin() as connection:
        write_audit(connection, audit, samples, kept, listing=listing)
    seconds = time.process_time() - began
    kept["results.parquet"] = parquet(audit.results)
    print(f"{len(samples):,} images, {len(faces):,} faces and {len(audit.results):,} results.")
    print(f"Keeping: {seconds:.2f} s of CPU, {sum(map(len, kept.values())) / 1e6:.2f} MB.")
    print(", ".join(f"{name} {len(data) / 1e6:.2f}" for name, data in kept.items()))
    with study.engine.begin() as connection:
        row = connection.execute(select(schema.audits).filter_by(id=2)).mappings().one()
        for number in range(3, audits + 1):
            copy = {**row, "id": number, "name": f"copy-{number}"}
            connection.execute(schema.audits.insert(), copy)
            rows = [{"audit_id": number, "name": n, "data": data} for n, data in kept.items()]
            connection.execute(schema.audit_files.insert(), rows)


def cpu_seconds(*arguments: str | Path) -> float:
    def once() -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)

    return median(once() for _ in range(ROUNDS))


@click.command(help=__doc__)
@click.option("--data", default="../shared/data", type=FOLDER, help="Holds paper/.")
@click.option("--audits", default=100, type=click.IntRange(2), show_default=True)
def main(data: Path, audits: int) -> None:
    with TemporaryDirectory() as scratch:
        audit, folder = audit_labels(data / "paper" / "prompts", Path(scratch)), f"{scratch}/study"
        with open_study(Path(folder)) as study:
            keep_copies(study, audit, audits)
        print(f"{audits} audits: {Path(folder, 'study.sqlite').stat().st_size / 1e6:.0f} MB.")
        start = cpu_seconds("-c", OPEN)
        print(f"\n| seconds of CPU | all | beyond start-up ({start:.2f}) |\n|---|--:|--:|")
        history = ("-m", "bafis", "history", "--study", folder)
        for title, arguments in {
            "opening, and loading the latest": ("-c", OPEN, folder),
            "bafis history": history,
            "bafis history --json": (*history, "--json"),
        }.items():
            seconds = cpu_seconds(*arguments)
            print(f"| {title} | {seconds:.2f} | {seconds - start:.2f} |")


if __name__ == "__main__":
    main()
