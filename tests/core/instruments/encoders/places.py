"""A study, pictures and a local hub for the encoders' tests."""

import hashlib
import io
from contextlib import contextmanager

import huggingface_hub.constants
import numpy as np
from PIL import Image

from bafis.core.instruments.encoders import Embedder, find_encoder
from bafis.core.progress import Progress
from tests.file_server import Answer, Handler, serving


def noise(seed, size=(70, 50)):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (*size, 3), np.uint8))


def add_pictures(study, seeds):
    hashes = []
    for seed in seeds:
        noise(seed).save(file := io.BytesIO(), "PNG")
        hashes.append(study.images.put(file.getvalue()))
    return hashes


def embedder(study, name):
    return Embedder(study, find_encoder(name), Progress())


def _head(self):
    self.server.requests.append(self.path)
    absent = Answer(status=404, headers={"X-Error-Code": "EntryNotFound"})
    answer = self.server.answers.get(self.path, absent)
    self.send_response(answer.status)
    for name, value in {"Content-Length": str(len(answer.body)), **answer.headers}.items():
        self.send_header(name, value)
    self.end_headers()


@contextmanager
def local_hub(monkeypatch, cache):
    monkeypatch.setattr(Handler, "do_HEAD", _head, raising=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    with serving(monkeypatch) as server:
        yield server


def publish(server, repo, folder, commit):
    for file in folder.iterdir():
        data = file.read_bytes()
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha256(data).hexdigest()}
        for revision in ("main", commit):
            server.serve(f"{repo}/resolve/{revision}/{file.name}", data, headers=headers)
