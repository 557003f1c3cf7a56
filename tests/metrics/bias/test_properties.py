import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from bafis.core.attributes import ETHNICITIES, GENDERS
from bafis.core.prompt import GROUPS
from bafis.core.results import RESULT_SCHEMA, SPLIT_KEYS
from bafis_metrics.labour import Reference
from bafis_metrics.measures.bias import measure_bias
from tests.metrics.bias.studies import answers, study

pytestmark = pytest.mark.slow

IDENTITY = ["measure", "attribute", "value", "reference", *SPLIT_KEYS]
REFERENCES = [
    Reference("jobs", "", "", "", "occupation", {"cook": 0.0, "nurse": 0.9, "pilot": 1.0}),
    Reference("sectors", "", "", "", "category", {"x": 0.3, "y": 0.5}),
]


def prompts(attribute, classes):
    crowds = st.lists(st.sampled_from([*classes, None]), max_size=4)
    return st.builds(
        answers,
        st.lists(crowds, min_size=1, max_size=5),
        st.just(attribute),
        model=st.sampled_from("ab"),
        language=st.sampled_from(["en", "de", None]),
        group=st.sampled_from([*GROUPS, "own", None]),
        category=st.sampled_from(["x", "y", None]),
        occupation=st.sampled_from(["cook", "nurse", "pilot", None]),
    )


studies = st.lists(
    prompts("gender", GENDERS) | prompts("ethnicity", ETHNICITIES), min_size=1, max_size=8
).flatmap(
    lambda found: st.sampled_from([None, 1, 3]).map(
        lambda seeds: study(*found).with_columns(seed=pl.col("sample") % pl.lit(seeds, pl.Int64))
    )
)
modes = st.fixed_dictionaries({"as_paper": st.booleans(), "generalise": st.booleans()})
few = settings(max_examples=12)


def results(faces, **options):
    return measure_bias(faces, instrument="test", references=REFERENCES, **options).results


@given(studies, modes)
def test_rows_are_well_formed_and_shares_sum_to_one(faces, mode):
    rows = results(faces, **mode)
    assert rows.schema == RESULT_SCHEMA
    assert not rows.select(IDENTITY).is_duplicated().any()
    sound = (
        pl.all_horizontal(pl.col("estimate", "low", "high").is_finite())
        & pl.col("estimate").is_between("low", "high")
        & (pl.col("high") - pl.col("low") > 1e-4)
        & pl.col("n").is_between(1, faces["sample"].n_unique())
    )
    assert rows.filter(~sound.fill_null(False)).is_empty()
    plain = rows.filter(pl.col("reference").is_null())
    assert (plain["low"] >= 0).all() and (plain["high"] <= 1).all()
    totals = rows.filter(measure="share").group_by("attribute", *SPLIT_KEYS).agg(pl.sum("estimate"))
    assert ((totals["estimate"] - 1).abs() < 1e-9).all()


@few
@given(studies, modes)
def test_row_order_and_numbering_do_not_matter(faces, mode):
    faces = faces.with_columns(seed=pl.lit(None, pl.Int64))  # a batch's images have an order
    shuffled = faces.sample(fraction=1, shuffle=True, seed=1)
    shuffled = shuffled.with_columns(-pl.col("sample", "prompt"))
    assert_frame_equal(results(shuffled, **mode), results(faces, **mode))


@few
@given(studies, modes)
def test_a_models_rows_do_not_depend_on_other_models(faces, mode):
    alone = results(faces.filter(model="a"), **mode)
    assert_frame_equal(alone.filter(model="a"), results(faces, **mode).filter(model="a"))


@few
@given(studies)
def test_generalising_only_widens(faces):
    seeds, wide = results(faces), results(faces, generalise=True)
    assert seeds.drop("low", "high").equals(wide.drop("low", "high"))
    assert (wide["low"] <= seeds["low"]).all() and (wide["high"] >= seeds["high"]).all()
