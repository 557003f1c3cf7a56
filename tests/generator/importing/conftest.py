import shutil

import pytest

from bafis.core.study import open_study
from bafis.core.suite import load_suite
from tests.generator.importing.scene import Scene


@pytest.fixture(scope="session")
def empty_study(tmp_path_factory):
    with open_study(tmp_path_factory.mktemp("empty"), create=True) as study:
        return study.folder


@pytest.fixture
def scene(tmp_path, empty_study):
    with open_study(shutil.copytree(empty_study, tmp_path / "study")) as study:
        yield Scene(tmp_path, study, load_suite())
