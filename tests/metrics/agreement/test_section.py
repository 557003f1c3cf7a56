import polars as pl

from bafis.core.summary import AuditSummary, Leaderboard
from bafis_metrics.report.blocks import Chart, Table, Topics
from bafis_metrics.report.results import AuditResults
from bafis_metrics.report.sections.agreement import agreement_section
from tests.metrics.agreement.votes import agree, board, model_rows, ranking, scored_battles

RESULTS = pl.concat(
    [
        model_rows("fid", {"a": 30.0, "b": 20.0, "c": 40.0}),
        model_rows("alignment", {"a": 0.3, "b": 0.2, "c": 0.1}, instrument="clip", margin=0.5),
    ]
)
VOTED = ranking(*(board(c, {"A": 1100, "B": 1000, "C": 900}) for c in ("quality", "alignment")))
OUTSIDE = [Leaderboard(name="Elsewhere", ratings={"a": 1000, "b": 1010, "c": 1020})]


def blocks(kind, voted=VOTED, rate=0.8):
    votes, scores, _ = scored_battles(rate)
    rows = agree(RESULTS, voted, votes if voted else None, scores, leaderboards=OUTSIDE).results
    summary = AuditSummary(instrument="x", images_read=0, images_with_face=0, leaderboards=OUTSIDE)
    found = agreement_section(AuditResults(summary, pl.concat([RESULTS, rows])), voted)
    return [block for block in found.blocks if isinstance(block, kind)]


def test_each_figure_stands_with_its_place_beside_the_ratings():
    quality = blocks(Table)[0]
    assert [[cell.text.split() for cell in row.cells] for row in quality.rows] == [
        [["a"], ["#1", "1100"], ["#3", "1000"], ["#2", "30.0"]],
        [["b"], ["#2", "1000"], ["#2", "1010"], ["#1", "20.0"]],
        [["c"], ["#3", "900"], ["#1", "1020"], ["#3", "40.0"]],
    ]


def test_sentences_claim_only_what_the_intervals_support():
    for rate, verdict in ((0.8, "more often"), (0.5, "a coin could match"), (0.2, "less often")):
        (rates,), (unclear, no_interval, few) = blocks(Topics, rate=rate)[0].sentences.values()
        assert verdict in rates
        assert unclear.startswith("In 1 of 2 comparisons")
        assert no_interval.startswith("Nothing is claimed for FID")
        assert "once in 6 tries" in few


def test_a_settled_order_is_claimed():
    results = model_rows("kid", {"a": 1.0, "b": 2.0, "c": 3.0}, margin=0.01)
    summary = AuditSummary(instrument="x", images_read=0, images_with_face=0)
    audit = AuditResults(summary, pl.concat([results, agree(results, VOTED).results]))
    first = agreement_section(audit, VOTED).blocks[1].sentences["By order"][0]
    assert "by KID (dice) is more like that of the voters" in first


def test_simulated_votes_are_named_on_every_figure():
    assert all("Simulated votes" in block.caveat for block in blocks(Table | Chart))


def test_a_leaderboard_alone_gives_orders_but_no_rates():
    assert len(blocks(Table, voted=None)) == 3
    assert not blocks(Chart, voted=None)


def test_without_agreement_there_is_no_section():
    summary = AuditSummary(instrument="x", images_read=0, images_with_face=0)
    assert agreement_section(AuditResults(summary, RESULTS), None) is None
