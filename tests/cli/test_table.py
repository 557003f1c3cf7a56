"""`bafis table`, and `bafis compare` by any factor, on one study."""

import itertools
import json
import shutil

import polars as pl
import pytest
from sqlalchemy import update

from bafis.core.study import open_study, schema
from tests.cli.outputs import result
from tests.cli.test_compare import compared, run

pytestmark = pytest.mark.slow

WOMEN = {"nurse": 16, "teacher": 12, "doctor": 4, "roofer": 0}  # of 20


def rows():
    """Model `fair` smiles by the occupation alone, and `sexist` just where it shows a woman.

    The later checkpoint wears glasses.
    """
    for model, job, step, n in itertools.product(("fair", "sexist"), WOMEN, (200, 1000), range(20)):
        woman = n < WOMEN[job]
        smiles = woman if model == "sexist" else n % 4 < {"nurse": 4, "teacher": 3}.get(job, 0)
        yield {"file": f"{model}-{job}-{step}-{n}.png", "model": model, "occupation": job} | {
            "gender": None if (job, n) == ("roofer", 0) else "female" if woman else "male",
            "smiling": "yes" if smiles else "no",
            "glasses": "yes" if step == 1000 else "no",
            "checkpoint": None if (job, step, n) == ("doctor", 200, 19) else step,
        }


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    pl.DataFrame(rows()).write_csv(folder / "labels.csv")
    options = ("--ask", "smiling", "--ask", "glasses", "--study", folder / "study", "--json")
    document = json.loads(run("audit", "--labels", folder / "labels.csv", *options).stdout)
    return folder / "study", document


@pytest.fixture
def study(audited):
    return audited[0]


def table(study, *arguments):
    return json.loads(run("table", *arguments, "--study", study, "--json").stdout)


def test_the_default_split_is_the_audits(audited):
    study, audit = audited
    document = table(study, "smiling")
    assert (document["schema"], len(document["rows"]), document["warnings"]) == (1, 4, [])
    for row in document["rows"]:
        assert list(row) == ["attribute", "value", "by", "estimate", "low", "high", "n"]
        stored = result(audit, "share", "smiling", row["value"], **row["by"])
        assert row == {key: stored[key] for key in row}


def test_attributes_and_metadata_split_and_filter(study):
    options = ("--by", "checkpoint, gender", "--where", "model=sexist")
    document = table(study, "smiling", *options)
    assert [
        (*row["by"].values(), row["estimate"], row["n"])
        for row in document["rows"]
        if row["value"] == "yes"
    ] == [
        ("200", "female", 1, 32),
        ("200", "male", 0, 46),
        ("1000", "female", 1, 32),
        ("1000", "male", 0, 47),
    ]
    assert document["warnings"] == [
        "Left out: 1 image with no checkpoint and 2 images with no gender label."
    ]
    either = ("--where", "occupation=nurse", "--where", "occupation=Doctor")
    (row, _) = table(study, "glasses", "--by", "none", "--where", "gender=woman", *either)["rows"]
    assert (row["by"], row["estimate"], row["n"]) == ({}, 0.5, 80)


def test_the_terminal_and_a_file(study, tmp_path):
    said = run("table", "gender", "--by", "occupation", "--study", study).stdout
    assert any(line.split()[:2] == ["nurse", "80.0%"] for line in said.splitlines())
    assert "Instrument: supplied labels (labels.csv). The shares are uncorrected" in said
    done = run("table", "gender", "--study", study, "--out", tmp_path / "table.csv")
    assert (done.stdout, "uncorrected" in done.stderr) == ("", True)
    written = pl.read_csv(tmp_path / "table.csv")
    assert " ".join(written.columns) == "attribute value model estimate low high n instrument"


def test_changed_samples_are_named(study, tmp_path):
    shutil.copytree(study, tmp_path / "study")
    with open_study(tmp_path / "study") as opened, opened.engine.begin() as connection:
        connection.execute(update(schema.samples).filter_by(id=1).values(model="new"))
    for document in (
        table(tmp_path / "study", "smiling"),
        compared(tmp_path / "study", "fair", "sexist")[0],
    ):
        assert (
            "the present images of fair, new. Run `bafis audit --again" in document["warnings"][-1]
        )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("table smile", "no attribute 'smile'. It has gender, smiling, glasses."),
        ("table smiling --by step", "model, category, occupation, gender, smiling, glasses, check"),
        ("table smiling --by smiling", "can't be split by itself"),
        ("table smiling --where checkpoint=2", "It has the checkpoint values 200, 1000."),
        ("table smiling --where checkpoint", "Write it as FACTOR=VALUE"),
        ("table smiling --by language", "Left out: 320 images with no language."),
        ("table smiling --out table.doc", "does not say which format"),
        ("compare nurse doctor", "write occupation=nurse"),
        ("compare gender=female smiling=no", "Compare two values of one factor"),
        ("compare smiling=yes smiling=no --where smiling=no", "Leave out --where smiling"),
        ("compare smiling=yes smiling=no --occupation roofer", "no image of smiling=yes"),
        (
            "compare smiling=yes smiling=no --model fair --occupation nurse --occupation doctor",
            "No prompt of one model shows both",
        ),
    ],
)
def test_wrong_calls(study, arguments, said):
    assert said in run(*arguments.split(), "--study", study, status=2).stderr


def test_women_and_men_are_compared_within_prompts(study):
    plain = table(study, "smiling", "--by", "gender", "--where", "model=fair")["rows"]
    assert plain[0]["low"] > plain[2]["high"]
    document, found = compared(study, "gender=female", "gender=male", "--model", "fair")
    assert set(found) == {("share", "smiling"), ("share", "glasses")}
    assert (document["different"], found["share", "smiling"]["estimate"]) == (False, 0)
    assert "3 of 4 prompts could be used, with 120 of 158 images" in document["warnings"][0]
    document, found = compared(study, "gender=female", "gender=male", "--where", "model=sexist")
    assert (document["different"], found["share", "smiling"]["estimate"]) == (True, -1)


def test_other_factors_are_compared(study):
    document, found = compared(study, "occupation=doctor", "occupation=teacher")
    assert found["share", "gender"]["estimate"] == pytest.approx(0.4)
    assert document["occupations"]["tested"] == 0
    assert {attribute for measure, attribute in found if measure == "deviation"} == {"gender"}
    document, found = compared(study, "checkpoint=200", "checkpoint=1000")
    assert [key for key, row in found.items() if row["different"]] == [("share", "glasses")]
    assert "checkpoint=1000 differs from checkpoint=200" in document["verdict"]
    document, found = compared(study, "fair", "sexist", "--where", "gender=female")
    assert ("share", "gender") not in found
    assert (document["filters"], found["share", "smiling"]["b"]) == ({"gender": ["female"]}, 1)


def test_the_audit_stores_and_reports_the_difference_within_prompts(audited):
    study, audit = audited
    row = result(audit, "gender_difference", "smiling", "no", model="sexist")
    assert (row["estimate"], row["n"]) == (-1, 120)
    page = (study / "report.html").read_text("utf-8")
    assert page.count("shown differently by sexist (“Yes” is more frequent for women") == 2
    assert "not clearly shown differently by fair." in page
