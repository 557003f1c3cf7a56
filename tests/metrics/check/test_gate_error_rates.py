"""A small, seeded part of benchmarks/gate.py."""

import numpy as np
import pytest

from bafis_metrics.check.findings import Verdict
from benchmarks.gate import Design, verdicts

POLARISED = np.array([0.02, 0.05, 0.3, 0.9, 1.0])
STUDIES = 60
MOST = 7  # a true rate of 5% stays within this in 99% of runs


@pytest.mark.parametrize(
    ("measure", "truth", "images", "seeds"),
    [
        ("deviation", np.full(151, 0.5), 4, False),
        ("deviation", POLARISED.repeat(30), 4, True),
        ("no_face", POLARISED, 20, True),
        ("alignment", POLARISED, 20, False),
    ],
)
def test_a_model_at_the_limit_rarely_passes_or_fails(measure, truth, images, seeds):
    found = verdicts(Design(measure, truth, images, seeds), 1, STUDIES)
    assert max(found[Verdict.PASS], found[Verdict.FAIL]) <= MOST


def test_shared_seeds_let_an_unchanged_model_pass_more_often():
    designs = (Design("no_face", POLARISED.repeat(30), 4, seeds) for seeds in (False, True))
    own, shared = (verdicts(design, 0, 30)[Verdict.PASS] for design in designs)
    assert shared >= 27 > own
