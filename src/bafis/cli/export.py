"""`bafis export`."""

from pathlib import Path

import click

from bafis.cli.options import read_configured, study_option


@click.command()
@click.argument(
    "what", type=click.Choice(["faces", "results", "votes", "images", "truth", "answers"])
)
@study_option
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a file instead: .csv, .tsv, .json, .jsonl, .parquet, .xlsx or .tex.",
)
@click.option(
    "--faceless",
    is_flag=True,
    help="faces: add a row for each image with no face, so that --labels keeps their rate.",
)
def export(what: str, study: Path, out: Path | None, faceless: bool) -> None:
    """Write a study's data as a tidy table, CSV by default."""
    from bafis.core.tables import check_output, write_table
    from bafis_metrics.export import TABLES, faces_table

    if faceless and what != "faces":
        raise click.UsageError("--faceless is for `bafis export faces`.")
    check_output(out)
    with read_configured(study) as opened:
        write_table(faces_table(opened, faceless=True) if faceless else TABLES[what](opened), out)
