import pytest

from bafis.core.suite import load_suite
from bafis_metrics.labour import read_reference
from tests.metrics.labour.files import Messages


@pytest.fixture
def messages():
    return Messages()


@pytest.fixture
def read(messages):
    return lambda path: read_reference(path, load_suite(), messages)
