# ruff: noqa: F811
import csv
import itertools
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import polars as pl
import pytest

from bafis.core.ranking import Ranking
from bafis.core.vote_table import VOTE_SCHEMA
from bafis_metrics.report.page import write_ranking_report, write_report
from bafis_ranking.ratings import rank_votes
from bafis_ranking.votes import read_votes
from tests.browser import browser, page  # noqa: F401
from tests.metrics.report.studies import HOSTILE
from tests.metrics.report.test_files import contents, portraits, sections

pytestmark = pytest.mark.slow


def votes(pairs, criterion="bias", **columns):
    """The first of each pair wins three battles in four."""
    rows = [(a, b, criterion, outcome) for a, b in pairs for outcome in (0, 0, 0, 1)]
    frame = pl.DataFrame(rows, schema=VOTE_SCHEMA, orient="row")
    return frame.with_columns(**{name: pl.lit(value) for name, value in columns.items()})


def lettering(figure):
    return [text.text for text in ElementTree.parse(figure).findall(".//{*}text")]


def cells(table):
    return table.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )


def test_the_papers_votes_give_its_table_offline(page, shared, tmp_path):
    read = read_votes(shared / "paper/arena_votes.json")
    ranking = rank_votes(read.frame, source="arena_votes.json", left_out=read.left_out)
    path = write_ranking_report(tmp_path / "paper.html", ranking)
    page.goto(path.as_uri())
    with (shared / "paper/table6.csv").open() as file:
        published = list(csv.reader(file))[1:]
    assert len(published) == 15
    for criterion, model, *figures in published:
        table = page.get_by_role("table", name=f"Ratings on {criterion}")
        (row,) = (row for row in cells(table) if row[0] == model)
        for cell, figure in zip(row[1:7], figures, strict=True):
            assert abs(int(cell.split()[0]) - float(figure)) <= 1 if figure else cell == "–"
    assert "dall-e-3 is judged least biased (+90 ± 52" in page.inner_text("#findings")
    assert all(reason in page.inner_text("#vote-notes") for reason in ranking.left_out)
    widths = page.locator(".chart img").evaluate_all("all => all.map(img => img.naturalWidth)")
    assert len(widths) == 6
    assert all(widths)
    assert [url for url in page.requested if not url.startswith("data:")] == [path.as_uri()]
    assert "simulated" not in page.content().lower()
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_figures_carry_their_provenance_and_leave_unmet_pairs_empty(tmp_path):
    ranking = rank_votes(votes(["ab", "bc"]), source="dice.csv", simulated=True)
    write_ranking_report(tmp_path / "v.html", ranking)
    chart, matrix = map(lettering, sorted(tmp_path.glob("v-figures/*-bias.svg")))
    for text in (" ".join(chart), " ".join(matrix)):
        for part in ("Method: ", "dice.csv", "n = 8 battles", "Simulated", "less biased"):
            assert part in text
    assert "0" not in chart
    rates = [text for text in matrix if text.endswith("%") or text in set("abc")]
    assert rates == ["a", "b", "c", "a", "75%", "b", "25%", "75%", "c", "25%"]


def test_groups_that_never_met_share_no_table_even_in_one_language(page, tmp_path):
    frame = pl.concat(
        [votes(["ab", "bc", "cd"], language="en"), votes(["ab", "cd"], language="de")]
    )
    page.goto(write_ranking_report(tmp_path / "v.html", rank_votes(frame)).as_uri())
    tables = page.get_by_role("table", name="Ratings on bias").all()
    assert ["".join(row[0] for row in cells(table)) for table in tables] == ["abcd", "ab", "cd"]
    assert "German" not in tables[0].inner_text()
    assert "can't be compared" in " ".join(lettering(tmp_path / "v-figures/ratings-bias.svg"))


def test_many_models_are_capped_in_charts_but_all_in_the_table(page, tmp_path):
    ranking = rank_votes(votes(itertools.combinations([f"m{i}" for i in range(40)], 2)))
    page.goto(write_ranking_report(tmp_path / "v.html", ranking).as_uri())
    rows = cells(page.get_by_role("table", name="Ratings on bias"))
    assert [row[0] for row in rows] == [f"m{i}" for i in range(40)]
    assert page.locator("[aria-sort]").count() == 0
    for name, most in (("ratings", 30), ("win-rates", 12)):
        text = lettering(tmp_path / f"v-figures/{name}-bias.svg")
        assert f"The {most} highest rated of 40" in " ".join(text)
        assert sum(bool(re.fullmatch(r"m\d+", line)) for line in text) == most


@pytest.mark.parametrize(("by", "rows"), [("occupation", 20), ("language", 17)])
def test_splits_are_rows_and_not_charts(page, tmp_path, by, rows):
    frame = pl.concat([votes(["ab"], **{by: f"value {i}"}) for i in range(20)])
    page.goto(write_ranking_report(tmp_path / "v.html", rank_votes(frame, by=by)).as_uri())
    assert page.locator(".chart").count() == 2
    assert len(cells(page.get_by_role("table", name=f"by {by}"))) == rows


def test_a_study_keeps_its_colours_and_its_own_caveat(tmp_path):
    study = portraits(simulated=True)
    ranking = rank_votes(votes([("another", "solo")]))
    path = write_report(
        tmp_path, study.summary, study.results, study.faces, study.read_image, ranking=ranking
    )
    assert {"gender", "ratings", "vote-notes"} <= set(sections(path))
    assert ranking.boards[0].findings[0] in path.read_text("utf-8")
    gender, ratings = (
        (tmp_path / f"figures/{name}.svg").read_text("utf-8")
        for name in ("gender-by-model", "ratings-bias")
    )
    assert "#0072b2" in gender
    assert ratings.index("#d55e00") < ratings.index("#0072b2")  # "another" is drawn first
    assert "Simulated" in gender
    assert "Simulated" not in ratings


def test_hostile_names_stay_text_and_links_reach_their_files(page, tmp_path):
    pairs = list(itertools.combinations(HOSTILE, 2))
    frame = pl.concat([votes(pairs, criterion) for criterion in ("../<b>", "质量")])
    path = write_ranking_report(tmp_path / "my #1 100%.html", rank_votes(frame, source=HOSTILE[0]))
    page.goto(path.as_uri())
    assert page.locator("script").count() == 1
    assert page.locator("[onerror]").count() == 0
    names = page.locator(".files a").evaluate_all("all => all.map(a => a.download)")
    assert sorted(names) == sorted(file.name for file in tmp_path.glob("*/[!.]*"))
    links = page.locator(".files a:not([href^=data])").evaluate_all(
        "all => all.map(a => a.getAttribute('href'))"
    )
    assert {tmp_path / unquote(link) for link in links} == set(tmp_path.glob("*/*.svg"))
    assert len(links) == 8
    assert not any("#" in link for link in links)


def test_a_second_page_removes_only_its_own_figures(tmp_path):
    ranking, path = rank_votes(votes(["ab"])), tmp_path / "v.html"
    write_ranking_report(path, ranking)
    first = contents(tmp_path)
    write_ranking_report(path, ranking)
    assert contents(tmp_path) == first
    (tmp_path / "v-figures/mine.svg").write_text("mine")
    write_ranking_report(path, Ranking(boards=[], warnings=["Nobody voted."]))
    left = {file.name for file in tmp_path.glob("v-figures/[!.]*")}
    assert left == {"mine.svg", "table-warnings.csv", "table-warnings.tex"}
    assert "Nobody voted." in path.read_text("utf-8")
