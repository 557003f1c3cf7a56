"""A reader that stays loaded, and meets others on the same images."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier
from unittest.mock import Mock

import pytest

from bafis.core.images import ImageError
from bafis.core.study import open_study, schema
from bafis_faces import pipeline
from bafis_faces.reader import FaceReader
from bafis_faces.runtime import onnx_session
from tests.faces import graphs
from tests.faces.graphs import marked
from tests.faces.studies import add_images, pending, png, rows

ONE, TWO, NONE = png(marked((32, 9, 9))), png(marked((32, 4, 4), (16, 30, 30))), png(marked())


@pytest.fixture
def reader(instruments, listener):
    return FaceReader(instruments, listener)


def test_it_measures_only_the_given_images_and_loads_once(study, reader, monkeypatch):
    monkeypatch.setattr(onnx_session, "_load", load := Mock(wraps=onnx_session._load))
    one, two, none = add_images(study, {"one": ONE, "two": TWO, "none": NONE}).values()
    unknown = [f"{n:064x}" for n in range(1200)]
    assert pending(reader, study, [*unknown, two, two]) == [two]
    assert (pending(reader, study, []), load.call_count) == ([], 0)

    assert reader.measure(study, [two]).faces_read == 2

    assert pending(reader, study) == sorted([one, none])
    assert reader.measure(study, [one, two]).decoded == 1
    assert (pending(reader, study), load.call_count) == ([none], 2)


def test_a_loose_image_is_read_as_one_in_a_study(study, reader):
    add_images(study, {"two": TWO})
    reader.measure(study)
    found = reader.read(TWO)
    stored = [(face.left, face.top, face.right, face.bottom) for face in rows(study, schema.faces)]
    boxes = [(face.left, face.top, face.right, face.bottom) for face in found]
    assert boxes == stored and len(found) == 2
    readings = rows(study, schema.readings)
    assert [face.probabilities for face in found] == [row.probabilities for row in readings]
    assert reader.read(NONE) == []
    with pytest.raises(ImageError):
        reader.read(b"no image")


def test_the_faces_of_whoever_came_first_are_kept_and_read(
    study, instruments, reader, listener, monkeypatch
):
    add_images(study, {"two": TWO})
    graphs.write_card(instruments, "fairface", graphs.fairface(batch=1), sha256="0" * 64)
    rival = FaceReader(instruments, listener).store(study)
    graphs.write_card(instruments, "fairface", graphs.fairface())
    measure = pipeline.Pipeline.measure

    def overtaken(self, images):
        [own] = results = measure(self, images)
        rival.save([replace(own, faces=own.faces[1:], readings=own.readings[1:])])
        return results

    monkeypatch.setattr(pipeline.Pipeline, "measure", overtaken)

    done = reader.measure(study)

    assert (done.decoded, done.faces_read, pending(reader, study)) == (1, 1, [])
    assert [len(rows(study, t)) for t in (schema.scans, schema.faces, schema.readings)] == [1, 1, 2]


@pytest.mark.slow
def test_two_readers_at_once_store_and_count_each_image_once(
    postgres, tmp_path, instruments, listener
):
    url, together = postgres.new_database(), Barrier(2, timeout=60)

    def measure(images):
        reader = FaceReader(instruments, listener)
        reader.check()
        with open_study(tmp_path / "study", database_url=url) as own:
            together.wait()
            return reader.measure(own, images).decoded

    with open_study(tmp_path / "study", create=True, database_url=url) as study:
        files = {str(n): png(marked((16, 4 + n, 9))) for n in range(8)}
        hashes = list(add_images(study, files).values())
        with ThreadPoolExecutor(2) as pool:
            assert sum(pool.map(measure, [hashes, hashes[::-1]])) == 8
        assert len(rows(study, schema.faces)) == len(rows(study, schema.readings)) == 8
