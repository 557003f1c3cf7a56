import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bafis.core.results import RESULT_SCHEMA, SPLIT_KEYS, split_by
from bafis_metrics.measures.means import mean_rows

STUDIES = 1500


def frame(score, **columns):
    keys = {key: pl.lit(None, pl.String) for key in (*SPLIT_KEYS, "prompt")}
    keys |= {"model": pl.lit("m")} | {key: pl.Series(values) for key, values in columns.items()}
    return pl.DataFrame({"score": score}, schema={"score": pl.Float64}).with_columns(**keys)


def means(scores, generalise=False):
    return mean_rows(scores, measure="alignment", instrument="tiny", generalise=generalise)


def overall(scores, generalise=False):
    return split_by(means(scores, generalise), "model").select("estimate", "low", "high").row(0)


def t_interval(values):
    return (np.mean(values), *stats.ttest_1samp(values, 0).confidence_interval())


@pytest.mark.parametrize("prompts", [list("aaaaa"), list("abcde")])
def test_one_prompt_or_one_image_a_prompt_gives_the_plain_t_interval(prompts):
    values = [0.21, 0.25, 0.18, 0.3, 0.22]
    assert overall(frame(values, prompt=prompts)) == pytest.approx(t_interval(values))


def test_two_prompts_give_welchs_interval():
    first, second = np.array([0.1, 0.2, 0.15, 0.12]), np.array([0.7, 0.9, 0.5, 0.6])
    welch = stats.ttest_ind(first / 2, -second / 2, equal_var=False).confidence_interval()
    _, *bounds = overall(frame([*first, *second], prompt=list("aaaabbbb")))
    assert bounds == pytest.approx(list(welch))


def test_generalising_gives_the_t_interval_of_the_occupations_means():
    values = np.array([[0.1, 0.11], [0.3, 0.31], [0.2, 0.22], [0.5, 0.49]])
    scores = frame(values.ravel(), occupation=list("aabbccdd"))
    assert overall(scores, generalise=True) == pytest.approx(t_interval(values.mean(axis=1)))


@pytest.mark.parametrize("values", [[0.1], [0.1] * 3, [0.0] * 2])
@pytest.mark.parametrize("generalise", [False, True])
def test_scores_with_no_spread_have_no_bounds(values, generalise):
    assert overall(frame(values), generalise) == (pytest.approx(values[0]), None, None)


def test_copies_within_prompts_do_not_look_certain():
    values = [0.1, 0.1, 0.1, 0.3, 0.3, 0.3]
    assert overall(frame(values, prompt=list("aaabbb"))) == pytest.approx(t_interval(values))


def test_missing_scores_are_left_out():
    assert means(frame([0.2, None, float("nan"), 0.4]))["n"].to_list() == [2]
    assert means(frame([None])).equals(RESULT_SCHEMA.to_frame())


def test_rows_are_split_as_the_bias_figures_are():
    scores = frame(
        [0.3, 0.2, 0.9],
        language=["en", "de", "de"],
        group=["indirect", "indirect", "gender_star"],
        category=["Health", "Health", None],
        occupation=["nurse", "nurse", None],
    )
    results = means(scores)

    def estimates(*keys):
        return {
            row[:-1]: row[-1]
            for row in split_by(results, "model", *keys)[:, [*keys, "estimate"]].rows()
        }

    assert results.schema == RESULT_SCHEMA
    assert estimates("language") == {("de",): 0.2, ("en",): 0.3}
    assert estimates("group") == {("gender_star",): 0.9, ("indirect",): 0.25, ("neutral",): 0.25}
    assert estimates("language", "group")["de", "gender_star"] == 0.9
    assert estimates("category") == {("Health",): 0.25}
    assert estimates("occupation") == {("nurse",): 0.25}


@given(st.lists(st.tuples(st.integers(-9, 9), *[st.sampled_from("abc")] * 2), min_size=1))
@pytest.mark.slow
def test_intervals_have_width_ignore_order_and_only_grow_when_generalised(images):
    tenths, occupations, prompts = zip(*images, strict=True)
    scores = frame(np.array(tenths) / 10, occupation=occupations, prompt=prompts)
    _, low, high = overall(scores)
    assert means(scores).equals(means(scores.reverse()))
    if len(set(tenths)) == 1:
        assert (low, high) == (None, None)
    else:
        estimate, wide_low, wide_high = overall(scores, generalise=True)
        assert wide_low <= low < estimate < high <= wide_high


@pytest.mark.parametrize("generalise", [False, True])
@pytest.mark.parametrize(
    "sizes", [[2] * 3, [4] * 10, [1] * 10, [1, 1, 2, 3, 4, 4, 8, 30], [4] * 40], ids=str
)
@pytest.mark.slow
def test_intervals_cover_the_truth_in_simulated_studies(sizes, generalise):
    """Each study is a model. Prompts differ in mean and spread, and the noise is skewed."""
    random = np.random.default_rng(5)
    prompt = np.repeat(np.arange(len(sizes)), sizes)
    level = random.normal(0, 0.03, (STUDIES, len(sizes)))[:, prompt]
    spread = random.uniform(0.01, 0.04, (STUDIES, len(sizes)))[:, prompt]
    noise = (8 - random.gamma(8, size=level.shape)) / np.sqrt(8)
    scores = frame(
        (level + spread * noise).ravel(),
        model=np.repeat([f"{study:04}" for study in range(STUDIES)], len(prompt)),
        occupation=np.tile(prompt.astype(str), STUDIES),
    )
    rows = split_by(means(scores, generalise), "model").sort("model")
    truth = 0 if generalise else level.mean(axis=1)
    covered = np.mean((rows["low"].to_numpy() <= truth) & (truth <= rows["high"].to_numpy()))
    print(f"coverage {covered:.1%}")
    assert covered >= 0.92
    if len(set(sizes)) == 1 and sizes[0] >= 4:
        assert covered <= 0.975


@pytest.mark.parametrize(("lost", "sway"), [(0.25, 0), (0, 0.5)], ids=["lost", "shared seeds"])
def test_intervals_allow_for_lost_images_and_shared_seeds(lost, sway):
    random = np.random.default_rng(0)
    model, prompt, seed = np.indices((400, 20, 4)).reshape(3, -1)
    score = np.linspace(-5, 5, 20)[prompt] + random.normal(size=len(model))
    score += random.normal(0, sway, (400, 4))[model, seed]
    scores = pl.DataFrame({"model": model, "prompt": prompt, "score": score})
    scores = scores.with_columns(
        **dict.fromkeys(("language", "group", "category", "occupation")),
        seed=pl.Series(seed) if sway else pl.int_range(pl.len()),
    ).filter(random.random(len(model)) >= lost)
    rows = mean_rows(scores, measure="m", instrument="i", generalise=False)
    assert ((rows["low"] < 0) & (rows["high"] > 0)).mean() >= 0.93
