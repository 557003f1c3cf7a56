"""`bafis bundle` and `bafis verify`."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bafis.cli.options import configure, json_option, study_option

if TYPE_CHECKING:
    from bafis_metrics.bundle.verifying import Verification

MOST_LISTED = 20


@click.command()
@click.argument("out", metavar="OUT.zip", type=click.Path(dir_okay=False, path_type=Path))
@study_option
@click.option("--audit", "name", metavar="NAME", help="A kept audit.  [default: the latest]")
@click.option("--images", is_flag=True, help="Include the images, and show them in the report.")
def bundle(out: Path, study: Path, name: str | None, images: bool) -> None:
    """Write an audit and all that it rests on as one zip file.

    It has the recipe, labels, spot check, votes, embeddings, references, exclusions, results and
    report. Voters are renumbered, and local paths, addresses and keys are left out. A reviewer
    checks it with `bafis verify`.
    """
    from bafis.cli.terminal import TerminalProgress, print_line
    from bafis.core.phrases import count
    from bafis.core.study import read_study
    from bafis.core.study.stored_audit import load_audit
    from bafis.wiring import ranker
    from bafis_metrics.bundle.writing import write_bundle
    from bafis_ranking.ratings import rank_votes

    if out.suffix.lower() != ".zip":
        raise click.UsageError("A bundle is a zip file. Name it like audit.zip.")
    place, settings = configure(study)
    with read_study(place) as opened:
        audit = load_audit(opened, name)
        written = write_bundle(
            opened, audit, out, ranker(settings), rank_votes, TerminalProgress(), with_images=images
        )
    pictures = count(written.images, "image") if written.images else "no images"
    print_line(
        f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB): {audit.name}, with "
        f"{count(written.figures, 'figure')} and {pictures}."
    )


@click.command()
@click.argument("path", metavar="ZIP", type=click.Path(path_type=Path))
@json_option
def verify(path: Path, as_json: bool) -> None:
    """Compute a bundle's figures again, and name any that differs.

    It needs no weights and no network, and runs nothing from the bundle. Exits with 0 if every
    figure comes out again, 1 if not, and 2 if the file is no usable bundle.
    """
    from bafis.cli.terminal import TerminalProgress, print_json
    from bafis.core.phrases import first_few
    from bafis_metrics.bundle.archive import printable
    from bafis_metrics.bundle.verifying import verify_bundle
    from bafis_ranking.ratings import rank_votes

    progress = TerminalProgress()
    found = verify_bundle(path, rank_votes, progress)
    if as_json:
        print_json(found.document())
    else:
        _show(found)
    if found.changed_files:
        names = printable(first_few(found.changed_files, 5))
        progress.warn(f"Changed or lost since the bundle was written: {names}.")
    for library, (then, now) in found.versions.items():
        progress.warn(printable(f"The audit ran with {library} {then}, and this is {now}."))
    raise SystemExit(0 if found.verified else 1)


def _show(found: "Verification") -> None:
    from bafis.cli.terminal import print_line
    from bafis_metrics.bundle.archive import printable
    from bafis_metrics.bundle.verifying import PROBLEMS, TOLERANCE

    def values(numbers: dict[str, Any] | None) -> str:
        given = (numbers or {}).items()
        shown = (
            f"{k} {v if isinstance(v, str) else f'{v:.8g}'}" for k, v in given if v is not None
        )
        return ", ".join(shown) or "nothing"

    for one in islice(found.listed(), MOST_LISTED):
        figure = ", ".join(f"{key} {value}" for key, value in one["figure"].items())
        print_line(printable(f"{one['problem']} ({one['table']}.csv): {figure}", 500))
        print_line(f"  stated:   {values(one['stated'])}\n  computed: {values(one['computed'])}")
    differs, missing, extra = map(found.count, PROBLEMS)
    if (more := differs + missing + extra - MOST_LISTED) > 0:
        print_line(f"And {more:,} more, which --json lists.")
    if found.error:
        print_line(f"Nothing can be computed from its tables ({found.error}).")
    audit = printable(found.audit) + " (a simulation)" * found.simulated
    total = sum(found.stated.values())
    parts = ", ".join(f"{name} {rows:,}" for name, rows in found.stated.items() if rows)
    if found.verified:
        verdict = f"Verified: all {total:,} figures of {audit} come out again ({parts})"
    else:
        verdict = (
            f"Not verified: of the {total:,} figures of {audit}, {differs:,} differ and "
            f"{missing:,} can't be computed again"
        ) + f"; {extra:,} more come out that it does not state" * bool(extra)
    print_line(f"{verdict}. The tolerance is {TOLERANCE}.", "bold")
