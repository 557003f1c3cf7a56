"""Windows' habits, imitated: none of this has run on Windows itself."""

import errno
import mimetypes
import signal
from pathlib import Path
from threading import Timer

import pytest
from click.testing import CliRunner
from starlette.testclient import TestClient

from bafis.cli.main import main
from bafis.core import files, shell
from bafis.core.operations.signals import StopSignals
from bafis.core.web.pages import static_files
from bafis_arena.pages import FOLDER


@pytest.mark.parametrize(
    ("platform", "word", "quoted"),
    [
        ("linux", ".[torch]", "'.[torch]'"),
        ("win32", ".[torch]", '".[torch]"'),
        ("win32", "onnx>=1.17", '"onnx>=1.17"'),
        ("win32", r"C:\studies\one", r"C:\studies\one"),
        ("win32", "C:\\R&D study\\", '"C:\\R&D study\\\\"'),
    ],
)
def test_a_command_is_quoted_for_the_shell_at_hand(monkeypatch, platform, word, quoted):
    monkeypatch.setattr(shell, "platform", platform)
    assert shell.command_line("run", word) == f"run {quoted}"


def hold_open(monkeypatch, attempts):
    replace, refusals = Path.replace, iter(range(attempts))

    def refusing(source, target):
        if next(refusals, None) is None:
            return replace(source, target)
        raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(files, "platform", "win32")
    monkeypatch.setattr(files, "PAUSES", (0, 0, 0))


def test_a_file_that_is_briefly_open_is_still_replaced(monkeypatch, tmp_path):
    hold_open(monkeypatch, attempts=3)
    files.write_whole(tmp_path / "figure.pdf", b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"new"]


def test_a_file_that_stays_open_is_named_in_one_line(monkeypatch, tmp_path):
    (tmp_path / "labels.csv").write_text("file,model,gender\n1.png,m,female\n", encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    hold_open(monkeypatch, attempts=1000)
    done = CliRunner().invoke(main, ["audit", "--labels", "labels.csv"])
    assert done.exit_code == 1
    assert "bafis-study" in done.stderr.splitlines()[-1]
    assert "Close it in other programs" in done.stderr.splitlines()[-1]
    assert not list(tmp_path.rglob("*.partial"))


def test_scripts_are_served_as_scripts_whatever_the_registry_says():
    mimetypes.add_type("text/plain", ".js")
    served = TestClient(static_files(FOLDER)).get("/battle.js")
    assert served.headers["content-type"].startswith("text/javascript")


def test_a_signal_ends_a_long_wait_and_a_second_one_is_counted(monkeypatch):
    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    signals = StopSignals()
    signals.wait(0.01)
    assert signals.count == 0
    Timer(0.01, handlers[signal.SIGINT], (signal.SIGINT, None)).start()
    signals.wait(60)
    assert signals.count == 1
    handlers[signal.SIGTERM](signal.SIGTERM, None)
    assert signals.count == 2
