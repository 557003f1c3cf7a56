import pytest

from bafis.core.study import open_study
from tests.core.instruments.encoders.places import local_hub


@pytest.fixture
def study(tmp_path):
    with open_study(tmp_path / "study", create=True) as opened:
        yield opened


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    folder.mkdir()
    monkeypatch.setenv("BAFIS_CACHE", str(folder))
    return folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with local_hub(monkeypatch, tmp_path / "hub") as server:
        yield server
