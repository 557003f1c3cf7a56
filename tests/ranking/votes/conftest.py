import pytest

from bafis.core.errors import InputError
from bafis_ranking.votes import read_votes


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="votes.csv", **options):
        path = tmp_path / name
        path.write_text(text, encoding="utf-8")
        return read_votes(path, **options)

    return read_text


@pytest.fixture
def refusal(read):
    def message(text, **options):
        with pytest.raises(InputError) as raised:
            read(text, **options)
        return str(raised.value)

    return message
