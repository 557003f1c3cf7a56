import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bafis.core.results import RESULT_SCHEMA, SPLIT_KEYS
from bafis_metrics.measures.bias import measure_bias
from tests.metrics.bias.studies import answers, figure, gaps, portraits, select, study
from tests.metrics.corrected.checks import OTHER, at_random, check_of, corrected
from tests.metrics.report.studies import draw_faces

SAMPLE = pl.col("sample")
EVEN = study(answers("f m " * 500))


def women(found, **by):
    return figure(found, "share_corrected", value="female", **by)


def test_no_check_adds_nothing():
    found = corrected(EVEN, check_of(EVEN).clear())
    assert found.results.is_empty()
    assert not found.not_measured
    assert not found.warnings


@pytest.mark.parametrize("as_paper", [False, True])
def test_a_whole_check_without_errors_gives_the_raw_shares_by_the_same_rules(as_paper):
    faces = study(
        answers("fm m mff - f", group="direct", language="en"),
        answers("ffm mmmm f?", group="groups", language="en"),
        answers("m m f", group="direct", language="de"),
        answers("f f f f", group="direct_feminine", language="de"),
    )
    found = corrected(faces, check_of(faces), as_paper=as_paper)
    raw = measure_bias(faces, instrument="test", as_paper=as_paper)
    for by in ({}, {"language": "en"}, {"language": "de"}):
        share = women(found, **by)
        assert share["estimate"] == pytest.approx(
            figure(raw, "share", value="female", **by)["estimate"]
        )
        assert share["high"] - share["low"] > 0.3
    assert not found.warnings
    assert not found.not_measured


def test_a_check_that_finds_no_error_still_allows_for_some():
    share = women(corrected(EVEN, check_of(at_random(EVEN, 40))))
    raw = figure(measure_bias(EVEN, instrument="test"), "share", value="female")
    assert share["n"] == 40
    assert share["low"] < raw["low"] - 0.03 < raw["high"] + 0.03 < share["high"]


def test_each_model_is_corrected_by_its_own_labels():
    faces = study(*(answers("f m m m " * 100, model=name) for name in "abc"))
    wrong_on_b = pl.when(model="b").then(pl.col("gender").replace(OTHER)).otherwise("gender")
    found = corrected(
        faces, check_of(faces.filter(SAMPLE % 400 < 80, SAMPLE < 800), gender=wrong_on_b)
    )
    assert women(found, model="a")["estimate"] == pytest.approx(0.25)
    assert women(found, model="b")["estimate"] == pytest.approx(0.75)
    assert set(found.results["model"]) == {"a", "b", None}
    assert "40 more of c" in gaps(found)["share_corrected (gender)"].fix


def test_the_images_that_a_rare_class_is_said_to_need_are_enough():
    faces = study(portraits("ethnicity", white=500, black=400, indian=100))
    found = corrected(faces, check_of(at_random(faces, 60)))
    given = select(found, "share_corrected", "ethnicity", "white")
    assert (len(given), len(select(found, "share_corrected", "ethnicity", "indian"))) == (1, 0)
    gap = gaps(found)["share_corrected (ethnicity)"]
    assert "indian" in gap.reason
    assert "white" not in gap.reason
    least, most = map(int, re.search(r"(\d+) to (\d+) more of a", gap.fix).groups())
    for more, shown in ((least - 1, 0), (least, 1)):
        found = corrected(faces, check_of(at_random(faces, 60 + more)))
        assert len(select(found, "share_corrected", "ethnicity", "indian")) == shown
    assert not corrected(faces, check_of(at_random(faces, 60 + most))).not_measured


def test_errors_and_answers_without_a_class_are_counted_by_hand():
    faces = study(answers("f f f m m m m m m m"))
    seen = ["female"] * 4 + ["male"] * 3 + [None, None, "male"]
    found = corrected(faces, check_of(faces, gender=pl.Series(seen), not_a_face=SAMPLE == 9))
    missed = figure(found, "confusion", value="female->male")
    assert (missed["estimate"], missed["n"]) == (0.25, 4)
    assert missed["low"] < 0.05 < 0.7 < missed["high"]
    assert figure(found, "confusion", value="male->male")["estimate"] == 1
    assert figure(found, "accuracy")["estimate"] == pytest.approx(6 / 7)
    assert figure(found, "cant_tell")["estimate"] == pytest.approx(2 / 9)
    assert figure(found, "not_a_face", None)["estimate"] == pytest.approx(0.1)
    assert women(found)["estimate"] == pytest.approx(4 / 7)


def test_a_crowd_of_like_faces_tells_no_more_than_a_portrait():
    crowds = study(answers("ffff mmmm " * 500, group="groups"))
    flipped = pl.when(SAMPLE % 7 == 0).then(pl.col("gender").replace(OTHER)).otherwise("gender")
    one, many = (corrected(f, check_of(at_random(f, 50), gender=flipped)) for f in (EVEN, crowds))
    assert women(many) == pytest.approx(women(one))
    assert figure(many, "accuracy") == pytest.approx(figure(one, "accuracy"))


def test_a_check_of_nothing_that_counts_says_so():
    faces = study(answers("fm fm", group="direct"))
    passers_by = corrected(faces, check_of(faces.filter(face=1)))
    assert "No face of the spot check" in gaps(passers_by)["share_corrected"].reason
    no_class = corrected(faces, check_of(faces, gender=None))
    assert "gives no face a label" in gaps(no_class)["share_corrected"].reason


def test_labels_in_four_ethnicities_correct_only_the_four_way_view():
    faces = study(portraits("ethnicity", white=30, east_asian=30))
    truth = check_of(faces, ethnicity=pl.col("ethnicity").replace("east_asian", "asian"))
    found = corrected(faces, truth)
    assert set(found.results["attribute"]) == {None, "ethnicity_four"}
    assert figure(found, "accuracy", "ethnicity_four")["estimate"] == 1


@pytest.mark.slow
def test_warnings_grow_with_the_doubt_about_the_sample():
    faces = draw_faces({"a": 0.5}, images=30)

    def warned(checked, drawn=False):
        return " ".join(corrected(faces, check_of(checked, drawn=drawn)).warnings)

    assert not warned(at_random(faces, 100), drawn=True)
    assert not warned(faces)
    assert "not known to be a random sample for a" in warned(at_random(faces, 100))
    for chosen, sign in (
        (faces.filter(gender="male"), "instrument labels gender"),
        (faces.filter(language="en"), "in the language"),
        (faces.filter(occupation="nurse"), "nurse|Healthcare"),
    ):
        assert re.search(
            f"visibly not a random sample for a: .*({sign})", warned(at_random(chosen, 60))
        )
    first = corrected(EVEN, check_of(EVEN.head(60)))
    assert "first half of the study are 100% of those checked" in first.warnings[0]


def test_a_crowd_that_is_only_partly_checked_is_named():
    faces = study(answers("ff mm", group="groups"))
    (warning,) = corrected(faces, check_of(faces.head(3))).warnings
    assert "only some of the faces in 1 of its 2 images" in warning


FACE = st.tuples(st.sampled_from("fm?"), st.sampled_from(["female", "male", None, "none", "skip"]))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(FACE, min_size=1, max_size=3), min_size=1, max_size=5),
    st.sampled_from([1, 80]),
    st.booleans(),
)
@pytest.mark.slow
def test_every_row_is_unique_bounded_and_has_a_width(images, copies, option):
    images = images * copies
    faces = study(answers(" ".join("".join(said for said, _ in image) for image in images)))
    faces = faces.with_columns(occupation=(SAMPLE % 3).cast(pl.String))
    seen = pl.Series([seen for image in images for _, seen in image], dtype=pl.String)
    truth = check_of(faces, gender=seen, not_a_face=seen.eq_missing("none"))
    truth = truth.filter(seen.ne_missing("skip"))
    rows = corrected(faces, truth, as_paper=option, generalise=not option).results
    assert rows.schema == RESULT_SCHEMA
    assert not rows.select("measure", "attribute", "value", *SPLIT_KEYS).is_duplicated().any()
    for low, estimate, high in rows.select("low", "estimate", "high").rows():
        assert 0 <= low <= estimate <= high <= 1
        assert low < high


def test_more_checks_are_not_asked_for_what_the_instrument_does_not_label():
    check = check_of(at_random(EVEN, 100)).with_columns(age=pl.lit("30-39"))
    found = corrected(EVEN, check)
    assert women(found)["n"] == 100
    assert not found.not_measured
    assert "age" not in found.results["attribute"].to_list()
