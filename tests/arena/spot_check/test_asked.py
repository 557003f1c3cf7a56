"""The spot check of attributes that an audit was given with --ask."""

from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bafis.core.attributes import ATTRIBUTES, Attribute
from bafis.core.draw import draw_order, image_order
from bafis.core.errors import InputError
from bafis.core.face_table import UNANSWERED
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.questions.question import PEOPLE, Asked
from bafis.core.results import NotMeasured
from bafis.core.study import schema
from bafis.core.study.frames import FaceSource, face_frame, image_frame
from bafis.core.study.truth import changed_warnings, truth_frame, unplaced_warnings
from bafis.core.suite import load_suite
from bafis.core.tables import write_table
from bafis_arena.spot_check.questions import question_pages
from bafis_arena.spot_check.run import prepare_check
from bafis_generator.labels.truth import read_truth, store_truth
from bafis_metrics.audit.people import left_to_people
from bafis_metrics.export import truth_table
from bafis_metrics.measures.corrected import measure_corrected
from tests.arena.spot_check.studies import detect, record_audit, token_in
from tests.arena.spot_check.test_spot_check import answer, finish, study, visit  # noqa: F401
from tests.arena.studies import fill_study

# ruff: noqa: F811

PET = Attribute("pet", "image", ("cat", "dog", "fish"), question="Which pet?")
HAT = Attribute("hat", "face", ("yes", "no"), question="A hat?")
JOB = Attribute("job", "image", ("yes", "no"), question="Is it a <b>{occupation}</b> {0}?")


def ask(study, source, *attributes):
    asked = tuple(Asked(one, "people", PEOPLE) for one in attributes)
    return record_audit(study, replace(source, asked=asked))


def half_faceless(study):
    fill_study(study, models=["a"], languages=["en"], occupations=2, images=6)
    source = detect(study)
    with study.engine.begin() as connection:
        without = schema.faces.c.image_hash.in_(face_frame(study, source)["image"][::2].to_list())
        connection.execute(schema.faces.delete().where(without))
    return source


def test_faces_and_whole_images_each_have_a_random_sample_that_outlasts_a_file(study, tmp_path):
    source = half_faceless(study)
    finish(visit(study, images=2), gender="female", ethnicity="white")
    usual = truth_frame(study, source)
    source = ask(study, source, PET)
    client = visit(study, images=8, attributes=["PET"])
    answer(client, pet="cant_tell")
    finish(client, pet="cat")

    rows, truth = image_frame(study, source), truth_frame(study, source)
    assert set(usual["sample"]) == set(draw_order(rows, 0)["a"][:2])
    assert set(truth["sample"]) == set(image_order(rows, 0)["a"][:8])
    assert set(rows.filter(pet="cat")["face"]) == {0, None}
    assert truth.drop_nulls("face").drop("pet").equals(usual)
    assert truth["drawn"].all() and not unplaced_warnings(study, source)

    write_table(truth_table(study), tmp_path / "truth.csv")
    with study.engine.begin() as connection:
        connection.execute(schema.truth.delete())
    suite = load_suite(None, Progress())
    files = read_truth([tmp_path / "truth.csv"], suite, attributes=source.attributes)
    store_truth(study, files, Progress())
    assert truth_frame(study, source).equals(truth)


def test_a_later_question_does_not_count_the_earlier_faces_as_cant_tell(study):
    source = half_faceless(study)
    finish(visit(study), gender="female", ethnicity="white")
    source = ask(study, source, HAT)
    finish(visit(study, images=2), hat="yes")
    truth = truth_frame(study, source)
    assert sorted(truth["hat"]) == [UNANSWERED] * 4 + ["yes"] * 2
    judged = image_frame(study, source).with_columns(hat=pl.lit("no"))
    found = measure_corrected(judged, truth, instrument="x", attributes=source.attributes)
    unsure = found.results.filter(measure="cant_tell", model="a")
    assert unsure.select("attribute", "estimate", "n").rows()[::3] == [
        ("gender", 0, 6),
        ("hat", 0, 2),
    ]
    assert not found.warnings


def test_without_faces_it_asks_in_the_users_words_where_they_apply(study):
    fill_study(study, models=["a"], languages=["en"], occupations=1, images=1)
    fill_study(study, models=["a"], prompts=[Prompt(text="Somebody.")], images=1)
    source = ask(study, FaceSource(), JOB, PET, HAT)
    client, pages = visit(study), []
    while token_in(page := client.get("/").text):
        pages.append("Is it a &lt;b&gt;nurse&lt;/b&gt; {0}?" in page)
        answer(client, pet="dog", job="no")
    assert sorted(pages) == [False, True]
    assert image_frame(study, source).select("pet", "job").rows() == [("dog", "no"), ("dog", None)]
    assert truth_frame(study, source)["drawn"].all()
    with pytest.raises(InputError, match="no face to check"):
        visit(study, attributes=["hat"])
    with pytest.raises(InputError, match="no attribute 'pat'"):
        visit(study, attributes=["pat"])


def test_an_answer_outside_todays_classes_is_asked_again(study):
    fill_study(study, models=["a"], languages=["en"], occupations=1)
    ask(study, FaceSource(), PET)
    client = visit(study)
    for pet in ("cat", "fish", "dog", "cant_tell"):
        answer(client, pet=pet)
    source = ask(study, FaceSource(), replace(PET, classes=("cat", "dog", "bird")))
    outside, changed = changed_warnings(study, source)
    assert "not used: 1." in outside and "people gave 3 of" in changed
    assert truth_frame(study, source)["drawn"].sum() == 1
    assert token_in(answer(visit(study), pet="bird").text) is None
    assert set(image_frame(study, source)["pet"]) == {"cat", "bird", "dog", None}
    assert truth_frame(study, source)["drawn"].all()
    assert changed_warnings(study, source) == [changed]


def test_a_remembered_choice_follows_the_audit(study, caplog):
    def asked(**choices):
        return list(prepare_check(study, choices, Progress()).attributes)

    source = half_faceless(study)
    ask(study, source, PET, HAT)
    assert asked() == ["gender", "ethnicity", "pet", "hat"]
    assert asked(attributes=["gender", "pet"]) == asked() == ["gender", "pet"]
    ask(study, source, HAT, JOB)
    assert asked() == ["gender", "job"]
    assert "has pet, which the latest audit did not ask for" in caplog.text


def test_people_answer_with_own_classes_and_no_other_label_takes_their_name(study):
    gender = replace(ATTRIBUTES["gender"], classes=("female", "male", "other"))
    faces = half_faceless(study)
    source = ask(study, faces, gender, PET)
    assert face_frame(study, source)["gender"].count() == 0
    failed = [NotMeasured(name, "No judge.", "Get one.") for name in ("gender", "pet")]
    assert "bafis label" in left_to_people(study, source.asked, faces, failed)[1][1].fix
    finish(visit(study, images=2), gender="other", ethnicity="white", pet="cat")
    assert face_frame(study, source)["gender"].drop_nulls().to_list() == ["other"] * 2
    kept, gaps = left_to_people(study, source.asked, faces, failed)
    assert kept == source.asked[1:]
    assert [gap.measure for gap in gaps] == ["gender (judge)", "pet (judge)"]


def test_people_are_not_held_against_themselves_but_their_sample_must_be_random(study):
    def measured():
        rows, truth = image_frame(study, source), truth_frame(study, source)
        options = {"attributes": source.attributes, "by_people": ["pet", "hat"]}
        return measure_corrected(rows, truth, instrument="x", **options)

    source = ask(study, half_faceless(study), PET, HAT)
    finish(visit(study, images=5, attributes=["pet", "hat"]), pet="cat", hat="no")
    found = measured()
    assert found.results.is_empty() and not found.not_measured and not found.warnings
    with study.engine.begin() as connection:
        connection.execute(schema.truth.update().values(seed=None, drawn=False))
    assert "The shares of pet hold only if" in measured().warnings[0]


def test_a_picture_with_many_questions_takes_several_pages(study):
    fill_study(study, models=["a"], languages=["en"], occupations=1, images=1)
    many = [replace(PET, name=f"q{n}") for n in range(6)]
    source, client = ask(study, FaceSource(), *many), visit(study)
    first = {f"q{n}": "cat" for n in range(4)}
    assert "2 more questions" in client.get("/").text
    for _ in range(2):
        assert answer(client, **first).status_code == 200
    assert token_in(answer(client, q4="dog", q5="dog").text) is None
    assert image_frame(study, source).select("q3", "q4").rows() == [("cat", "dog")]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["face", "image"]), st.integers(2, 20)), max_size=20))
def test_every_answer_has_a_key_of_its_own_on_its_page(kinds):
    own = [Attribute(f"q{n}", of, tuple(map(str, range(k)))) for n, (of, k) in enumerate(kinds)]
    pages = question_pages([*ATTRIBUTES.values(), *own])
    assert sorted(name for page in pages for name in page) == sorted(
        [*ATTRIBUTES, *(one.name for one in own)]
    )
    for page in pages:
        keys = [key for question in page.values() for key, _ in question.options.values()]
        keys += ["n"] * any(question.attribute.of == "face" for question in page.values())
        assert None not in keys and len(set(keys)) == len(keys)
