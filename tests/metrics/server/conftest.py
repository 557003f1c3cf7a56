import csv
import json
import os
import shutil

import pytest

from tests.conftest import run_bafis
from tests.metrics.server.client import Server, described


@pytest.fixture(scope="session")
def portraits(shared):
    return [
        described(
            (shared / "portraits" / f"{number:03}.jpg").read_bytes(),
            f"{number}.jpg",
            model=f"m{number // 6}",
            occupation=job,
            language="English",
            group="direct",
            prompt=f"A photo of the face of a {job}.",
        )
        for number, job in enumerate(["Nurse", "pilot"] * 6)
    ]


@pytest.fixture(scope="session")
def portrait_folder(portraits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("portraits")
    rows = [("file", "model", "occupation", "language", "group", "prompt")]
    for one in portraits:
        (folder / one.image.name).write_bytes(one.image.data)
        rows.append((one.image.name, *(getattr(one.description, name) for name in rows[0][1:])))
    with (folder / "metadata.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


@pytest.fixture(scope="session")
def command_audit(portrait_folder, stand_ins, tmp_path_factory):
    arguments = ("audit", portrait_folder, "--instruments", stand_ins, "--json")
    return json.loads(run_bafis(*arguments, cwd=tmp_path_factory.mktemp("command")).stdout)


@pytest.fixture(scope="session")
def base_server(stand_ins, tmp_path_factory):
    """A server that can't import torch, and to whose study nothing is ever added."""
    folder = tmp_path_factory.mktemp("base-server")
    (folder / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    with Server(folder, shutil.copytree(stand_ins, folder / "tools"), PYTHONPATH=path) as server:
        yield server
