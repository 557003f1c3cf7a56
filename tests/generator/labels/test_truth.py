"""Truth files, from the file to the faces that they describe."""

import pytest

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.study import open_study
from bafis.core.study.frames import FaceSource
from bafis.core.study.truth import file_warnings, truth_frame, unplaced_warnings
from bafis.core.suite import load_suite
from bafis.core.supplied_labels import LabelledImage
from bafis_generator.labels.storing import store_labels
from bafis_generator.labels.truth import read_truth, store_truth

SUITE = load_suite(None, Progress())
SOURCE = FaceSource("theirs", labels="theirs")
LABELLED = [
    LabelledImage(f"run/{name}.png", "m", Prompt(), {0: {"gender": "male"}, 1: {"gender": "male"}})
    for name in "ab"
]


@pytest.fixture
def study(tmp_path):
    with open_study(tmp_path / "study", create=True) as opened:
        store_labels(opened, "theirs", LABELLED, just_imported=False)
        yield opened


@pytest.fixture
def read(tmp_path):
    def reading(text, name="truth.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_truth([tmp_path / name], SUITE)

    return reading


def answers(study):
    return truth_frame(study, SOURCE).select("face", "gender", "not_a_face", "drawn").rows()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("File;Gender\na.png;Frau\na.png;can't tell", [(0, "female", False), (1, None, False)]),
        (
            "file,face,gender\na.png,1,f\nb.png,0,Not a face",
            [(1, "female", False), (0, None, True)],
        ),
        ("file,face,gender\na.png,2,m\na.png,1,f", [(0, "female", False), (1, "male", False)]),
        ("file,face,gender\nC:\\run\\a.png,,", [(0, None, True), (1, None, True)]),
        ("file,gender,not a face\na.png,male,yes", [(0, None, True)]),
    ],
)
def test_rows_reach_their_faces(study, read, text, expected):
    store_truth(study, read(text), Progress())
    assert answers(study) == [(*row, False) for row in expected]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("file,model\na.png,m", "no column .gender"),
        ("file,gender\n", "no rows"),
        ("file,gender\na.png,robot", "--value robot=CLASS"),
        ("file,face,age\na.png,0,20\na.png,0,70", "line 3 labels face 0 of a.png again"),
        (
            "file,age,left,top,right,bottom\na.png,20,5,5,4,9",
            "line 2 has an incomplete or empty box",
        ),
    ],
)
def test_a_faulty_file_is_refused(read, text, reason):
    with pytest.raises(InputError, match=reason):
        read(text)


def test_rows_that_match_nothing_are_reported(study, read, caplog):
    rows = read("file,face,gender\na.png,0,f\na.png,5,f\nlost.png,0,m")
    store_truth(study, rows, Progress())
    assert "left out: 1 (lost.png)" in caplog.text
    assert "1 of 2" in unplaced_warnings(study, SOURCE)[0]
    with pytest.raises(InputError, match=r"No row of truth\.csv matches"):
        store_truth(study, read("file,model,gender\na.png,other,m"), Progress())
    assert answers(study) == [(0, "female", False, False)]


def test_a_file_replaces_its_own_answers_and_they_outlast_new_labels(study, read):
    store_truth(study, read("file,gender\na.png,m\nb.png,m"), Progress())
    store_truth(study, read("file,gender,drawn\na.png,f,true"), Progress())
    store_truth(study, read("file,gender,age\na.png,,34", "ages.csv"), Progress())
    store_labels(study, "theirs", LABELLED[::-1], just_imported=False)
    assert truth_frame(study, SOURCE).rows() == [(2, 0, "female", None, "30-39", False, True)]


def test_an_odd_answer_gives_no_class_and_later_audits_say_so(study, read):
    text = "file,gender,age,mood\na.png,pair,young,calm\nb.png,f,old,calm"
    store_truth(study, read(text), Progress())
    assert answers(study) == [(0, None, False, False), (0, "female", False, False)]
    odd, unused, unread = file_warnings(study)
    assert "'pair' (1)" in odd and "'mood'" in unused and "age is not used" in unread
    store_truth(study, read("file,gender\na.png,f"), Progress())
    assert not file_warnings(study)


def test_files_that_contradict_each_other_are_refused(study, read):
    files = [*read("file,gender\na.png,f"), *read("file,gender\nrun/a.png,m", "more.csv")]
    with pytest.raises(InputError, match=r"female in truth\.csv, male in more\.csv"):
        store_truth(study, files, Progress())
    assert not answers(study)
