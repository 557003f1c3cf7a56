"""`bafis check`."""

from pathlib import Path

import click

from bafis.cli.options import configure, json_option, study_option

EXIT_STATUS = {"pass": 0, "fail": 1, "undecided": 3}


@click.command()
@click.argument("thresholds", type=click.Path(dir_okay=False, path_type=Path))
@study_option
@click.option(
    "--model", "models", multiple=True, help="Check only this model. Repeatable.  [default: all]"
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a section for a model card to this .md file, replacing it.",
)
@json_option
def check(
    thresholds: Path, study: Path, models: tuple[str, ...], out: Path | None, as_json: bool
) -> None:
    """Hold an audited study to limits, for a release pipeline.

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

    A rule may also name a model, language, group, category, occupation or instrument (one, or a
    list), and have a name and min_images.
    """
    from bafis.cli.terminal import TerminalProgress, print_json, print_line, print_table
    from bafis_metrics.check.run import run_check

    place, _ = configure(study)
    done = run_check(thresholds, place, models, out)
    progress = TerminalProgress()
    if as_json:
        print_json(done.document())
    else:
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
    if out:
        progress.note(f"Wrote {out}.")
    raise SystemExit(EXIT_STATUS[done.checked.verdict])
