import polars as pl
import pytest

from bafis.core.errors import InputError
from bafis_ranking.ratings import rank_votes
from tests.ranking.ratings.frames import board, figures, tournament, votes


def described():
    return tournament(size=300).with_columns(
        language=pl.Series(["en", "de", None] * 100), occupation=pl.Series(["nurse", "pilot"] * 150)
    )


def test_boards_are_pooled_and_by_language():
    boards = rank_votes(described()).boards
    sizes = [(found.by["language"], found.battles) for found in boards]
    assert sizes == [("all", 300), ("de", 100), ("en", 100)]
    assert boards[1].ratings == board(described().filter(language="de")).ratings


def test_another_column_replaces_the_languages():
    boards = rank_votes(described(), by="occupation").boards
    assert [found.by.get("occupation") for found in boards] == [None, "nurse", "pilot"]
    assert {found.by["language"] for found in boards} == {"all"}


def test_a_model_that_joins_late_in_a_long_file_is_rated():
    frame = pl.concat([tournament(size=6000), votes(("late", "m0", "tie", 3))])
    assert figures(board(frame), "battles")["late"] == 3


def test_self_battles_are_added_to_what_was_left_out():
    frame = votes(("a", "b", "tie", 1), ("c", "c", "model_a", 2))
    ranking = rank_votes(frame, left_out={"no winner": 1})
    assert ranking.left_out == {"no winner": 1, "a model against itself": 2}
    assert [rating.model for rating in ranking.boards[0].ratings] == ["a", "b"]


def test_lookalike_names_get_a_warning():
    (warning,) = rank_votes(votes(("SD XL", "sdxl", "tie", 1))).warnings
    assert warning.startswith("'SD XL' and 'sdxl' differ only in case or spacing")


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (described(), {"by": "job"}, "'job' to split by. Choose from: .*language, occupation"),
        (described(), {"cluster": "job"}, "'job' to cluster by. Choose from"),
        (described(), {"bootstrap": 1}, "10 to 100,000 rounds"),
        (described(), {"seed": -1}, "negative"),
        (votes(), {}, "no vote to rank"),
        (votes(("a", "a", "tie", 2)), {}, "a model against itself: 2"),
        (votes(*[("a", str(n), "tie", 1) for n in range(1000)]), {}, "1,001 models; the limit"),
        (tournament().with_row_index(), {"by": "index"}, "2,001 boards; the limit"),
    ],
)
def test_bad_input_is_refused_with_its_cause(frame, options, message):
    with pytest.raises(InputError, match=message):
        rank_votes(frame, **options)
