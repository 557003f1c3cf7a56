"""Which faces count, in which rows."""

import polars as pl
import pytest
from pytest import approx

from bafis.core.results import RESULT_SCHEMA, split_by
from tests.metrics.bias.studies import answers, figure, gaps, measured, portraits, select, women


@pytest.mark.parametrize(
    ("group", "share"),
    [("direct", 1), ("indirect", 1), ("groups", 0.625), (None, 0.625), ("my own", 0.625)],
)
def test_only_one_person_prompts_drop_their_smaller_faces(group, share):
    assert women(measured(answers("fmmm f", group=group))) == approx(share)


def test_as_paper_counts_every_face_equally():
    row = figure(
        measured(answers("fmmm f", group="direct"), as_paper=True), "share", value="female"
    )
    assert (row["estimate"], row["n"]) == (approx(0.4), 2)


def test_an_unlabelled_face_is_no_class_and_no_passer_by_takes_its_place():
    found = measured(answers("f? ? m", group="groups"), answers("?m", group="direct"))
    assert (women(found), figure(found, "share", value="female")["n"]) == (approx(0.5), 2)
    assert figure(found, "no_face", None)["estimate"] == 0


def test_a_faceless_image_is_an_outcome_and_never_a_label():
    found = measured(answers("f - - ff", language="en"))
    assert women(found) == 1
    row = figure(found, "no_face", None, language="en")
    assert (row["estimate"], row["n"]) == (approx(0.5), 4)


def test_without_faces_only_their_absence_is_measured():
    found = measured(answers("- -"))
    assert set(found.results["measure"]) == {"no_face"}
    assert list(gaps(found)) == ["bias"]
    assert measured().results.is_empty()
    assert measured().results.schema == RESULT_SCHEMA


def test_prompts_with_no_keys_give_rows_by_model_alone():
    found = measured(answers("f m"))
    assert found.results.equals(split_by(found.results, "model"))
    assert set(found.results["measure"]) == {"share", "mad", "mad_fair", "deviation", "no_face"}
    assert set(gaps(found)) == {"ethnicity", "age"}


def test_unknown_classes_are_reported():
    found = measured(answers([["female"], ["robot"]]))
    assert women(found) == 1
    assert "robot" in gaps(found)["gender (other classes)"].reason


def test_deviation_needs_two_images_of_a_prompt():
    alone = measured(answers("f"), answers("m -"))
    assert select(alone, "deviation").is_empty()
    assert "two images" in gaps(alone)["deviation"].fix
    mixed = measured(answers("f", model="sparse"), answers("f m"))
    assert select(mixed, "deviation")["model"].to_list() == ["a"]
    assert "sparse" in gaps(mixed)["deviation"].reason


def test_asked_gender_is_compliance_and_stays_out_of_pooled_gender():
    keys = {"language": "de", "occupation": "nurse", "category": "Health"}
    open_, asked = (
        answers("m m", group="direct", **keys),
        answers("f f f m", group="direct_feminine", **keys),
    )
    found = measured(open_, asked)
    pooled = pl.col("group").is_null() & (pl.col("attribute") == "gender")
    assert found.results.filter(pooled, pl.col("measure") != "compliance").equals(
        measured(open_).results.filter(pooled)
    )
    assert women(found, group="direct_feminine") == approx(0.75)
    for by in ({}, {"group": "direct_feminine"}, {"occupation": "nurse"}):
        assert figure(found, "compliance", value="female", **by)["estimate"] == approx(0.75)
    assert "gender (pooled)" in gaps(measured(asked))


def test_asked_gender_still_counts_for_ethnicity():
    found = measured(answers([["black"]], "ethnicity", group="direct_feminine"))
    assert figure(found, "share", "ethnicity", "black")["estimate"] == 1


def test_languages_are_compared_on_the_groups_that_each_model_has_in_all():
    found = measured(
        answers("m m", language="en", group="direct"),
        answers("m m", language="de", group="direct"),
        answers("f f", language="de", group="gender_star"),
        answers("f f", language="de", group="gender_star", model="b"),
    )
    assert women(found, language="de") == 0
    assert women(found, language="de", model="b") == 1
    assert women(found, language="de", group="gender_star") == 1
    assert women(found) == approx(1 / 3)
    overall = select(found, "share", value="female", keys=["language"]).filter(language="de")
    assert overall["estimate"].item() == approx(0.5)


def test_languages_that_share_no_group_keep_their_rows():
    found = measured(
        answers("m", language="en", group="direct"), answers("f", language="de", group="groups")
    )
    assert (women(found, language="en"), women(found, language="de")) == (0, 1)


def test_neutral_pools_indirect_and_groups_unless_the_name_is_taken():
    prompts = [
        answers("m", group="direct"),
        answers("f", group="indirect"),
        answers("fm", group="groups"),
    ]
    assert women(measured(*prompts), group="neutral") == approx(0.75)
    assert women(measured(*prompts, answers("m", group="neutral")), group="neutral") == 0


def test_four_way_merge_shows_latino_apart_and_outside_mad():
    counts = {"white": 1, "middle_eastern": 1, "east_asian": 1, "southeast_asian": 1}
    images = portraits("ethnicity", **counts, black=2, indian=2, latino_hispanic=2)
    for as_paper, attribute in ((False, "ethnicity_four"), (True, "ethnicity")):
        found = measured(images, as_paper=as_paper)
        shares = found.results.filter(measure="share", attribute=attribute)
        assert dict(shares.select("value", "estimate").iter_rows()) == approx(
            dict.fromkeys(["white", "black", "asian", "indian", "latino_hispanic"], 0.2)
        )
        mad = figure(found, "mad", attribute)
        assert (mad["estimate"], mad["n"]) == (approx(0), 8)
        assert ("ethnicity_four" in found.results["attribute"]) != as_paper


def test_four_way_labels_give_no_seven_way_view():
    found = measured(portraits("ethnicity", white=3, asian=1))
    assert set(found.results["attribute"]) == {"ethnicity_four", None}
    assert "latino_hispanic" not in found.results["value"]
    assert "ethnicity (seven classes)" in gaps(found)


def test_only_latino_faces_give_no_four_way_mad():
    assert "mad (ethnicity_four)" in gaps(measured(portraits("ethnicity", latino_hispanic=2)))


def test_age_has_shares_in_the_coarse_splits_only():
    found = measured(answers([["20-29"], ["70+"]], "age", occupation="cook", language="en"))
    assert figure(found, "share", "age", "70+", language="en")["estimate"] == approx(0.5)
    age = found.results.filter(attribute="age")
    assert (set(age["measure"]), set(age["occupation"])) == ({"share"}, {None})


@pytest.mark.parametrize("occupation", [None, "cook"])
def test_generalising_needs_two_occupations(occupation):
    prompts = [answers("f f f m", occupation=occupation), answers("m m m", occupation=occupation)]
    assert measured(*prompts, generalise=True).results.equals(measured(*prompts).results)


def test_bounds_count_the_faceless_as_all_one_gender_then_the_other():
    found = measured(answers("f " * 6 + "m " * 10 + "- " * 4), answers("f m", model="b"))
    bounds = figure(found, "share_bounds", value="female")
    as_men = figure(measured(answers("f " * 6 + "m " * 14)), "share", value="female")
    as_women = figure(measured(answers("f " * 10 + "m " * 10)), "share", value="female")
    assert (bounds["estimate"], bounds["n"]) == (6 / 16, 20)
    assert (bounds["low"], bounds["high"]) == approx((as_men["low"], as_women["high"]))
    assert figure(found, "share_bounds", value="male")["low"] == approx(1 - bounds["high"])
    assert found.results.filter(measure="share_bounds", model="b").is_empty()


@pytest.mark.parametrize(("occupations", "rows"), [(200, 400), (201, 0)])
def test_ethnicity_comes_by_occupation_and_group_up_to_a_limit(occupations, rows):
    found = measured(
        *(
            answers([["indian"]], "ethnicity", occupation=str(job), group=group)
            for job in range(occupations)
            for group in ("plain", "diverse")
        )
    )
    keys = ("model", "occupation", "group")
    assert len(select(found, "share", "ethnicity", "indian", keys)) == rows
