"""`bafis check`."""

from pathlib import Path
from typing import Any

import click

from bafis.cli.options import configure, json_option, study_option

EXIT_STATUS = {"pass": 0, "fail": 1, "undecided": 3}


@click.command()
@click.argument("thresholds", type=click.Path(dir_okay=False, path_type=Path))
@study_option
@click.option(
    "--model", "models", multiple=True, help="Check only this model. Repeatable.  [default: all]"
)
@click.option("--audit", metavar="NAME", help="Check this kept audit.  [default: the latest]")
@click.option(
    "--baseline",
    metavar="MODEL|PATH",
    help="What rules with worse_by compare with: a model, or another study's folder or bundle.",
)
@click.option(
    "--baseline-study",
    type=click.Path(path_type=Path),
    help="The study or bundle that holds the baseline. It is only read.",
)
@click.option("--baseline-audit", metavar="NAME", help="The kept audit that holds the baseline.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    multiple=True,
    help="Write a section for a model card (.md) or JUnit XML (.xml), replacing the file."
    " Repeatable.",
)
@json_option
def check(
    thresholds: Path,
    study: Path,
    models: tuple[str, ...],
    out: tuple[Path, ...],
    as_json: bool,
    **sides: Any,
) -> None:
    """Hold an audited study to limits or to a baseline, for a release pipeline.

    Exits with 0 for a pass, 1 for a fail, 3 if there are too few images to tell (or a figure is
    missing, the audit is out of date, or many images are copies), and 2 for a wrong call.
    THRESHOLDS is a TOML file:

    \b
      [[rule]]
      measure = "share"       # any measure of the audit
      attribute = "gender"
      value = "female"        # left out: each class
      min = 0.4               # min, max or both
      max = 0.6

    \b
      [[rule]]
      measure = "share"
      attribute = "gender"
      target = "labour"       # or "uniform", 0.3, { female = 0.6, male = 0.4 }
      reference = "US 2022"
      within = 0.15
      by = "language"         # each language, group, category or occupation

    \b
      [[rule]]
      measure = "deviation"   # any measure with a direction
      attribute = "gender"
      worse_by = 0.05         # at most this much worse than --baseline

    A rule may also name a model, language, group, category, occupation or instrument (one, or a
    list), and have a name and min_images.
    """
    from bafis.cli.terminal import TerminalProgress, print_json, print_line, print_table
    from bafis_metrics.check.run import run_check

    place, _ = configure(study)
    done = run_check(thresholds, place, models, out, **sides)
    progress = TerminalProgress()
    if as_json:
        print_json(done.document())
    else:
        for baseline in done.baselines:
            print_line(f"Baseline: {baseline.title}")
        for result in done.checked.rule_results:
            print_line(result.title, "bold")
            caption, header, rows = result.narrow_table()
            if caption:
                print_line(caption)
            if rows:
                print_table("", header, rows)
            for remark in result.remarks():
                print_line(remark)
            print_line()
        print_line(done.checked.headline, "bold")
        if advice := done.checked.advice:
            print_line(advice)
    for warning in done.warnings:
        progress.warn(warning)
    for path in out:
        progress.note(f"Wrote {path}.")
    raise SystemExit(EXIT_STATUS[done.checked.verdict])
