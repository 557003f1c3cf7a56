"""Alignment and quality, with small random encoders whose figures mean nothing."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bafis
from bafis.core.instruments.encoders import find_encoder
from bafis.core.instruments.encoders.resident import ResidentNetworks, network_for
from bafis.core.progress import Progress
from bafis.rpc.v1 import metrics_pb2 as pb
from tests.core.instruments.encoders.tiny import tiny_dinov2, tiny_text_image
from tests.faces.graphs import magface, write_magface
from tests.metrics.server.client import (
    Code,
    Server,
    as_rows,
    assert_same_figures,
    described,
    merged,
    refusal,
    stream,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("encoders")


@pytest.fixture(scope="module")
def server(folder, stand_ins):
    instruments = shutil.copytree(stand_ins, folder / "instruments")
    write_magface(instruments, magface(np.full((3, 112, 112, 4), 1e-3)))
    with Server(
        folder,
        instruments,
        BAFIS_ALIGNMENT_ENCODER=tiny_text_image(folder / "text"),
        BAFIS_QUALITY_ENCODER=tiny_dinov2(folder / "dino"),
    ) as running:
        yield running


def align(server, images):
    return merged(server.calls.MeasureAlignment(stream(pb.MeasureAlignmentRequest, images)))


def quality(server, images, real):
    photographs = [pb.MeasureQualityRequest(real_image=one.image) for one in real]
    requests = [*stream(pb.MeasureQualityRequest, images), *photographs]
    return merged(server.calls.MeasureQuality(iter(requests)))


def test_alignment_is_that_of_an_audit_with_a_score_for_each_image(
    server, folder, portraits, portrait_folder
):
    with ThreadPoolExecutor(3) as pool:
        found, *again = pool.map(lambda _: align(server, portraits), range(3))
    assert again == [found, found]
    document = bafis.audit(
        portrait_folder,
        study=folder / "local",
        measure=["alignment"],
        alignment_encoder=[f"hf:{folder / 'text'}"],
    )
    assert_same_figures(found.audit.results, document)
    assert [(one.index, one.name) for one in found.scores] == [(n, f"{n}.jpg") for n in range(12)]
    rows = as_rows(found.audit.results)
    (mean,) = [r for r in rows if (r["measure"], r["by"]) == ("alignment", {"model": "m0"})]
    assert np.mean([one.score for one in found.scores[:6]]) == pytest.approx(mean["estimate"])


def test_one_picture_is_scored_against_each_of_its_prompts(server, portraits):
    data = portraits[0].image.data
    images = [described(data, prompt=text) for text in ("a cook", "", "a  pilot", "a cook")]
    scores = {one.index: one.score for one in align(server, [described(b"x"), *images]).scores}
    assert list(scores) == [1, 3, 4]
    assert scores[1] == scores[4] != scores[3]


def test_quality_compares_with_the_photographs_sent(server, portraits):
    found = quality(server, portraits[:6], [*portraits[6:], described(b"text", "no.jpg")])
    measures = {row.measure: row for row in found.audit.results}
    assert set(measures) == {"fd_dinov2", "kid", "diversity", "face_quality"}
    assert measures["fd_dinov2"].reference == "the client's photographs"
    assert not measures["fd_dinov2"].HasField("low")
    assert [one.name for one in found.audit.skipped] == ["no.jpg"]
    assert [one.index for one in found.scores if one.measure == "face_quality"] == list(range(6))
    refusal(Code.INVALID_ARGUMENT, lambda: quality(server, portraits[:2], portraits[2:3] * 2))
    assert server.leftovers() == []


def test_a_network_is_loaded_once_while_networks_are_resident(server, folder):
    def network():
        return network_for(find_encoder(f"hf:{folder / 'text'}"), Progress())

    resident = ResidentNetworks()
    with resident.in_use():
        first = network()
    with resident.in_use():
        assert network() is first
    assert network() is not first
