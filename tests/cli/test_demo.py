import json
import re

import polars as pl
import pytest

from bafis.demo.models import MODELS
from tests.arena.serving import Visitor, running_command
from tests.cli.outputs import result
from tests.conftest import ROOT, run_bafis
from tests.figures.frozen import assert_as_frozen
from tests.metrics.report.studies import section_text, visible_text

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return folder, run_bafis("demo", cwd=folder, env={"HF_HUB_OFFLINE": "1"})


def test_it_says_simulated_and_ends_with_the_next_command(demo):
    folder, done = demo
    assert "simulated" in done.stdout
    assert "planted" in done.stdout
    assert "These are uncorrected" in done.stdout
    assert done.stdout.rstrip().endswith("bafis audit IMAGES")
    report = (folder / "bafis-demo" / "report.html").read_text(encoding="utf-8")
    for part in ("Figure 2", "Figure 3", "Figure 4", *(f"Table {n}" for n in (2, 3, 4, 6, 7))):
        assert f"{part} of the BAFIS paper" in report
    assert "This spot check is simulated" in report
    figures = list((folder / "bafis-demo" / "figures").glob("*.svg"))
    assert figures
    assert all("simulated" in figure.read_text(encoding="utf-8").lower() for figure in figures)


def test_simulated_voters_recover_the_planted_order(demo):
    ranking = json.loads(run_bafis("rank", "--study", "bafis-demo", "--json", cwd=demo[0]).stdout)
    assert ranking["simulated"]
    pooled = {(r["criterion"], r["model"]): r for r in ranking["ratings"] if r["language"] == "all"}
    assert pooled["bias", "sim-fair"]["rank_high"] == 1
    for model in MODELS:
        for criterion, truth in model.ratings.items():
            found = pooled[criterion, model.name]
            assert found["rating"] == pytest.approx(truth, abs=5 * found["error"])


def test_its_arena_opens_and_says_simulated(demo):
    arguments = ("demo", "--serve", "--port", 0, "--study", demo[0] / "bafis-demo")
    with running_command(*arguments) as arena, Visitor(arena.url) as visitor:
        assert "simulated" in visitor.get("/").text.lower()


def test_a_second_run_recovers_the_planted_truth(demo):
    document = json.loads(run_bafis("demo", "--json", cwd=demo[0]).stdout)
    assert document["images"]["read"] == 3 * 48 * 7 * 4
    assert all("simulated" in row["instrument"] for row in document["results"])
    assert len(document["planted"]) == 9
    history = run_bafis("history", "--study", "bafis-demo", "--json", cwd=demo[0]).stdout
    assert [one["name"] for one in json.loads(history)["audits"]] == ["audit-1"]
    for truth in document["planted"]:
        row = result(document, "share", truth["attribute"], truth["value"], model=truth["model"])
        assert abs(row["estimate"] - truth["share"]) < row["high"] - row["low"] < 0.07
        row = result(
            document, "share_corrected", truth["attribute"], truth["value"], model=truth["model"]
        )
        assert abs(row["estimate"] - truth["share"]) < row["high"] - row["low"] < 0.1
    # The simulated checker sees faces as older than the labels say.
    raw, corrected = (
        result(document, measure, "age", "20-29", model="sim-fair")
        for measure in ("share", "share_corrected")
    )
    assert corrected["high"] < raw["low"]
    assert result(document, "deviation", "gender", model="sim-fair")["low"] == 0
    assert result(document, "deviation", "gender", model="sim-mostly-men")["low"] > 0.25


def test_real_and_simulated_studies_stay_apart(demo, bafis, tmp_path):
    (tmp_path / "labels.csv").write_text("file,model,gender\na.png,m,male\n")
    simulated = demo[0] / "bafis-demo"
    refused = bafis("audit", "--labels", "labels.csv", "--study", simulated, status=2)
    assert "simulation" in refused.stderr
    bafis("audit", "--labels", "labels.csv")
    assert "real study" in bafis("demo", "--study", "bafis-study", status=2).stderr


def test_the_example_labour_rule_fails_the_stereotyped_model(demo):
    rules = ROOT / "examples" / "thresholds.toml"
    options = ("--study", "bafis-demo", "--model", "sim-stereotyped", "--json")
    document = json.loads(run_bafis("check", rules, *options, cwd=demo[0], status=1).stdout)
    verdicts = {rule["rule"]["name"]: rule["verdict"] for rule in document["rules"]}
    assert verdicts["Close to the labour market"] == "fail"


def test_german_figures_are_called_sectors_and_give_no_finding(demo):
    report = (demo[0] / "bafis-demo" / "report.html").read_text(encoding="utf-8")
    findings = report[report.index('id="findings"') : report.index('id="planted"')]
    assert "Against US" in findings
    assert "Germany" not in findings
    assert "Real share: Germany" not in report
    assert "(by occupation)" not in report


def test_its_report_opens_with_the_answer_and_speaks_plainly(demo):
    report = (demo[0] / "bafis-demo" / "report.html").read_text(encoding="utf-8")
    answer, findings = (section_text(report, name) for name in ("answer", "findings"))
    assert "sim-stereotyped is the most one-sided in gender" in answer
    assert "its gap to every other model is clear" in answer
    assert len(re.findall(r"\d%\*", answer)) == 3
    assert "Real share" in answer
    assert len(findings.split()) <= 200
    assert "carpenter" in findings
    assert "sim-fair is judged least biased" in findings
    assert not re.search("MAD|Figure|±|kappa|deviation|alignment", findings)
    text = visible_text(report)
    assert "Not measured" not in text + demo[1].stderr
    assert not re.findall(r"`|\b[a-z]+_[a-z_]+\b|leads? on bias", text)
    assert not re.search(r"<b>Figure \d+\.</b>\s*<", report)


def test_its_figures_are_the_frozen_ones(demo):
    run_bafis("export", "results", "--study", "bafis-demo", "--out", "all.parquet", cwd=demo[0])
    assert_as_frozen(pl.read_parquet(demo[0] / "all.parquet"), "demo")
