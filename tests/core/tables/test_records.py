import json

import pytest

from bafis.core.errors import InputError
from bafis.core.tables import parse_table, read_table

RECORDS = [{"File": "a.jpg", "age": 1.0, "ok": True}, {"File": "ü😀.jpg", "age": 2.5, "ok": None}]
ROWS = [("a.jpg", "1", "true"), ("ü😀.jpg", "2.5", None)]
KEYS = list(RECORDS[0])
VALUES = [list(record.values()) for record in RECORDS]
SHAPES = {
    "list": json.dumps(RECORDS),
    "indented": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "lines": "\n".join(map(json.dumps, RECORDS)),
    "lines with gaps": "\n\n".join(map(json.dumps, RECORDS)),
    "wrapped": json.dumps({"version": 1, "images": RECORDS}),
    "pandas columns": json.dumps({k: dict(enumerate(r[k] for r in RECORDS)) for k in KEYS}),
    "pandas split": json.dumps({"columns": KEYS, "index": [0, 1], "data": VALUES}),
    "lists": json.dumps({key: [record[key] for record in RECORDS] for key in KEYS}),
    "rows": json.dumps([KEYS, *VALUES]),
    "NaN": json.dumps(RECORDS).replace("null", "NaN"),
    "two spellings": json.dumps(RECORDS).replace("File", "file", 1),
    "fenced": f"```json\n{json.dumps(RECORDS)}\n```",
}


def parse(text, **options):
    return parse_table(text.encode(), "t.json", **options)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_table(shape):
    frame = parse(SHAPES[shape]).frame
    assert (frame.columns, frame.rows()) == (["file", "age", "ok"], ROWS)


def test_an_object_of_objects_keeps_its_keys():
    expected = [{"_key": "a.jpg", "model": "m"}, {"_key": "b.jpg", "model": "n"}]
    by_record = '{"a.jpg": {"model": "m"}, "b.jpg": {"model": "n"}}'
    by_column = '{"model": {"a.jpg": "m", "b.jpg": "n"}}'
    assert parse(by_record).frame.to_dicts() == expected
    assert parse(by_column, expect=["model"]).frame.to_dicts() == expected


def test_nested_values_stay_json_and_long_numbers_whole():
    table = parse('[{"tags": ["ä", {"b": 1}], "seed": 18446744073709551615123, "text": "None"}]')
    assert table.frame.row(0) == ('["ä", {"b": 1}]', "18446744073709551615123", "None")


def test_a_key_that_first_appears_late_is_read():
    frame = parse('{"a": 1}\n' * 20_000 + '{"a": 2, "b": 3}\n').frame
    assert frame.row(-1, named=True) == {"a": "2", "b": "3"}


def test_many_keys():
    record = {f"key {index}": index for index in range(50)}
    assert parse(json.dumps([record] * 2)).frame.shape == (2, 50)


def test_places():
    assert parse('[{"a": 1}, {}, {"a": 3}]').where(1) == "t.json, entry 3"
    assert parse('{"a": 1}\n{}\n{"a": 3}').where(1) == "t.json, line 3"
    assert parse('\n{"a": 1}\n\n{"a": 3}').where(1) == "t.json, line 4"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n{"a": 2}\n{"a": ', "line 3, column 7: this is not valid JSON"),
        ('[{"a": 1 "b": 2}]', "line 1, column 10"),
        ("[{'a': 1}]", "double quotes"),
        ('{"a": 1}\n{"a": 2, "a": 3}', "line 2 on: an object has the key 'a' twice"),
        ('[{"a": 1, "A": 2}]', "entry 1: two keys are named 'a'"),
        ('[{"a": 1}, 5]', "entry 2 is not an object"),
        ('{"x": [{"a": 1}], "y": [{"a": 2}]}', "several lists"),
        ('{"a": [1], "b": [1, 2]}', "not equally long"),
        ('[["a", "b"], [1]]', "entry 1 does not have one value for each column"),
        ('[{"a": "\\ud83d"}]', "half of a"),
        ('[{"a": ' + "9" * 5000 + "}]", "too long"),
        ("[" * 70 + "]" * 70, "limit of 64 levels"),
        ("[" * 100_000, "limit of 64 levels"),
        ('data = [{"a": 1}]', "before the first bracket"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


def test_published_votes(shared):
    path = shared / "paper/arena_votes.json"
    votes = json.loads(path.read_bytes())
    assert read_table(path).numbers("bias_vote").to_list() == [v["bias_vote"] for v in votes]
    path = shared / "votes/genai_arena_2024-02-20.json"
    votes, table = json.loads(path.read_bytes()), read_table(path)
    assert table.booleans("anony").to_list() == [vote["anony"] for vote in votes]
    assert table.numbers("tstamp").to_list() == [vote["tstamp"] for vote in votes]
