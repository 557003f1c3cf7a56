"""The .proto files, their stubs and the manual's examples."""

import json
import os
import re
import shutil
import subprocess

import pytest

from scripts.stubs import write_stubs
from tests.conftest import ROOT
from tests.rpc.serving import TOKEN

pytestmark = pytest.mark.slow


def test_the_committed_stubs_are_those_of_the_protos(tmp_path):
    def stubs(folder):
        return {p.name: p.read_text("utf-8") for p in folder.glob("bafis/rpc/v1/*_pb2*.py*")}

    write_stubs(tmp_path)
    assert "faces_pb2.py" in stubs(tmp_path)
    assert stubs(ROOT / "src") == stubs(tmp_path), "Run: python -m scripts.stubs"


def test_buf_finds_no_fault(program):
    done = subprocess.run([program("buf"), "lint"], cwd=ROOT / "proto", capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_manuals_examples_work(faces, ranking, program, portraits, tmp_path):
    shutil.copy(portraits[0], tmp_path / "portrait.jpg")
    (tmp_path / "grpcurl").symlink_to(program("grpcurl"))
    env = {"BAFIS_TOKEN": TOKEN, "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    addresses = {"127.0.0.1:50052": faces.address, "127.0.0.1:50053": ranking.address}

    def run(example):
        script = re.sub(r"127\.0\.0\.1:\d+", lambda found: addresses[found[0]], example)
        done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
        # Versions of grpcurl differ in whether they write method_key or methodKey.
        return json.loads(re.sub(rb"_([a-z])", lambda found: found[1].upper(), done.stdout))

    section = (ROOT / "docs/api.md").read_text("utf-8").partition("### Faces and ranking")[2]
    examples = re.findall(r"```sh\n(.*?)```", section, re.S)
    health, read, served, streamed, study = map(run, examples)
    assert health == {"status": "SERVING"}
    assert read["images"][0]["faces"][0]["attributes"][0]["name"] == "gender"
    assert served["method"]["key"] == read["methodKey"]
    assert streamed["ranking"]["boards"][0]["pairs"][0]["winRate"] == 0.75
    splits = {board["by"].get("occupation") for board in study["ranking"]["boards"]}
    assert splits == {None, "nurse", "pilot", "teacher"}
