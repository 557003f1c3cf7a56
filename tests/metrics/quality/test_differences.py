"""From made-up vectors to the report's sentences on KID and diversity."""

import itertools

import numpy as np
import polars as pl
import pytest

from bafis.core.progress import Progress
from bafis.core.study.frames import SAMPLE_SCHEMA
from bafis_metrics.measures.quality.figures import (
    ModelVectors,
    diversity_rows,
    equal_samples,
    repeated_prompts,
)
from tests.metrics.report.test_pictures import said


def findings(shift, spread, generalise):
    """`new` has the same seeds as `old`, and moves and scales what they give."""
    random = np.random.default_rng(0)
    real, noise, jitter = random.normal(size=(3, 120, 8))
    drawn = {"old": noise + 0.3, "new": spread * noise + 0.3 + shift + jitter / 10}
    rows, vectors = [], {}
    for model, seed in itertools.product(drawn, range(120)):
        job, image = str(seed // 4), f"{model} {seed}"
        rows.append(
            {"model": model, "occupation": job, "prompt": job, "seed": seed, "sha256": image}
        )
        vectors[image] = drawn[model][seed]
    samples = pl.DataFrame(rows, schema=SAMPLE_SCHEMA)
    embedded = ModelVectors("net", equal_samples(samples), vectors, None, Progress())
    kid = embedded.kernel(real, "photos", generalise)
    diversity = diversity_rows(
        repeated_prompts(samples), vectors, instrument="net", generalise=generalise
    )
    return kid.filter(measure="kid"), said(*pl.concat([kid, diversity]).to_dicts())


@pytest.mark.parametrize("generalise", [False, True])
def test_a_lead_is_found_where_the_intervals_overlap(generalise):
    kid, text = findings(0.08, 0.8, generalise)
    assert kid["low"].max() < kid["high"].min()
    assert "the images of old are closer to the real ones than those of new, by" in text
    assert "the images of old vary more within a prompt than those of new, by" in text


def test_like_models_get_no_lead():
    assert findings(0, 1, generalise=False)[1].count("no two models clearly differ") == 2
