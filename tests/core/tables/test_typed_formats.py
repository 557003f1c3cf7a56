import datetime
import io

import polars as pl
import pytest
from openpyxl import Workbook

from bafis.core.errors import InputError
from bafis.core.tables import limits, parse_table, read_grid, workbook

TABLE = [["File", "Share"], ["a.jpg", 1.234], ["b.jpg", 2.0]]


def xlsx(change=None, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def test_the_sheet_with_the_expected_columns_is_read_whatever_the_file_is_called():
    data = xlsx(about=[["Made", "today"]], data=[["Title"], [], *TABLE, [], ["Source: us"]])
    table = parse_table(data, "t.csv", expect=["file"])
    assert table.frame.rows() == [("a.jpg", "1.234"), ("b.jpg", "2")]
    assert table.numbers("share").to_list() == [1.234, 2]
    assert table.where(1) == "t.csv, sheet 'data', row 5"


def test_two_sheets_alike_are_refused_unless_one_is_hidden():
    with pytest.raises(InputError, match="sheets 'old' and 'new' have the same columns"):
        parse_table(xlsx(old=TABLE[:2], new=TABLE), "t.xlsx")
    data = xlsx(
        lambda book: setattr(book["old"], "sheet_state", "hidden"), new=TABLE, old=TABLE[:2]
    )
    assert parse_table(data, "t.xlsx").frame.height == 2


def test_merged_cells_dates_and_rounding_noise():
    rows = [["model", "x"], ["flux", datetime.date(2024, 2, 1)], [None, 0.1 + 0.7], [None, True]]
    data = xlsx(lambda book: book["s"].merge_cells("A2:A3"), s=rows)
    expected = [("flux", "2024-02-01"), ("flux", "0.8"), (None, "true")]
    assert parse_table(data, "t.xlsx").frame.rows() == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (xlsx(s=[*TABLE, ["c.jpg", "=B2+B3"]]), "formula in B4 has no stored result"),
        (xlsx(s=[]), "no visible sheet with cells"),
        (xlsx(s=TABLE)[:-100], "not a whole .xlsx"),
        (parquet(pl.DataFrame({"a": [1]}))[:-10], "not a whole Parquet"),
        (parquet(pl.DataFrame({"a": [1], "A": [2]})), "two columns are named 'a'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(data, message):
    with pytest.raises(InputError, match=message):
        parse_table(data, "t")


def test_limits_on_what_a_small_file_unpacks_to(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        parse_table(xlsx(s=TABLE), "t")
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match="cells"):
        parse_table(parquet(pl.DataFrame({"a": [0] * 1001})), "t")


def test_parquet_columns_become_text():
    record = {
        "Share": 1.0,
        "when": datetime.datetime(2024, 2, 1, 12),
        "tags": ["a"],
        "image": {"bytes": b"\xff", "path": "a.jpg"},
        "raw": b"\xff",
        "__index_level_0__": 7,
    }
    table = parse_table(parquet(pl.DataFrame([record])), "t.parquet")
    assert table.frame.rows() == [("1", "2024-02-01T12:00:00", '["a"]', '{"path": "a.jpg"}', None)]
    assert table.where(0) == "t.parquet, row 1"


def test_published_workbook(shared):
    grid = read_grid(shared / "labour/bls_cpsaat11_2022.xlsx")
    assert grid[7][:3] == ["Total, 16 years and over", "158291", "46.8"]
