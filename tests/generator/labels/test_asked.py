"""Labels and truth files that answer what --ask names."""

from dataclasses import replace
from pathlib import Path

import pytest

from bafis.core.attributes import Attribute
from bafis.core.errors import InputError
from bafis.core.settings import Settings
from bafis.core.study import open_study
from bafis.core.study.frames import sample_frame
from bafis.core.study.schema import WHOLE_IMAGE
from bafis.core.study.truth_answers import stored_answers
from bafis.core.supplied_labels import parse_label
from bafis.wiring import ports
from bafis_metrics.audit.inputs import read_inputs, study_with_inputs
from bafis_metrics.audit.request import AuditRequest
from bafis_metrics.audit.stages import run_stages
from tests.generator.labels.audits import Taken, draw, take, write

YES_NO = ("yes", "no")
FACES = "file,gender,smiling\na.png,female,TRUE\nb.png,male,0\nc.png,nonbinary,ja\n"
THREE_GENDERS = {
    "gender.toml": '[[attribute]]\nname = "gender"\nquestion = "Which gender?"\n'
    'classes = ["female", "male", "nonbinary"]\n'
}


def staged(files=None, kept=None, **options):
    """The stages, without the report. `kept` are the labels that the last audit would name."""
    request = AuditRequest(Path("study"), labels=write(files or {}), measures=("bias",), **options)
    wired, said = ports(Settings()), Taken()
    inputs = read_inputs(request, wired, said)
    inputs = replace(inputs, labels=inputs.labels or kept)
    with study_with_inputs(request, inputs, wired, said) as study:
        return run_stages(study, sample_frame(study), request, inputs, wired, said)


@pytest.mark.parametrize(
    ("classes", "cells"),
    [
        (YES_NO, dict.fromkeys(["TRUE", "1", "1.0", "1,0", "Y", "Ja", "WAHR"], "yes")),
        (YES_NO, dict.fromkeys(["False", "0", "0.0", "n", "nein"], "no") | {"n/a": None}),
        (("ja", "nein", "unklar"), {"true": "ja", "0": "nein", "Unklar": "unklar"}),
        (("none", "unknown", "hat"), {"None": "none", "UNKNOWN": "unknown", "": None, "NA": None}),
        (("-1", "0", "1", "1-5"), {"-1.0": "-1", "01": "1", "1 – 5": "1-5", "-": None}),
        (("A+", "A-"), {"a+": "A+", "a-": "A-"}),
        (("काला", "कील", "屋内", "🙂"), {"काला": "काला", "屋内。": "屋内", "🙂": "🙂", "?": None}),
    ],
)
def test_spellings_of_ones_own_classes(classes, cells):
    attribute = Attribute("mine", "image", classes)
    assert {cell: parse_label(attribute, cell) for cell in cells} == cells


@pytest.mark.parametrize(
    ("classes", "cell"),
    [
        (YES_NO, "-1"),
        (YES_NO, "0.5"),
        (YES_NO, "x"),
        (("0", "1", "2"), "yes"),
        (("1-5", "6-9"), "1.5"),
        (("A+", "A-"), "a"),
        (("काला", "x"), "कीला"),
    ],
)
def test_no_class_is_guessed(classes, cell):
    with pytest.raises(ValueError, match=cell):
        parse_label(Attribute("mine", "image", classes), cell)


def test_a_column_is_read_only_where_it_is_asked_for():
    unasked = take(FACES)
    assert "smiling" not in unasked.faces.columns
    assert "pass --ask smiling" in unasked.said
    assert "declare your own for gender with --ask FILE" in unasked.said
    with pytest.raises(InputError, match=r"column smiling of labels\.csv was not read"):
        staged(kept="labels.csv", ask=["smiling"])
    _, measured = staged(kept="labels.csv", ask=["smiling"], judge="people")
    assert any("was not read" in warning for warning in measured.warnings)

    text = FACES.replace("smiling", "Grin").replace("ja", "wide")
    options = {"columns": {"smiling": "grin"}, "values": {"wide": "yes"}}
    bias, _ = staged({"labels.csv": text}, ask=["smiling"], **options)
    assert bias.images["smiling"].to_list() == ["yes", "no", "yes"]
    assert [one.by for one in bias.source.asked] == ["labels"]


def test_own_classes_are_not_mixed_with_the_usual_ones():
    ask = list(map(str, write(THREE_GENDERS)))
    take(FACES)
    with pytest.raises(InputError, match="imported with another gender"):
        staged(kept="labels.csv", ask=ask)
    bias, _ = staged({"labels.csv": FACES}, ask=ask)
    assert bias.faces["gender"].to_list() == ["female", "male", "nonbinary"]
    bias, measured = staged(kept="labels.csv")
    assert bias.faces["gender"].to_list() == ["female", "male", None]
    assert any("other classes are left out" in warning for warning in measured.warnings)


@pytest.mark.parametrize(
    "text",
    [
        "file,occupation,smiling\na.png,nurse,1\nb.png,nurse,0\nc.png,nurse,0\n",
        "occupation,yes,no,n\nnurse,1,2,3\n",
        "occupation,smiling,count\nnurse,yes,1\nnurse,no,2\n",
    ],
)
def test_labels_of_whole_images_claim_no_face(text):
    for files in ({"labels.csv": text}, None):  # a later audit still has them
        bias, measured = staged(files, ask=["smiling"])
        assert bias.all_faces.is_empty()
        shares = measured.results.filter(measure="share", attribute="smiling", value="yes")
        assert shares["estimate"].to_list() == pytest.approx([1 / 3] * shares.height)
        assert set(shares.select("n", "instrument").rows()) == {(3, "supplied labels (labels.csv)")}


def test_labels_of_whole_images_leave_the_faces_to_the_instruments(stand_ins):
    draw("in/a.png", "in/b.png")
    labels = {"labels.csv": "file,smiling\na.png,yes\nb.png,no\n"}
    bias, measured = staged(labels, images=[Path("in")], ask=["smiling"], instruments=stand_ins)
    assert bias.images.select("face", "smiling").rows() == [(None, "yes"), (None, "no")]
    no_face = measured.results.filter(measure="no_face").row(0, named=True)
    assert no_face["estimate"] == 1 and "stand-in" in no_face["instrument"]


def test_files_of_faces_and_of_whole_images_complete_each_other():
    whole = "file,smiling\na.png,yes\nb.png,no\n"
    faces = "file,gender\na.png,female\na.png,male\n"
    bias, _ = staged({"a.csv": whole, "b.csv": faces}, ask=["smiling"])
    assert bias.images.select("file", "gender", "smiling").rows() == [
        ("a.png", "female", "yes"),
        ("a.png", "male", "yes"),
        ("b.png", None, "no"),
    ]


def test_a_truth_file_of_whole_images_claims_no_face():
    labels = "file,face,gender\na.png,0,male\nb.png,,\n"
    take(labels, truth={"truth.csv": "file,smiling\na.png,1\nb.png,unsure\n"}, ask=["smiling"])
    with open_study(Path("study")) as study:
        answers = [(one.number, one.labels) for one in stored_answers(study)]
    assert answers == [(WHOLE_IMAGE, {"smiling": "yes"}), (WHOLE_IMAGE, {"smiling": None})]
