"""Whether corrected shares hold a real study's own, when some of its labels are the spot check.

The study is github.com/maximus-powers/img-gen-bias-analysis, folder images-annotations. Its CSVs
are read as --truth. Each draw keeps the answers about some images of each model, chosen as
`bafis label --seed N` chooses them.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import polars as pl

from bafis.core.draw import draw_order
from bafis.core.progress import Progress
from bafis.core.results import split_by
from bafis.core.settings import Settings
from bafis.core.study import Place
from bafis.core.study.frames import sample_frame
from bafis.core.study.truth import truth_frame
from bafis.wiring import ports
from bafis_metrics.audit.inputs import read_inputs, study_with_inputs
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.stages import run_stages
from bafis_metrics.measures.corrected import measure_corrected
from benchmarks.instrument_accuracy import FOLDER, authors_labels
from scripts.stack.programs import ROOT

HOLDS = pl.col("authors").is_between("low", "high")


def women(results: pl.DataFrame, measure: str) -> pl.DataFrame:
    rows = split_by(results, "model").filter(measure=measure, value="female")
    return rows.select("model", "estimate", "low", "high")


def corrected(faces: pl.DataFrame, truth: pl.DataFrame, images: int, seed: int) -> pl.DataFrame:
    drawn = [sample for order in draw_order(faces, seed).values() for sample in order[:images]]
    checked = truth.filter(pl.col("sample").is_in(drawn)).with_columns(drawn=True)
    results = measure_corrected(faces, checked, instrument="").results
    return women(results, "share_corrected").with_columns(seed=seed)


def interval(rows: pl.DataFrame) -> str:
    texts = [
        f"{estimate:.1%} ({100 * low:.1f}–{100 * high:.1f}), {'holds' if holds else 'misses'}"
        for estimate, low, high, holds in rows.select("estimate", "low", "high", HOLDS).rows()
    ]
    return "".join(texts) or "not given"


@click.command(help=__doc__)
@click.option("--data", type=FOLDER, default=ROOT.parent / "shared/data/study", help="The study.")
@click.option("--instruments", type=FOLDER, default=ROOT / ".cache/stand-ins")
@click.option("--images", default=40, show_default=True, help="Checked images of each model.")
@click.option("--draws", default=500, show_default=True)
def main(data: Path, instruments: Path, images: int, draws: int) -> None:
    files, progress = sorted(data.glob("*/*.csv")), Progress()
    with TemporaryDirectory() as folder:
        request = AuditRequest(
            Place(Path(folder)), [data], truth=files, instruments=instruments, measures=["bias"]
        )
        wired = ports(Settings())
        inputs = read_inputs(request, wired, progress)
        with study_with_inputs(request, inputs, wired, progress) as study:
            bias, _ = run_stages(study, sample_frame(study), request, inputs, wired, progress)
            if bias.source is None:
                raise click.ClickException(bias.measured.not_measured[0].reason)
            truth = truth_frame(study, bias.source, bias.faces)
    labels = authors_labels([file.parent for file in files])
    shares = labels.group_by("model").agg(authors=(pl.col("their_gender") == "female").mean())
    raw = women(bias.measured.results, "share").join(shares, on="model")
    every = pl.concat(corrected(bias.faces, truth, images, seed) for seed in range(draws))
    every = every.join(shares, on="model")
    click.echo(f"{bias.source.name}; {images} checked images a model; {draws:,} draws\n")
    click.echo("| model | authors | measured | corrected, seed 0 | given | holds | bias | width |")
    click.echo("|---" * 8 + "|")
    for model, share in shares.sort("model").rows():
        rows = every.filter(model=model)
        holds, error, width = rows.select(
            HOLDS.mean(),
            (pl.col("estimate") - share).mean(),
            (pl.col("high") - pl.col("low")).mean(),
        ).row(0)
        rates = f"{holds:.1%} | {100 * error:+.1f} | {100 * width:.1f}" if len(rows) else "| |"
        click.echo(
            f"| {model} | {share:.1%} | {interval(raw.filter(model=model))} "
            f"| {interval(rows.filter(seed=0))} | {len(rows) / draws:.1%} | {rates} |"
        )


if __name__ == "__main__":
    main()
