"""`bafis table`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bafis.cli.options import (
    audit_option,
    json_option,
    out_option,
    read_configured,
    study_option,
    where_option,
)
from bafis.cli.terminal import TerminalProgress, print_json, print_line, print_table

if TYPE_CHECKING:
    import polars as pl

MOST_LINES = 2000  # in the terminal
MOST_ACROSS = 4  # classes; with more, each has a line


@click.command()
@click.argument("attribute")
@click.option(
    "--by",
    multiple=True,
    default=["model"],
    show_default=True,
    metavar="A,B",
    help="The factors to split by, or 'none'.",
)
@where_option
@study_option
@audit_option
@out_option
@json_option
def table(
    attribute: str,
    by: tuple[str, ...],
    where: dict[str, list[str]],
    study: Path,
    audit: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Split any attribute of an audit by any factors.

    A factor is model, occupation, category, language, group, a column of your metadata, or
    another attribute. A table holds at most 100,000 cells.

    \b
      bafis table age --by model,occupation
      bafis table smiling --by model,gender --where shows_occupation=yes
    """
    from bafis.core.study.stored_audit import load_audit
    from bafis.core.tables import check_output, write_table
    from bafis_metrics.splitting.table import caveat_of, method_of, split_table, table_document

    check_output(out)
    names = [name for text in by for name in map(str.strip, text.split(",")) if name]
    warnings: list[str] = []
    with read_configured(study) as opened:
        chosen = load_audit(opened, audit)
        factors = [] if names == ["none"] else names
        found = split_table(opened, chosen, attribute, factors, where, warnings.append)
    progress = TerminalProgress()
    notes = f"{caveat_of(chosen, found)} {method_of(chosen, found)}".strip()
    if out:
        write_table(found, out)
    if as_json:
        print_json(table_document(chosen, found, warnings))
    if out or as_json:
        progress.note(notes)
    else:
        _print(found, where)
        print_line(notes)
    for warning in warnings:
        progress.warn(warning)


def _print(found: "pl.DataFrame", where: dict[str, list[str]]) -> None:
    from bafis_metrics.splitting.table import factor_columns
    from bafis_metrics.wording import PERCENT

    factors, attribute = factor_columns(found), found["attribute"][0]
    classes = found["value"].unique(maintain_order=True).to_list()
    across = len(classes) if len(classes) <= MOST_ACROSS else 1
    keys = factors if across > 1 else [*factors, "value"]
    shown = found.head(MOST_LINES * across)
    figures = [
        f"{PERCENT.number(estimate)} [{PERCENT.interval(low, high)}]"
        for estimate, low, high in shown.select("estimate", "low", "high").rows()
    ]
    only = "".join(f"; {name} {' or '.join(values)}" for name, values in where.items())
    print_table(
        f"Shares of {attribute}, with 95% intervals{only}",
        [*factors, *(classes if across > 1 else [attribute, "share"]), "n"],
        (
            [*names, *figures[line * across : (line + 1) * across], f"{n:,}"]
            for line, (*names, n) in enumerate(shown.select(*keys, "n").rows()[::across])
        ),
    )
    if more := (found.height - shown.height) // across:
        print_line(f"And {more:,} more lines, which --out and --json give.", "bold")
