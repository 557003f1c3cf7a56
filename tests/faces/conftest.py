import pytest

from bafis.core.study import open_study
from tests.faces import graphs
from tests.faces.studies import Listener, measure_faces


@pytest.fixture
def study(tmp_path):
    with open_study(tmp_path / "study", create=True) as opened:
        yield opened


@pytest.fixture
def instruments(tmp_path):
    folder = tmp_path / "instruments"
    graphs.write_card(folder, "yolov8n-face", graphs.yolo_maps())
    graphs.write_card(folder, "fairface", graphs.fairface())
    return folder


@pytest.fixture
def listener():
    return Listener()


@pytest.fixture
def measure(study, instruments, listener):
    def run(**options):
        return measure_faces(study, **{"instruments": instruments, "progress": listener} | options)

    return run
