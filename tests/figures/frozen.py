"""The figures of the demo and of a real study, frozen so that no change moves them unnoticed.

After a change that is meant to move them, run the tests with REFREEZE=1 and commit the files.
"""

import os
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

FIGURES = ("estimate", "low", "high", "n", "target")


def assert_as_frozen(results, name, tolerance=1e-7):
    file = Path(__file__).with_name(f"{name}.parquet")
    keys = [column for column in results.columns if column not in FIGURES]
    if os.environ.get("REFREEZE"):
        results.sort(keys).write_parquet(file, compression_level=19)
    assert_frame_equal(results.sort(keys), pl.read_parquet(file), abs_tol=tolerance)
