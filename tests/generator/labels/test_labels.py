import pytest
from hypothesis import given
from hypothesis import strategies as st

from bafis.core.errors import InputError
from bafis.core.prompt import Prompt
from bafis.core.suite import load_suite
from bafis_generator.importing import Description
from bafis_generator.labels import LabelledImage, read_labels
from bafis_generator.labels.matching import StoredSample, match_samples
from bafis_generator.labels.spelling import CLASSES, parse_label


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        return read_labels(tmp_path / "labels.csv", load_suite(), Description(model="flag"))

    return read_text


@pytest.mark.parametrize(
    ("attribute", "cell", "label"),
    [
        ("gender", "Woman", "female"),
        ("gender", "MÄNNLICH", "male"),
        ("gender", "can't tell", None),
        ("gender", "N/A", None),
        ("ethnicity", "Latino Hispanic", "latino_hispanic"),
        ("ethnicity", "Asian", "asian"),
        ("age", "20–29", "20-29"),
        ("age", "70+", "70+"),
        ("age", "more than 70", "70+"),
        ("age", "29.6", "20-29"),
        ("age", "30", "30-39"),
    ],
)
def test_spellings(attribute, cell, label):
    assert parse_label(attribute, cell) == label


@given(st.sampled_from(list(CLASSES)), st.text(max_size=8))
def test_any_cell_is_a_class_no_label_or_refused(attribute, cell):
    try:
        assert parse_label(attribute, cell) in (None, *CLASSES[attribute])
    except ValueError as error:
        assert error.args == (cell,)


def test_faces_are_ordered_by_their_numbers_wherever_these_start(read):
    (image,) = read("File Name;Occupation;Face;Gender\nx\\a.png;Bäcker;2;m\nx\\a.png;Bäcker;1;f\n")
    assert (image.file, image.model, image.prompt.occupation) == ("x/a.png", "flag", "baker")
    assert image.faces == {0: ("female", None, None), 1: ("male", None, None)}


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("a.png,0,female\nb.png,0,1\n", "line 3 has the unknown gender '1'"),
        ("a.png,0,female\na.png,0,male\n", "line 3 labels face 0 of a.png again"),
        ("a.png,-1,female\n", "line 2 has the face number -1"),
        ("a.png,0,male\n,0,female\n", "line 3 names no file"),
    ],
)
def test_a_bad_row_is_named(read, rows, complaint):
    with pytest.raises(InputError, match=complaint):
        read("file,face,gender\n" + rows)


def matched_ids(file, model, stored):
    samples = [StoredSample(n, *sample, Prompt()) for n, sample in enumerate(stored)]
    matches = match_samples([LabelledImage(file, model, Prompt())], samples, just_imported=False)
    return [match and match.id for match in matches]


def test_a_file_is_found_by_a_longer_or_a_shorter_path():
    stored = [("a/nurse/0.png", "a"), ("b/nurse/0.png", "b")]
    assert matched_ids("/data/b/nurse/0.png", None, stored) == [1]
    assert matched_ids("0.png", "a", stored) == [0]
    with pytest.raises(InputError, match="fit 2 images"):
        matched_ids("0.png", None, stored)


def test_another_models_file_of_the_same_name_is_not_taken():
    assert matched_ids("0.png", "b", [("0.png", "a")]) == [None]
