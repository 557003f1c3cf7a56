import pytest

from bafis.core.errors import InputError
from bafis.core.tables import parse_table


def column(cells, separator=";"):
    lines = ["id" + separator + "x", *(f'r{separator}"{cell}"' for cell in cells)]
    return parse_table("\n".join(lines).encode(), "t.csv")


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1", "-2.5", "1e-3", ".5", ""], [1, -2.5, 0.001, 0.5, None]),
        (["0,5", "1.234", "1.234,5"], [0.5, 1234, 1234.5]),
        (["0.5", "1,234", "1.234"], [0.5, 1234, 1.234]),
        (["1.234.567", "71.880"], [1_234_567, 71_880]),
        (["1\u202f234", "1'234,5", "−3", "１２"], [1234, 1234.5, -3, 12]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["45 %", "12,5%", "0"], [0.45, 0.125, 0]),
        (["NA", "–", "NaN", "3"], [None, None, None, 3]),
        (["", ""], [None, None]),
    ],
)
def test_numbers(cells, numbers):
    assert column(cells).numbers("x").to_list() == numbers


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["7", "1.234"], r"line 3: '1.234' in column 'x' could have a decimal mark or a thousands"),
        (["1,234"], "could have a decimal mark"),
        (["0.5", "0,5"], r"line 3: '0,5' .* differently from '0.5'"),
        (["45%", "45"], "line 3: '45' .* has no % sign"),
        (["1", "about 2"], "line 3: 'about 2' .* is not a number"),
        (["01.02.2024"], "is not a number"),
        (["inf"], "is not a number"),
        (["1e999"], "is not a number"),
    ],
)
def test_numbers_that_are_unclear(cells, message):
    with pytest.raises(InputError, match=message):
        column(cells).numbers("x")


def test_between_commas_a_column_of_three_decimals_is_decimal():
    assert column(["1.234", "12.500"], ",").numbers("x").to_list() == [1.234, 12.5]
    with pytest.raises(InputError, match="could have"):
        column(["1.234", "987"], ",").numbers("x")


def test_booleans():
    truth = column(["TRUE", "no", "1", "Wahr", "", "NA"]).booleans("x")
    assert truth.to_list() == [True, False, True, True, None, None]
    with pytest.raises(InputError, match=r"line 3: 'maybe' .* neither true nor false"):
        column(["yes", "maybe"]).booleans("x")
