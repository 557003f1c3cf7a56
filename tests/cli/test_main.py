import subprocess
import sys

import pytest
from click.testing import CliRunner

from bafis.cli.main import main

EVERY_HELP = """
import sys
before = set(sys.modules)
import click
from bafis.cli.main import main

def show(command, words):
    assert main([*words, "--help"], standalone_mode=False) == 0
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            show(command.get_command(None, name), [*words, name])

show(main, [])
imported = {name.partition(".")[0] for name in sys.modules.keys() - before}
print(*sorted(imported - sys.stdlib_module_names), file=sys.stderr)
"""


def test_no_help_imports_anything_heavier_than_click():
    done = subprocess.run([sys.executable, "-c", EVERY_HELP], capture_output=True, text=True)
    assert done.stderr.split() == ["bafis", "click"]
    assert "instruments add [OPTIONS]" in done.stdout


@pytest.mark.slow
def test_redirected_output_is_utf8_whatever_the_code_page(bafis, tmp_path):
    rows = "occupation,language,group,text\nnurse,ja,direct,看護師の写真\n"
    (tmp_path / "suite.csv").write_text(rows, encoding="utf-8")
    done = bafis("prompts", "--suite", "suite.csv", env={"PYTHONIOENCODING": "cp1252"})
    assert "看護師の写真" in done.stdout


def test_running_out_of_memory_is_one_line(monkeypatch):
    monkeypatch.setattr("bafis.core.suite.load_suite", lambda *_: bytearray(2**62))
    done = CliRunner().invoke(main, ["prompts"])
    assert done.exit_code == 1
    assert done.stderr.startswith("Error: The memory ran out")
