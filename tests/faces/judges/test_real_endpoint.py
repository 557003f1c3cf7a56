"""`transformers serve` with the real SmolVLM-256M, as a server that we did not write."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from huggingface_hub import snapshot_download
from PIL import Image

from bafis.core.attributes import Attribute
from bafis.core.progress import Progress
from bafis.core.questions.question import question_for
from bafis_faces.judges.endpoint import EndpointJudge
from bafis_faces.judges.judge import Picture
from tests.conftest import missing

pytestmark = pytest.mark.slow

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


@pytest.fixture
def model(tmp_path):
    """Without image splitting, which would make a request seventeen times as long."""
    try:
        source = Path(
            snapshot_download(
                MODEL, allow_patterns=["*.json", "*.safetensors"], ignore_patterns=["onnx/*"]
            )
        )
    except OSError as error:
        missing(f"{MODEL} can't be downloaded: {error}")
    (folder := tmp_path / "model").mkdir()
    for file in source.iterdir():
        if file.name == "preprocessor_config.json":
            changed = {"do_image_splitting": False, "size": {"longest_edge": 512}}
            (folder / file.name).write_text(json.dumps(json.loads(file.read_text()) | changed))
        else:
            (folder / file.name).symlink_to(file)
    return str(folder)


@pytest.fixture
def server(model, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    origin, log = f"http://127.0.0.1:{port}", tmp_path / "server.log"
    monkeypatch.setenv("OPENAI_BASE_URL", f"{origin}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    env = os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=env, stdout=output, stderr=output) as process,
    ):
        try:
            deadline = time.monotonic() + 240
            while True:
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                try:
                    httpx.get(f"{origin}/health")
                    break
                except httpx.TransportError:
                    time.sleep(0.2)
            yield
        finally:
            process.kill()


def test_a_real_model_sees_the_pictures(model, server):
    colour = Attribute("colour", "image", ("red", "blue"), question="What colour is this picture?")
    questions = [question_for(colour, None)]
    pictures = [
        Picture(name, "", questions, lambda name=name: Image.new("RGB", (64, 64), name))
        for name in colour.classes
    ]
    given = EndpointJudge(model, Progress()).answer(pictures)
    found = {picture.image: answer.label or answer.reply for picture, [(_, answer)] in given}
    assert found["blue"] == "blue" != found["red"]  # so small a model often replies with no class
