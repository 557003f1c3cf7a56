"""`bafis rank`."""

from pathlib import Path
from typing import Any

import click

from bafis.cli.options import column_option, json_option, study_option, suite_option, value_option


@click.command()
@click.argument("votes", required=False, type=click.Path(dir_okay=False, path_type=Path))
@study_option
@suite_option
@click.option("--by", metavar="COLUMN", help="Rank for each value of this, not for each language.")
@click.option("--cluster", metavar="COLUMN", help="Votes that belong together.  [default: voter]")
@click.option(
    "--bootstrap",
    type=click.IntRange(0),
    default=0,
    is_flag=False,
    flag_value=1000,
    metavar="[ROUNDS]",
    help="Take the intervals from a bootstrap, of 1,000 rounds unless given.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="For whatever is drawn at random.")
@click.option("--max-per-voter", type=click.IntRange(1), help="Keep at most so many battles each.")
@click.option(
    "--without-voter", "without_voters", multiple=True, help="Leave out this voter. Repeatable."
)
@click.option("--elo/--no-elo", default=True, help="Online Elo is the slow part of a large file.")
@column_option
@value_option
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a report (.html) or the ratings (.csv, .tex, .parquet, .xlsx, ...).",
)
@json_option
def rank(out: Path | None, as_json: bool, **options: Any) -> None:
    """Rate models from votes, and say how sure the order is.

    VOTES is a file of battles, such as the BAFIS paper's, Chatbot Arena's or evalica's. Without
    it, the study's own votes are ranked.
    """
    from bafis.cli.rank_view import show_ranking
    from bafis.cli.terminal import TerminalProgress, print_json
    from bafis.core.ranking_document import Ratings
    from bafis.workflows.rank import RankRequest, run_rank
    from bafis_metrics.report.ranking_files import check_ranking_output, write_ranking

    check_ranking_output(out, options["votes"])
    progress = TerminalProgress()
    ranking = run_rank(RankRequest(**options), progress).ranking
    if out:
        write_ranking(ranking, out)
        progress.note(f"Wrote {out}.")
    if as_json:
        print_json(Ratings(ranking))
    else:
        show_ranking(ranking)
