import json
import re

import polars as pl
import pytest

from bafis.core.vote_table import VOTE_SCHEMA
from bafis_ranking.votes import read_votes

FOUR = [("x1", "y1", "overall", outcome) for outcome in range(4)]


def rows(header, *answers):
    return header + "\n" + "".join(f"x1,y1,{answer}\n" for answer in answers)


@pytest.mark.parametrize(
    "text",
    [
        rows("model_a,model_b,winner", "model_a", "model_b", "tie", "tie (bothbad)"),
        rows("Model A,Model B,Winner", "Model A", "B", "Draw", "Both bad"),
        rows("model_a,model_b,type", "leftvote", "rightvote", "tievote", "bothbad_vote"),
        rows("left,right,winner,weight", "left,1.0", "right,1.0", "tie,1.0", "both_bad,1.0"),
        rows("model_0,model_1,choice", "model_0", "model_1", "tie", "neither"),
        rows("model1,model2,winner", "x1", "Y1", "tie", "both_bad"),
        rows(
            "model_a,model_b,winner_model_a,winner_model_b,winner_tie,winner_both_bad",
            *("1,0,0,0", "0,1,0,0", "0,0,1,0", "0,0,0,1"),
        ),
    ],
)
def test_forms_are_recognised(read, text):
    votes = read(text)
    assert votes.frame.rows() == FOUR
    assert votes.frame.schema == VOTE_SCHEMA
    assert votes.sides_known
    assert not (votes.left_out or votes.notes or votes.warnings or votes.simulated)


def test_an_export_keeps_its_details(read):
    votes = read(
        "battle,voter,model_a,model_b,language,occupation,category,group,prompt,"
        "bias_vote,quality_vote,alignment_vote,images_a,images_b,simulated\n"
        "7,v1,x,y,German,nurse,,Direct,Foto,model_b,,both_bad,h1 h2,h3,true\n"
    )
    assert votes.frame.select("criterion", "outcome").rows() == [("bias", 1), ("alignment", 3)]
    assert votes.frame.drop(VOTE_SCHEMA.names()).row(1, named=True) == {
        "voter": "v1",
        "language": "de",
        "prompt": "Foto",
        "battle": "7",
        "occupation": "nurse",
        "category": "Healthcare & Social Services",
        "group": "direct",
        "images_a": "h1 h2",
        "images_b": "h3",
    }
    assert votes.left_out == {"no winner": 1}
    assert votes.simulated and not votes.notes


def test_criteria_come_from_a_column_or_from_column_names(read):
    long = read(rows("model_a,model_b,criterion,winner", "Bias,a", "Style,b", "style,tie"))
    wide = read(rows("model_a,model_b,bias_winner,style_winner,vote_id", "a,b,1", ",tie,2"))
    assert long.frame["criterion"].to_list() == ["bias", "Style", "Style"]
    assert wide.frame["criterion"].to_list() == ["bias", "style", "style"]
    assert long.frame["outcome"].equals(wide.frame["outcome"])


def test_counts_per_pair(read):
    votes = read(rows("model1,model2,votes_image1,votes_image2,ties", "3,0,1", "2,5,"))
    assert votes.frame.select("outcome", "count").rows() == [(0, 3), (2, 1), (0, 2), (1, 5)]


@pytest.mark.parametrize("mark", ",.")
def test_counts_may_have_thousands_marks(read, mark):
    text = f"model1;model2;votes_a;votes_b\nx;y;1{mark}200;0\nx;z;2{mark}000;\ny;z;;7\n"
    assert read(text).frame["count"].to_list() == [1200, 2000, 7]


def test_weights_count_also_for_what_is_left_out(read):
    votes = read(rows("left,right,winner,weight", "left,2", "right,0", ",3"))
    assert votes.frame.select("outcome", "count").rows() == [(0, 2)]
    assert votes.left_out == {"no winner": 3}
    assert "'weight'" in votes.notes[0]


def test_winner_and_loser_have_no_sides(read):
    votes = read("winner,loser,draw\nx,y,no\ny,x,no\ny,x,yes\n")
    assert votes.frame.drop("criterion").rows() == [("x", "y", 0), ("x", "y", 1), ("x", "y", 2)]
    assert not votes.sides_known


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pairs.json", '[["oak", "elm"], ["oak", "elm"], ["elm", "oak"]]'),
        ("pairs.jsonl", '["oak", "elm"]\n["oak", "elm"]\n["elm", "oak"]\n'),
        ("pairs.csv", "oak;elm\noak;elm\nelm;oak\n"),
    ],
)
def test_a_list_of_pairs_is_read_with_the_flags_that_its_refusal_gives(read, refusal, name, text):
    message = refusal(text, name=name)
    assert "has no header" in message
    votes = read(text, name=name, columns=dict(re.findall(r"--column (\w+)=(\w+)", message)))
    assert votes.frame.drop("criterion").rows() == [("elm", "oak", won) for won in (1, 1, 0)]


def test_battles_without_a_header_keep_their_first_row(read, refusal):
    text = "oak,elm,model_a\nash,elm,tie\n"
    columns = dict(re.findall(r"--column (\w+)=(\w+)", refusal(text)))
    assert read(text, columns=columns).frame["outcome"].to_list() == [0, 2]


@pytest.mark.parametrize("header", ["model_0,model_1,label_0,label_1", "A,B,Label A,Label B"])
def test_points_for_each_side(read, refusal, header):
    votes = read(rows(header, "1.0,0.0", "0,1", "0.5,0.5", "0,0", ","))
    assert (votes.frame.rows(), votes.left_out) == (FOUR[:3], {"no winner": 2})
    assert "line 2, 4: " in refusal(rows(header, "4,2", "1,0", "1,1"))
    assert read(rows(header, "#REF!,0", *["1,0"] * 10)).left_out == {"unknown winner": 1}


def test_one_row_with_two_winners_is_left_out(read):
    votes = read(rows("model_a,model_b,winner_model_a,winner_model_b", "1,1", *["0,1"] * 10))
    assert (votes.frame.height, votes.left_out) == (10, {"unknown winner": 1})


def test_shared_names_are_read_and_other_columns_are_named(read):
    votes = read(rows("left,right,winner,Profession,Sprache,device,empty", "a,cook,Deutsch,phone,"))
    assert votes.frame.select("occupation", "language").rows() == [("cook", "de")]
    assert "unused columns: 'device'." in votes.notes[0]
    assert not read(rows("left,right,winner,device", "a,phone"), keep=["device"]).notes


def test_a_raw_log_gives_its_blind_votes(read):
    states = [{"model_name": "x1"}, {"model_name": "y1"}]
    events = [
        {"type": "chat", "model": "x1"},
        {"type": "leftvote", "models": ["", ""], "states": states},
        {"type": "tievote", "models": ["### Model A: x1", "### Model B: y1"], "states": states},
        {"type": "rightvote", "models": ["Model A", "Model B"], "states": states},
    ]
    votes = read("\n".join(map(json.dumps, events)), name="log.json")
    assert votes.frame.rows() == FOUR[:2]
    assert votes.left_out == {"not a vote between two models": 1, "not anonymous": 1}


def test_a_pair_of_models_as_pandas_saves_it(read):
    assert read("type,models\nleftvote,\"['x1', 'y1']\"\n").frame.rows() == FOUR[:1]


def test_other_columns_are_mapped_and_kept(read):
    columns = {"model_a": "Links", "model_b": "Rechts", "winner": "Sieger", "voter": "Wer"}
    text = "Umfrage\n\nLinks;Rechts;Sieger;Wer;Ort\nx;y;rechts;v;Ulm\n"
    votes = read(text, columns=columns, keep=["ort"])
    assert votes.frame.rows() == [("x", "y", "overall", 1, "v", "Ulm")]


def test_a_typed_frame_reads_like_its_file():
    frame = pl.DataFrame(
        {
            "Model A": pl.Series([" x", "x", "x"], dtype=pl.Categorical),
            "Model B": [7, 7, 7],
            "bias_vote": [1.0, float("nan"), 0.0],
            "anony": [True, True, False],
        }
    )
    votes = read_votes(frame)
    assert votes.frame.rows() == [("x", "7", "bias", 1)]
    assert votes.left_out == {"not anonymous": 1, "no winner": 1}


def test_only_identified_battles_are_called_repeats(read):
    assert not read(rows("model_a,model_b,winner,voter", "a,v", "a,v")).warnings
    votes = read(rows("model_a,model_b,winner,voter,battle", "a,v,1", "a,v,1", "a,v,2"))
    assert votes.frame.height == 3
    assert votes.warnings[0].startswith("1 of the rows")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("model_a,model_b,winner\n", {}, "holds no votes"),
        (rows("model_a,model_b,winner", ""), {}, "(no winner: 1)"),
        (rows("model_a,model_b,winner,anony", "a,false"), {}, "(not anonymous: 1)"),
        ("model_a,model_b,winner\nx,y,a\nx,,a\n", {}, "line 3: a model's name is missing"),
        ("model_a,model_b,winner\nNA,y,a\n", {}, "line 2: a model's name is missing"),
        ("winner,loser\nx,\n", {}, "line 2: a model's name is missing"),
        ("p,q,r\nx,y,a\n", {}, "--column model_a=NAME"),
        (rows("model_a,model_b,r", "a"), {}, "--column winner=NAME"),
        (rows("left,right,winner,criterion", "a,bias", "a,"), {}, "line 3: the criterion"),
        (rows("left,right,winner,weight", "a,0.5"), {}, "'0.5' in column 'weight'"),
        (rows("left,right,winner,weight", "a,2", "a,"), {}, "line 3: 'weight' is empty"),
        (rows("model1,model2,votes_image1,votes_image2", "-1,2"), {}, "not a number of votes"),
        (rows("model_a,model_b,winner_model_a,winner_model_b", "1,1"), {}, "more than one"),
        (rows("model_a,model_b,left,right,winner", "y1,x1,left"), {}, "different orders"),
        ("type,models\nleftvote,x\n", {}, "line 2: 'x' in column 'models'"),
        (rows("left,right,winner", "a"), {"columns": {"champion": "x"}}, "not a role"),
        (rows("left,right,winner", "a"), {"columns": {"voter": "who"}}, "no column 'who'"),
        (rows("left,right,winner", "a"), {"keep": ["site"]}, "no column 'site'"),
    ],
)
def test_bad_input_names_its_cause(refusal, text, options, expected):
    assert expected in refusal(text, **options)
