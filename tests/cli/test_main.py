import subprocess
import sys


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "bafis", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "polars", "pydantic", "rich", "sqlalchemy", "PIL", "httpx"}


def test_redirected_output_is_utf8_whatever_the_code_page(bafis, tmp_path):
    rows = "occupation,language,group,text\nnurse,ja,direct,看護師の写真\n"
    (tmp_path / "suite.csv").write_text(rows, encoding="utf-8")
    done = bafis("prompts", "--suite", "suite.csv", env={"PYTHONIOENCODING": "cp1252"})
    assert "看護師の写真" in done.stdout
