import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bafis.core.errors import InputError
from bafis.core.tables import write_table
from bafis.core.vote_table import OUTCOMES
from bafis_ranking.votes import read_votes

HEADER = "model_a,model_b,winner\n"


def outcomes(votes):
    return votes.frame["outcome"].to_list()


def test_an_unknown_winner_is_named_with_its_row(refusal):
    message = refusal(HEADER + "x,y,model_a\n\nx,y,z\n")
    assert "'z' (line 4)" in message and "--value z=tie" in message


def test_a_few_odd_cells_are_left_out_and_listed_at_once(read):
    clean = HEADER + "x,y,a\ny,z,b\nz,x,tie\n" * 12
    votes = read(clean + "x,y,unsure\nx,,a\ny,z,??\nz,x,unsure\n")
    assert votes.frame.equals(read(clean).frame)
    assert votes.left_out == {"a model's name is missing": 1, "unknown winner": 3}
    assert "line 39: a model's name is missing" in votes.warnings[0]
    assert "'unsure' (line 38 and 1 more), '??' (line 40)" in votes.warnings[1]


def test_odd_cells_that_may_be_all_wins_of_one_side_are_refused(refusal):
    assert "'B!' (line 32)" in refusal(HEADER + "x,y,a\n" * 30 + "x,y,B!\n")


def test_values_give_winners_and_models_their_meaning(read):
    text = HEADER + "X v1,y,Much better\nx,y,worse\nx,y,X V1\nx,y,meh\n"
    values = {"much better": "a", "Worse": "model_b", "x v1": "x", "meh": "", "best": "a"}
    votes = read(text, values=values)
    assert votes.frame.select("model_a", "outcome").rows() == [("x", 0), ("x", 1), ("x", 0)]
    assert votes.left_out == {"no winner": 1}
    assert votes.warnings == ["--value changed no winner or name for 'best'."]


def test_what_an_audit_says_of_other_tables_leaves_the_votes_alone(read, refusal):
    text = "model_a,model_b,bias_vote,count,lang\nx,y,1,1,de\nx,y,0,2,en\n"
    columns = {"gender": "seen", "language": "tongue"}
    votes = read(text, columns=columns, values={"1": "female", "0": "male"}, other_tables=True)
    assert votes.frame.equals(read(text).frame)
    assert "no column 'tongue'" in refusal(text, columns={"language": "tongue"})
    assert "no column 'who'" in refusal(text, columns={"voter": "who"}, other_tables=True)


def test_rows_keep_their_numbers_after_others_are_left_out(refusal):
    assert "line 3" in refusal("model_a,model_b,winner,anony\nx,y,?,false\nx,y,?,true\n")


@pytest.mark.parametrize("empty", ["", "NA", "#N/A", "<NA>", "nan", "skip"])
def test_an_empty_winner_is_counted(read, empty):
    votes = read(HEADER + f"x,y,b\nx,y,{empty}\n")
    assert (outcomes(votes), votes.left_out) == ([1], {"no winner": 1})


def test_numbers_need_their_meaning(read, refusal):
    text = HEADER + "x,y,0\nx,y,1.0\nx,y,2\n"
    assert "--column a_wins=VALUE" in refusal(text)
    assert outcomes(read(text, columns={"a_wins": "1", "b_wins": "2", "tie": "0"})) == [2, 0, 1]
    assert "'0'" in refusal(text, columns={"a_wins": "1", "b_wins": "2"})
    assert "two outcomes" in refusal(text, columns={"a_wins": "1", "b_wins": "1.0"})


def test_a_sign_tells_codes_apart(read):
    columns = {"a_wins": "-1", "b_wins": "1"}
    assert outcomes(read(HEADER + "x,y,-1\nx,y,+1\n", columns=columns)) == [0, 1]


def test_own_codes_replace_all_of_the_papers(read, refusal):
    text = "model_a,model_b,bias_vote\nx,y,1\nx,y,2\nx,y,3\n"
    assert outcomes(read(text)) == [1, 2, 3]
    assert "'3'" in refusal(text, columns={"a_wins": "1", "b_wins": "2"})


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("b,a,a\nc,a,c\n", [1, 0]),
        ("b,a,a\nc,a,b\n", [0, 1]),
        ("x,left,left\nx,left,x\nx,left,tie\n", [1, 0, 2]),
        ("tie,x,tie\ntie,x,model_a\n", [2, 0]),
        ("3,1,1\n2,3,2\n", [1, 0]),
    ],
)
def test_other_rows_tell_names_from_words(read, body, expected):
    assert outcomes(read(HEADER + body)) == expected


@pytest.mark.parametrize("body", ["b,a,a\na,b,b\n", "2,1,1\n1,2,2\n"])
def test_names_that_could_be_sides_are_refused_until_told(read, refusal, body):
    assert "could be a side or the model" in refusal(HEADER + body)
    assert outcomes(read("model_a,model_b,winner_name\n" + body)) == [1, 1]
    sides = {"a_wins": body[4], "b_wins": body[-2]}
    assert outcomes(read(HEADER + body, columns=sides)) == [0, 1]


def test_a_model_called_tie(read, refusal):
    text = HEADER + "tie,x,tie\ntie,x,x\n"
    assert "could be the model" in refusal(text)
    assert outcomes(read(text, columns={"tie": "draw"})) == [0, 1]


def test_a_stray_name_is_not_taken_for_a_side(refusal):
    assert "line 4" in refusal(HEADER + "c,a,c\nc,b,c\nc,b,a\n")


def tournaments(names):
    pair = st.lists(names, min_size=2, max_size=2, unique_by=str.lower)
    return st.lists(st.tuples(pair, st.integers(0, 3)), min_size=1, max_size=12)


def spelled(battles, words):
    rows = [
        (*pair, (*pair, *OUTCOMES[2:])[won] if not words else words[won]) for pair, won in battles
    ]
    return pl.DataFrame(rows, schema=["model_a", "model_b", "winner"], orient="row")


SPELLINGS = st.sampled_from(
    [None, OUTCOMES, ("a", "b", "tie", "neither"), ("left", "right", "draw", "both_bad")]
)


@given(
    tournaments(st.sampled_from(["a", "B", "left", "right", "tie", "model_b", "1", "2", "flux"])),
    SPELLINGS,
)
@example([(["tie", "a"], 0), (["a", "flux"], 1)], None)
@example([(["tie", "left"], 0), (["tie", "left"], 1)], None)
def test_awkward_names_are_read_rightly_or_refused(battles, words):
    try:
        result = outcomes(read_votes(spelled(battles, words)))
    except InputError as error:
        result = error.reason
    assert result == [won for _, won in battles] or "could be" in result


@given(
    tournaments(st.from_regex(r'm[a-zäß0-9 ,;"=-]{0,6}\d\d', fullmatch=True)),
    SPELLINGS,
    st.sampled_from(["csv", "tsv", "json", "jsonl", "parquet"]),
)
@pytest.mark.slow
def test_every_format_gives_the_votes_back(tmp_path_factory, battles, words, suffix):
    path = tmp_path_factory.getbasetemp() / f"votes.{suffix}"
    write_table(spelled(battles, words), path)
    assert read_votes(path).frame.rows() == [(*pair, "overall", won) for pair, won in battles]
