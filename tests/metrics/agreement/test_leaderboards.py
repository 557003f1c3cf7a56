import pytest

from bafis.core.errors import InputError
from bafis.core.tables import Naming
from bafis_metrics.agreement import read_leaderboards
from tests.metrics.labour.files import Messages

TWO = {"north": {"a": 1161, "b": 1079.5}, "south": {"a": 1108}}


def read(tmp_path, text, name="board.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return {board.name: board.ratings for board in read_leaderboards(tmp_path / name)}


@pytest.mark.parametrize(
    "text",
    [
        "model,north,south\na,1161,1108\nb,1079.5,\n",
        "model,north,south\na,1.161E+03,1108\nb,1.0795E+03,\n",
        "Rank;Model;Maker;North;South\n1;a;Lab 1;1161;1108\n2;b;Lab 2;1079,5;-\n",
        "leaderboard,model,rating\nnorth,a,1161\nnorth,b,1079.5\nsouth,a,1108\n",
    ],
)
def test_wide_and_long_tables_give_the_same(tmp_path, text):
    assert read(tmp_path, text) == TWO


def test_one_plain_rating_column_takes_the_files_name(tmp_path):
    assert read(tmp_path, "model,Elo,Elo CI,steps\na,9,2,50\n") == {"board": {"a": 9}}
    assert read(tmp_path, '{"a": {"rating": 9}}', "other.json") == {"other": {"a": 9}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("maker,rating\na,1\n", "no column 'model'"),
        ("model,rank\na,1\n", "no column 'rating'"),
        ("model,rating\na,\n", "has no ratings"),
        ("model,north\na,1\nb,1O2\n", "line 3"),
        ("model,north,south\na,1 ± 2,3\n", "line 2"),
        ("model,rating\na,1\na,2\n", "line 3: 'a' has a second rating"),
        ("model,rating\na,1\n,2\n", "line 3: 'model' is empty"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_named_columns_and_values_with_an_odd_cell(tmp_path):
    path, messages = tmp_path / "board.csv", Messages()
    path.write_text("system,points,score\nOak XL,1200,1\nelm,tbd,2\nash,900,3\n", encoding="utf-8")
    naming = Naming({"model": "System", "rating": "points"}, {"oak xl": "oak", "900": "male"})
    [board] = read_leaderboards(path, messages, naming)
    assert board.ratings == {"oak": 1200, "ash": 900}
    assert "'tbd' (line 3)" in messages.warnings[0]
    assert "unused columns: 'score'" in messages.notes[0]
