import os
import subprocess
import sys

import polars as pl
import pytest
from openpyxl import load_workbook

from bafis.core.errors import InputError
from bafis.core.tables import check_output, read_table, write_table
from bafis.core.tables.writer import latex_table

RISKY = pl.DataFrame({"=name": ["=1+1", "@x", "-a", "\t=b", "'+c"], "n": [-1.5] * 5})
PRINT = (
    "import polars as pl; from bafis.core.tables import write_table; "
    "write_table(pl.DataFrame({'a': ['\\u533b\\xe4'] * 200_000, 'b': 1}), None)"
)


def test_text_is_no_formula_in_csv_and_numbers_stay_numbers(tmp_path):
    write_table(RISKY, tmp_path / "t.csv")
    expected = ["'=name,n", "'=1+1,-1.5", "'@x,-1.5", "'-a,-1.5", "'\t=b,-1.5", "''+c,-1.5"]
    assert (tmp_path / "t.csv").read_text().splitlines() == expected


def test_text_is_no_formula_in_a_workbook(tmp_path):
    write_table(RISKY, tmp_path / "new" / "t.XLSX")
    sheet = load_workbook(tmp_path / "new" / "t.XLSX").active
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert (sheet["A2"].value, sheet["B2"].value) == ("=1+1", -1.5)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
def test_lists_categories_and_missing_figures_are_written(tmp_path, suffix):
    kinds = pl.Series(["=a", "b"], dtype=pl.Categorical)
    frame = pl.DataFrame({"kind": kinds, "box": [[1, 2], None], "x": [float("nan"), 0.5]})
    write_table(frame, tmp_path / f"t.{suffix}")
    table = read_table(tmp_path / f"t.{suffix}")
    assert table.frame.drop("x").rows() == [("=a", "[1, 2]"), ("b", None)]
    assert table.numbers("x").to_list() == [None, 0.5]


def test_one_column_with_separators_reads_back(tmp_path):
    frame = pl.DataFrame({"prompt": ["a;b", "c;d", "e;f"]})
    write_table(frame, tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv").frame.equals(frame)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    out = tmp_path / "t.xlsx"
    out.write_text("old")
    with pytest.raises(InputError, match="does not fit"):
        write_table(pl.DataFrame({"a": ["x" * 40_000]}), out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_paths_that_take_no_table_are_refused_beforehand(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(
        InputError, match=r"\.csv, \.tsv, \.json, \.jsonl, \.parquet, \.xlsx, \.tex"
    ):
        check_output(tmp_path / "t.doc")
    with pytest.raises(InputError, match="is a folder"):
        check_output(tmp_path)
    with pytest.raises(InputError, match="not a folder that can be written to"):
        check_output(tmp_path / "file" / "t.csv")


def test_standard_output_is_utf8_and_a_closed_pipe_ends_quietly():
    with subprocess.Popen(
        [sys.executable, "-c", PRINT],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
    ) as process:
        lines = [process.stdout.readline() for _ in range(2)]
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert lines == [b"a,b\n", "医ä,1\n".encode()]


def test_latex_is_escaped_and_rounded():
    frame = pl.DataFrame(
        {
            "my_model": [r"R&D \x 5%", "[a]\nb"],
            "share": [0.07984, -0.00001],
            "elo": [-1082.094, None],
            "small": [0.00012, 0.00034],
            "n": [151, 2],
        }
    )
    assert latex_table(frame).splitlines()[1:] == [
        r"\begin{tabular}{lrrrr}",
        r"\toprule",
        r"my\_model & share & elo & small & n \\",
        r"\midrule",
        r"R\&D \textbackslash{}x 5\% & 0.080 & $-$1082.1 & 0.00012 & 151 \\",
        r"{}[a] b & 0.000 & -- & 0.00034 & 2 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_latex_gives_an_estimate_and_its_bounds_the_same_decimals():
    rows = [
        (0.371, 0.258, 0.495),
        (0.0, 0.0, 0.021),
        (77.31, None, None),
        (24.04, 20.3, 127.7),
        (0.50002, 0.49991, 0.50013),
    ]
    frame = pl.DataFrame(rows, ["estimate", "low", "high"], orient="row")
    assert latex_table(frame).splitlines()[5:-2] == [
        r"0.371 & 0.258 & 0.495 \\",
        r"0.000 & 0.000 & 0.021 \\",
        r"77.31 & -- & -- \\",
        r"24.0 & 20.3 & 127.7 \\",
        r"0.5000 & 0.4999 & 0.5001 \\",
    ]
