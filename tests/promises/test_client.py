"""A program written against a release keeps working."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.promises.frozen import unpack

pytestmark = pytest.mark.slow


def test_the_client_runs_unchanged(tmp_path):
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("client.py")],
        cwd=unpack("0004", tmp_path),
        capture_output=True,
        encoding="utf-8",
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    assert "Every call kept its promise." in done.stdout
