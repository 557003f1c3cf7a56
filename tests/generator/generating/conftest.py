import pytest

from bafis.core.study import open_study


@pytest.fixture
def study(tmp_path):
    with open_study(tmp_path / "study", create=True) as opened:
        yield opened


@pytest.fixture
def any_study(tmp_path, database_url):
    with open_study(tmp_path / "study", create=True, database_url=database_url) as opened:
        yield opened
