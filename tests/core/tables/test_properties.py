import contextlib
import csv
import io
import json
import unicodedata

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bafis.core.errors import InputError
from bafis.core.tables import parse_table, read_table, write_table

FORMATS = ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"]
texts = st.text("ab ,;|\t\n\"'=+-@#\\{}[]ä医😀1.", max_size=8)
figures = st.floats(-1e9, 1e9).map(lambda value: round(value, 2))
scalars = st.none() | st.booleans() | st.integers() | figures | texts
keys = st.sampled_from(["a", "A", "b", "", "*", "^a$", "0", "columns", "data", "_key", "\ud800"])
documents = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=10
)
PIECES = [*',;\t|"\n\r #a1ä{}[]:\0\ufeff', "sep=", "file", "Total", "Source: x", "---", "1.234"]


def stripped(text):
    return unicodedata.normalize("NFC", text).strip() or None


def read_or_refuse(data):
    with contextlib.suppress(InputError):
        table = parse_table(data, "t", expect=["file", "a"])
        assert set(table.frame.dtypes) <= {pl.String}
        for row in range(table.frame.height):
            assert table.where(row).startswith("t, ")
        for column in table.frame.columns:
            for convert in (table.numbers, table.booleans):
                with contextlib.suppress(InputError):
                    assert len(convert(column)) == table.frame.height


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=25)
@given(rows=st.lists(st.tuples(texts, figures, st.booleans()), min_size=1, max_size=5))
@pytest.mark.slow
def test_an_export_reads_back_the_same(tmp_path_factory, suffix, rows):
    path = tmp_path_factory.getbasetemp() / f"export.{suffix}"
    write_table(pl.DataFrame(rows, ["text", "figure", "ok"], orient="row"), path)
    table = read_table(path)
    read = zip(table.frame["text"], table.numbers("figure"), table.booleans("ok"), strict=True)
    assert list(read) == [(stripped(text), figure, ok) for text, figure, ok in rows]


@given(st.lists(texts, min_size=1, max_size=5), st.sampled_from(",;\t|"), st.booleans())
def test_cells_survive_any_separator(cells, separator, blank):
    cells = [cell.lstrip("'") for cell in cells]
    rows = [["id", "text"], *([[]] if blank else []), *(["r", cell] for cell in cells)]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows(rows)
    frame = parse_table(text.getvalue().encode(), "t").frame
    assert frame["text"].to_list() == list(map(stripped, cells))


@given(st.lists(st.fixed_dictionaries({"a": st.just(1), "b": scalars}), min_size=2, max_size=4))
def test_json_reads_alike_as_a_list_and_as_lines(records):
    forms = [json.dumps(records), "\n".join(map(json.dumps, records))]
    exact = parse_table(json.dumps({"rows": records}).encode(), "t").frame
    assert all(parse_table(form.encode(), "t").frame.rows() == exact.rows() for form in forms)


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(PIECES), max_size=30).map(lambda pieces: "".join(pieces).encode())
    | documents.map(lambda document: json.dumps(document).encode())
    | st.binary(max_size=40)
)
@pytest.mark.slow
def test_any_bytes_are_read_or_refused(data):
    read_or_refuse(data)


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=15)
@given(place=st.floats(0, 1), damage=st.binary(max_size=3))
def test_a_damaged_export_is_read_or_refused(tmp_path_factory, suffix, place, damage):
    path = tmp_path_factory.getbasetemp() / f"damaged.{suffix}"
    write_table(pl.DataFrame({"file": ["a.jpg", "ä, b"], "n": [1.5, None]}), path)
    data = path.read_bytes()
    start = int(place * len(data))
    read_or_refuse(data[:start] + damage + data[start + len(damage) :] if damage else data[:start])
