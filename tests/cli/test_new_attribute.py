"""An entry in the table of attributes is all that a new attribute takes."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from bafis.cli.main import main
from bafis.core.attributes import ATTRIBUTES, Attribute
from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.study import open_study
from bafis.core.study.frames import face_frame, sample_frame
from bafis.core.study.labels import insert_readings
from bafis.core.study.schema import WHOLE_IMAGE
from bafis.core.study.truth import truth_frame
from bafis.core.suite import load_suite
from bafis.rpc.v1 import metrics_pb2 as pb
from bafis_metrics.server.intake import labels_in
from tests.arena.spot_check.studies import LEFT, RIGHT, detect, token_in
from tests.arena.spot_check.test_spot_check import CROWD, answer, visit
from tests.arena.studies import fill_study
from tests.cli.outputs import csv_rows, result
from tests.generator.labels.audits import take

pytestmark = pytest.mark.slow

SMILING = Attribute("smiling", "face", ("yes", "no"), spellings={"ja": "yes"})
PLACE = Attribute("place", "image", ("indoors", "outdoors"), question="Where is it?")
RULES = """
[[rule]]
measure = "share"
attribute = "smiling"
value = "yes"
min = 0.5

[[rule]]
measure = "share"
attribute = "place"
value = "outdoors"
min = 0.6
"""


@pytest.fixture(autouse=True)
def added(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for attribute in (SMILING, PLACE):
        monkeypatch.setitem(ATTRIBUTES, attribute.name, attribute)


def bafis(call, status=0):
    """In this process, which has the added entries."""
    done = CliRunner().invoke(main, call.split(), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def write_files():
    """Of each model's 60 faces, a has 15 smiling and indoors, b 45. Ten more images show none.

    The spot check has every face, and finds no smile in a.
    """
    labels = ["file,model,occupation,face,gender,grin,place"]
    truth = ["file,face,smiling,place,drawn"]
    for model, yes in (("a", 15), ("b", 45)):
        for n in range(70):
            file, job = f"{model}{n}.png", ("nurse", "pilot", "baker")[n % 3]
            place = "indoors" if n < yes else "outdoors"
            face = f"0,female,{'Ja' if n < yes else 'no'}" if n < 60 else ",,"
            labels.append(f"{file},{model},{job},{face},{place}")
            if n < 60:
                smiling = "yes" if model == "b" and n < yes else "no"
                truth.append(f"{file},0,{smiling},{place},true")
    Path("labels.csv").write_text("\n".join(labels))
    Path("truth.csv").write_text("\n".join(truth))
    Path("rules.toml").write_text(RULES)


def test_it_shows_in_results_report_compare_check_and_export():
    write_files()
    call = "audit --labels labels.csv --truth truth.csv --column smiling=grin --json"
    audit = json.loads(bafis(call).stdout)
    smiles = result(audit, "share", "smiling", "yes", model="a")
    assert (smiles["estimate"], smiles["n"]) == (pytest.approx(15 / 60), 60)
    indoors = result(audit, "share", "place", "indoors", model="b")
    assert indoors["n"] == 70 and indoors["estimate"] == pytest.approx(45 / 70, abs=0.01)
    assert result(audit, "share_corrected", "smiling", "yes", model="a")["estimate"] < 0.01
    assert result(audit, "accuracy", "place")["estimate"] == 1

    report = Path("bafis-study/report.html").read_text("utf-8")
    for name in ("smiling", "place"):
        assert f'id="attribute-{name}"' in report
        assert f"Confusion matrix for {name}" in report

    changes = json.loads(bafis("compare a b --json").stdout)["differences"]
    assert {one["attribute"] for one in changes if one["different"]} == {"smiling", "place"}

    checked = json.loads(bafis("check rules.toml --json", status=1).stdout)
    figures = [figure for rule in checked["rules"] for figure in rule["figures"]]
    verdicts = {(one["attribute"], one["by"]["model"]): one["verdict"] for one in figures}
    assert verdicts == {
        ("smiling", "a"): "fail",
        ("smiling", "b"): "pass",
        ("place", "a"): "pass",
        ("place", "b"): "fail",
    }

    faces, truth = (csv_rows(bafis(f"export {call}")) for call in ("faces --faceless", "truth"))
    assert list(faces[0].items())[-2:] == [("smiling", "yes"), ("place", "indoors")]
    assert list(truth[0].items())[-2:] == [("smiling", "no"), ("place", "indoors")]
    assert (faces[-1]["face"], faces[-1]["place"]) == ("", "outdoors")
    assert {"smiling", "place"} <= {row["attribute"] for row in csv_rows(bafis("export results"))}


def test_a_label_of_the_image_stands_on_all_its_rows_which_must_agree(database_url, monkeypatch):
    if database_url:
        monkeypatch.setenv("BAFIS_DATABASE_URL", database_url)
    text = "file,gender,place\na.png,f,\na.png,m,indoors\n"
    assert take(text).rows("face", "place") == [(0, "indoors"), (1, "indoors")]
    with pytest.raises(InputError, match=r"line 4 gives the place of a\.png again"):
        take(text + "a.png,m,outdoors\n")
    other = "file,gender,place\na.png,f,outdoors\na.png,m,\n"
    with pytest.raises(InputError, match=r"indoors in one\.csv, outdoors in two\.csv"):
        take({"one.csv": text, "two.csv": other})


def test_an_instrument_labels_an_image_and_the_spot_check_asks_once_about_it():
    with open_study(Path("study"), create=True) as study:
        fill_study(study, models=["a"], prompts=CROWD, images=1)
        source = detect(study, (LEFT, RIGHT))
        key = {"classifier_id": source.classifier, "image_hash": sample_frame(study)["sha256"][0]}
        with study.engine.begin() as connection:
            whole = {"face": WHOLE_IMAGE, "place": "indoors", "probabilities": {}}
            insert_readings(connection, [key | whole])
        labels = face_frame(study, source).select("face", "gender", "place")
        assert labels.rows() == [(0, "male", "indoors"), (1, "male", "indoors")]

        client = visit(study, attributes=("smiling", "place"))
        assert "Where is it?" not in answer(client, not_a_face="true").text
        page = answer(client, smiling="yes").text
        assert "Where is it?" in page and "Smiling" not in page and "Not a face" not in page
        assert client.get(f"/images/{token_in(page)}").status_code == 200
        assert answer(client, not_a_face="true").status_code == 422
        assert token_in(answer(client, place="outdoors").text) is None
        answers = truth_frame(study, source).select("not_a_face", "smiling", "place")
        assert answers.rows() == [(True, None, "outdoors"), (False, "yes", "outdoors")]


def test_a_client_sends_it_in_the_maps():
    face = {"gender": "f", "classes": {"smiling": "Ja", "age": "34"}}
    request = pb.MeasureBiasRequest(images=[{"faces": [face], "classes": {"place": "Indoors"}}])
    (image,) = labels_in([request], load_suite(None, Progress()))
    assert image.faces == {0: {"gender": "female", "smiling": "yes", "age": "30-39"}}
    assert image.classes == {"place": "indoors"}
