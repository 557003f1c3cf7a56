import polars as pl
import pytest

from tests.figures.frozen import assert_as_frozen

pytestmark = pytest.mark.slow


def test_the_real_study_gives_its_frozen_figures(bafis, shared, stand_ins, tmp_path):
    """Measured with the stand-ins, and corrected by the labels of the study's authors."""
    truth = [word for file in sorted(shared.glob("study/*/*.csv")) for word in ("--truth", file)]
    bafis("audit", shared / "study", "--instruments", stand_ins, *truth)
    bafis("export", "results", "--out", "results.parquet")
    results = pl.read_parquet(tmp_path / "results.parquet")
    # Means of colours move in their last digits with the processor.
    assert_as_frozen(results, "study", tolerance=1e-3)
