"""The Python client, and the grpcurl commands as the manual has them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import google.protobuf
import grpc
import pytest
import typing_extensions

from scripts.stubs import write_stubs
from tests.cli.outputs import result
from tests.conftest import ROOT
from tests.metrics.server.client import Server

pytestmark = pytest.mark.slow


def test_the_python_client_needs_only_grpcio_and_the_stubs(
    base_server, portrait_folder, command_audit, tmp_path
):
    write_stubs(tmp_path)
    (tmp_path / "typing_extensions.py").symlink_to(typing_extensions.__file__)
    (tmp_path / "grpc").symlink_to(Path(grpc.__file__).parent)
    (tmp_path / "google").symlink_to(Path(google.protobuf.__file__).parents[1])
    files = [portrait_folder / name for name in (*(f"{n}.jpg" for n in range(6)), "metadata.csv")]
    client = [sys.executable, "-S", ROOT / "examples" / "audit_client.py", base_server.address]
    done = subprocess.run(
        [*client, "mine", "nurse", *files],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    share = result(command_audit, "share", "gender", "female", model="m0")["estimate"]
    assert done.stdout.startswith(f"mine: {share:.0%} women"), done.stderr
    assert "Skipped metadata.csv: not an image" in done.stdout


def test_the_manuals_grpcurl_commands_work(program, stand_ins, portraits, tmp_path):
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    manual = manual.partition("### Faces and ranking")[0]
    (tmp_path / "portrait.jpg").write_bytes(portraits[0].image.data)
    path = os.pathsep.join([str(Path(program("grpcurl")).parent), os.environ["PATH"]])
    with Server(tmp_path, stand_ins) as server:
        listed, labels, audited, watched, queried, checked = (
            subprocess.check_output(
                ["bash", "-euo", "pipefail", "-c", commands],
                cwd=tmp_path,
                env={**os.environ, "PATH": path, "ADDRESS": server.address},
                text=True,
                timeout=180,
            )
            for commands in re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)
        )
    assert "MetricsService.QueryResults" in listed
    assert '"images_read": 2' in labels
    assert '"images_with_face": 1' in audited
    assert "JOB_STATE_DONE" in watched
    assert '"total_size": 1' in queried
    assert "VERDICT_UNDECIDED" in checked
