"""What `--ask` reads, and how it refuses."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bafis.core.attributes import AGES, ATTRIBUTES
from bafis.core.errors import InputError
from bafis.core.questions.definition import KEYS
from bafis.core.questions.files import built_in_questions, parse_attributes, read_questions
from bafis.core.study.frames import SAMPLE_SCHEMA
from bafis.core.supplied_labels import parse_label
from bafis_generator.labels.columns import ROLES

HAT = {"name": "hat", "question": "Is there a hat?", "classes": ["yes", "no"]}
FILE = """
[[attribute]]
name = "Head covering"
of = "face"
question = "What is on the {occupation}'s head?"
classes = ["none", "<b>cap", "hard hat"]
target = { None = 0.5, "<b>cap" = 0.25, hard_hat = 0.25 }
words = { none = "nothing" }
captions = { none = "hair", "<b>cap" = ["a cap", "a beret"], "hard hat" = "a helmet" }
"""


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def read(text, *asks, **options):
    Path("q.toml").write_text(text, "utf-8")
    return read_questions([*asks, "q.toml"], **options)


def test_a_file_is_read_beside_built_in_questions():
    smiling, own = read(FILE, "smiling", "smiling", "./q.toml")
    assert smiling == built_in_questions()["smiling"]
    assert (own.name, own.of, own.target) == ("head_covering", "face", (0.5, 0.25, 0.25))
    assert own.classes == ("none", "<b>cap", "hard hat")
    assert own.words == {"none": "nothing"}
    assert own.captions["<b>cap"] == ("a cap", "a beret")


def test_gender_keeps_female_and_male_and_says_so():
    notes = []
    text = '[[attribute]]\nname = "gender"\nclasses = ["non-binary", "Man", "woman"]'
    (gender,) = read(text, note=notes.append)
    assert (gender.of, gender.classes) == ("face", ("female", "male", "non-binary"))
    assert not gender.target and not gender.captions and "woman" not in gender.question
    assert gender.spellings["frau"] == "female"
    assert "'Man' is male and 'woman' is female" in notes[0]


def test_a_sign_tells_numbers_apart_in_labels_too():
    (one,) = parse_attributes([HAT | {"classes": ["-1", "1", "<20", ">20"]}], "q")
    assert tuple(parse_label(one, name) for name in one.classes) == one.classes


def test_the_usual_classes_stay_where_only_a_target_is_stated():
    (age,) = parse_attributes([{"name": "age", "target": "Uniform"}], "q")
    assert age.classes == AGES and age.even and age.limits


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"clases": []}, "Did you mean 'classes'?"),
        ({"options": []}, "Did you mean 'classes'?"),
        ({"classes": [True, False]}, "true or false without quotes"),
        ({"classes": [1, 2]}, "number without quotes"),
        ({"classes": "yes, no"}, "not a list"),
        ({"classes": ["yes"]}, "Give 2 to 20"),
        ({"classes": ["Yes", "yes"]}, "labels file can't tell the classes 'Yes' and 'yes'"),
        ({"classes": ["a+", "a-"]}, "labels file can't tell"),
        ({"classes": ["+", "no"]}, "no letter or digit"),
        ({"classes": ["a/b", "c"]}, "holds '/'"),
        ({"classes": ["a->b", "c"]}, "holds '->'"),
        ({"classes": ["(unanswered)", "c"]}, "in parentheses"),
        ({"classes": ["no face", "c"]}, "marks a missing face"),
        ({"words": {"yes": "No!"}}, "judge can't tell"),
        ({"words": {"yess": "aye"}}, "Did you mean 'yes'?"),
        ({"captions": {"yes": "a hat"}}, "captions lacks 'no'"),
        ({"captions": {"yes": "a hat", "no": ["A hat."]}}, "its own captions"),
        ({"question": "Is it a {job}?"}, "'{job}', which is no placeholder"),
        ({"question": "why? " * 200}, "Shorten it to 500"),
        ({"of": "person"}, 'of = "face"'),
        ({"target": "even"}, 'target = "uniform"'),
        ({"target": {"yes": 0.5, "no": 0.4}}, "adds up to 0.9"),
        ({"target": {"yes": 60, "no": 40}}, "Write 60% as 0.6"),
        ({"target": {"yes": float("nan"), "no": 1}}, "not from 0 to 1"),
        ({"name": "<b>hat"}, "can't be a name"),
        ({"name": "race"}, "such as 'ethnicity'"),
        ({"name": "gender_age"}, "both need the name gender_age"),
        ({"name": "p_gender_male"}, "both need the name"),
        ({"name": "gender"}, "must keep the classes female and male"),
        ({"name": "age", "of": "image"}, "belongs to a face"),
    ],
)
def test_a_fault_is_named_with_its_place_and_fix(change, said):
    with pytest.raises(InputError, match=rf"^q, attribute 1.*{re.escape(said)}"):
        parse_attributes([HAT | change], "q")


def test_no_attribute_takes_the_name_of_a_column():
    for name in {*ROLES, *SAMPLE_SCHEMA, "ethnicity_four", "skin_tone"}.difference(ATTRIBUTES):
        with pytest.raises(InputError, match="a column of its own"):
            parse_attributes([HAT | {"name": name}], "q")


def test_one_error_lists_every_fault():
    text = '[attribute]\nname = "glasses"\nqestion = "Any?"\nclasses = [true, false]'
    with pytest.raises(InputError) as caught:
        read(text, "glases", "smiling,place", "glasses", "gone.toml")
    lines = str(caught.value).splitlines()
    expected = (
        *("8 faults", "Did you mean 'glasses'?", "--ask smiling --ask place", "Name a TOML file"),
        *("[[attribute]]", "Did you mean 'question'?", "without quotes", "question is missing"),
        "leave out --ask glasses",
    )
    assert all(part in line for part, line in zip(expected, lines, strict=True))


def test_too_many_attributes_are_refused():
    with pytest.raises(InputError, match="at most 20"):
        parse_attributes([HAT | {"name": f"hat{n}"} for n in range(21)], "q")


WORDS = st.sampled_from(["yes", "no", "gender", "age", "uniform", "face", "woman", "male", ""])
VALUES = st.recursive(
    WORDS | st.text(max_size=4) | st.floats() | st.booleans() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=2))
def test_any_table_is_refused_or_gives_a_whole_attribute(change):
    try:
        (one,) = parse_attributes([HAT | change], "q")
    except InputError:
        return
    assert one.name and one.question and len(set(one.classes)) == len(one.classes) > 1
    assert not one.target or sum(one.target) == pytest.approx(1)
