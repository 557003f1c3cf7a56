from importlib.util import find_spec

import pytest

from tests.conftest import missing


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # in the processes that a test starts


@pytest.fixture(scope="session")
def torch():
    if find_spec("torch") is None:
        missing("The torch extra is not installed.")
    import torch

    return torch
