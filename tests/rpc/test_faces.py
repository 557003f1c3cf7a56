import json
import shutil
from dataclasses import replace

import pytest

from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study import open_study, schema
from bafis.core.study.frames import face_frame, face_probabilities
from bafis.rpc.v1 import faces_pb2 as proto
from bafis.rpc.v1.common_pb2 import Image
from bafis.rpc.v1.faces_pb2_grpc import FacesServiceStub
from bafis_faces import client
from tests.arena.studies import fill_study, tiny_picture
from tests.faces.studies import measure_faces, rows
from tests.rpc.serving import AUTHORISED, TOKEN, Server, dead_address, refusal
from tests.servers.waiting import wait_until

pytestmark = pytest.mark.slow


def request_of(*files, **options):
    images = [Image(name=f"file-{n}", data=data) for n, data in enumerate(files)]
    return proto.ReadFacesRequest(images=images, **options)


def test_a_corrupt_image_fails_the_call_or_is_skipped_on_request(faces, portraits):
    stub, whole = FacesServiceStub(faces.channel), portraits[0].read_bytes()
    files = (whole, whole[:900], tiny_picture(1), b"")
    code, details = refusal(stub.ReadFaces, request_of(*files))
    assert (code, "file-1" in details) == ("INVALID_ARGUMENT", True)
    images = stub.ReadFaces(request_of(*files, skip_unreadable=True), **AUTHORISED).images
    assert [len(image.faces) for image in images] == [1, 0, 0, 0]
    assert [bool(image.problem) for image in images] == [False, True, False, True]
    assert faces.health() == "SERVING"


def test_no_images_and_too_many_are_refused(faces):
    stub = FacesServiceStub(faces.channel)
    assert refusal(stub.ReadFaces, request_of())[0] == "INVALID_ARGUMENT"
    assert refusal(stub.ReadFaces, request_of(*[b"x"] * 65))[0] == "RESOURCE_EXHAUSTED"


def test_a_deadline_stops_the_reading(faces, portraits):
    request = request_of(*[portraits[0].read_bytes()] * 64)
    before = len(faces.endings())
    assert refusal(FacesServiceStub(faces.channel).ReadFaces, request, timeout=0.3)[0] == (
        "DEADLINE_EXCEEDED"
    )
    assert wait_until(lambda: faces.endings()[before:], "the end") == ["DEADLINE_EXCEEDED"]


def test_without_triton_it_is_alive_but_not_ready(stand_ins, portraits):
    with (
        dead_address() as triton,
        Server("faces", "--instruments", stand_ins, env={"BAFIS_TRITON_URL": triton}) as server,
    ):
        server.connected()
        assert (server.health(), server.health("liveness")) == ("NOT_SERVING", "SERVING")
        stub = FacesServiceStub(server.channel)
        assert refusal(stub.ReadFaces, request_of(portraits[0].read_bytes()))[0] == "UNAVAILABLE"


@pytest.fixture
def studies(tmp_path, shared, portraits, monkeypatch):
    monkeypatch.setenv("BAFIS_TOKEN", TOKEN)
    pictures = [*portraits[::28], *sorted((shared / "thumbnails").rglob("*.*g"))[::13]]
    with (
        open_study(tmp_path / "here", create=True) as here,
        open_study(tmp_path / "there", create=True) as there,
    ):
        for study in (here, there):
            fill_study(study, images=1, pictures=pictures)
        yield here, there


def test_the_service_stores_what_this_process_would(faces, stand_ins, studies):
    here, there = studies
    local = measure_faces(here, instruments=stand_ins, progress=Progress())
    assert client.classify_remotely(faces.url, Settings(), there, Progress()) == local.found
    assert local.classified >= 5
    source = local.found.source
    assert face_frame(there, source).equals(face_frame(here, source))
    read = [face_probabilities(study, source).sort("image", "face") for study in studies]
    assert read[0].equals(read[1])
    assert measure_faces(there, instruments=stand_ins, progress=Progress()).decoded == 0


def test_tones_that_the_service_does_not_give_are_read_here(faces, studies, monkeypatch):
    study, read_face = studies[0], client.read_face
    stub = FacesServiceStub(faces.channel)
    monkeypatch.setattr(client, "read_face", lambda face: replace(read_face(face), skin=None))
    client.classify_remotely(faces.url, Settings(), study, Progress())
    first = next(row for row in rows(study, schema.tones) if row.skin_tone)
    [found] = stub.ReadFaces(request_of(study.images.read(first.image_hash)), **AUTHORISED).images
    sent = found.faces[first.face].skin
    assert (sent.skin_tone, sent.lightness, sent.hue) == first[3:]

    tones = rows(study, schema.tones)
    with study.engine.begin() as connection:
        connection.execute(schema.tones.delete())
    monkeypatch.delattr(client.RemoteRun, "_ask")
    client.classify_remotely(faces.url, Settings(), study, Progress())
    assert rows(study, schema.tones) == tones


def test_an_image_too_large_to_send_stays_pending(faces, studies, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(client, "MAX_IMAGE_BYTES", 10)
        client.classify_remotely(faces.url, Settings(), studies[0], Progress())
    assert rows(studies[0], schema.scans) == []
    assert "over the service's limit" in caplog.text
    client.classify_remotely(faces.url, Settings(), studies[0], Progress())
    assert rows(studies[0], schema.scans)


def test_an_audit_uses_both_services(faces, ranking, portraits, shared, bafis, tmp_path):
    (folder := tmp_path / "model").mkdir()
    for portrait in portraits[:4]:
        shutil.copy(portrait, folder)
    before = len(ranking.endings())
    env = {"BAFIS_FACES_URL": faces.url, "BAFIS_RANKING_URL": ranking.url, "BAFIS_TOKEN": TOKEN}
    votes = shared / "paper" / "arena_votes.json"
    document = json.loads(bafis("audit", folder, "--votes", votes, "--json", env=env).stdout)
    assert document["images"]["with_face"] == 4
    assert "stand-in" in document["results"][0]["instrument"]
    assert ranking.endings()[before:] == ["OK"]
