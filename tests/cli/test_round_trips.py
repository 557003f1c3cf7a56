"""What one command writes, another reads back as it was."""

import json

import openpyxl
import pytest
from click.testing import CliRunner

from bafis.cli.main import main
from bafis.core.tables import read_table
from tests.cli.outputs import csv_rows, result

pytestmark = pytest.mark.slow

MODELS = ("=1+1", "-x")
LABELS = """file,model,occupation,language,group,prompt,face,gender
@a.png,=1+1,nurse,en,direct,+nurse,0,female
@b.png,=1+1,nurse,en,direct,+nurse,,
@a.png,-x,nurse,en,direct,+nurse,0,male
@a.png,-X,nurse,en,direct,+nurse,0,male
"""
VOTES = "one,other,pick\n=1+1,-x,L\n-x,=1+1,L\n=1+1,-x,L\n"
COLUMNS = ("model_a=one", "model_b=other", "winner=pick", "a_wins=L")
MAPPING = [word for column in COLUMNS for word in ("--column", column)]


@pytest.fixture
def bafis(tmp_path, monkeypatch):
    """In this process, which spares a start for each command."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done

    return run


def test_exported_faces_keep_their_text_and_the_no_face_rate(bafis, tmp_path):
    (tmp_path / "labels.csv").write_text(LABELS)
    (tmp_path / "votes.csv").write_text(VOTES)
    assert "'-X' and '-x' differ only" in bafis("audit", "--labels", "labels.csv").output
    assert [row["model"] for row in csv_rows(bafis("export", "faces"))] == ["'=1+1", "'-x", "'-X"]
    bafis("export", "faces", "--faceless", "--out", "faces.xlsx")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "faces.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if cell.value in MODELS} == {"s"}

    files = ("--labels", "faces.xlsx", "--votes", "votes.csv")
    again = json.loads(bafis("audit", *files, *MAPPING, "--study", "again", "--json").stdout)
    assert "unused" not in str(again["warnings"])
    assert result(again, "no_face", model="=1+1")["estimate"] == 0.5
    assert "votes.csv" in (tmp_path / "again" / "report.html").read_text("utf-8")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_ratings_keep_names_that_look_like_formulas(bafis, tmp_path, suffix):
    (tmp_path / "votes.csv").write_text(VOTES)
    bafis("rank", "votes.csv", *MAPPING, "--out", f"ratings.{suffix}")
    assert tuple(read_table(tmp_path / f"ratings.{suffix}").frame["model"]) == MODELS
