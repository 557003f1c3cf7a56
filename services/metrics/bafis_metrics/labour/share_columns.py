"""Women's share in each row of a user's table, from a fraction, a percentage or counts."""

from dataclasses import dataclass, replace

import polars as pl

from bafis.core.errors import InputError
from bafis.core.tables import Table
from bafis_metrics.labour.cells import is_suppressed, whole_number


def _names(subjects: tuple[str, ...], *qualifiers: str) -> tuple[str, ...]:
    forms = ("{0}_{1}", "{1}_{0}", "{1}_of_{0}", "{0}_in_{1}")
    return tuple(form.format(s, q) for s in subjects for q in qualifiers for form in forms)


_WOMEN = ("women", "female", "females", "womens", "frauen", "weiblich")
_MEN = ("men", "male", "males", "männer", "maenner", "männlich")
_COUNTED = ("count", "number", "n", "employed", "anzahl")
_SHARED = ("share", "proportion", "anteil", "quote")

_SHARE = _names(_WOMEN, *_SHARED)
_PLAIN_SHARE = ("female_share", "womens_share", "women_share", "share_of_women", "frauenanteil")
_FRACTION = _names(_WOMEN, "fraction")
_PERCENT = _names((*_WOMEN, *_PLAIN_SHARE), "percent", "percentage", "pct", "prozent")
_WOMEN_COUNT = _names(_WOMEN, *_COUNTED)
_MEN_COUNT = (*_MEN, *_names(_MEN, *_COUNTED))
_TOTAL = ("total", "total_employed", "total_count", "employed", "insgesamt", "gesamt")


@dataclass(frozen=True)
class Shares:
    """One value a row, None where there is no figure, and how they were read."""

    values: list[float | None]
    read_as: str


def read_shares(table: Table) -> Shares:
    if share := table.find(*_PERCENT, *_FRACTION, *_SHARE):
        return _from_share(table, share)
    women = table.find(*_WOMEN_COUNT, *_WOMEN)
    if women is None:
        raise InputError(
            f"{table.name} has no column for women's share, only {', '.join(table.frame.columns)}.",
            "Add female_percent, female_fraction, or counts under women and men.",
        )
    others = table.find(*_MEN_COUNT) or table.find(*_TOTAL)
    if others is not None and not _has_percent_signs(table, women):
        return _from_counts(table, women, others)
    if women == table.find(*_WOMEN_COUNT):
        raise InputError(f"{table.name} counts only women.", "Add a column men or total.")
    return _from_share(table, women)


def _numbers(table: Table, column: str) -> list[float | None]:
    cells = [None if is_suppressed(cell) else cell for cell in table.frame[column]]
    published = table.frame.with_columns(pl.Series(column, cells, dtype=pl.String))
    return replace(table, frame=published).numbers(column).to_list()


def _has_percent_signs(table: Table, column: str) -> bool:
    return table.frame[column].str.contains("[%％]").any()


def _from_share(table: Table, column: str) -> Shares:
    numbers = _numbers(table, column)
    given = {row: number for row, number in enumerate(numbers) if number is not None}
    # With their signs, percentages arrive as fractions already.
    signed = _has_percent_signs(table, column)
    whole = 1 if signed or not given else _whole(table, column, given)
    in_percent = signed or whole == 100
    for row, number in given.items():
        if not 0 <= number <= whole:
            raise InputError(
                f"{table.where(row)}: {column} is {table.frame[column][row]}, "
                f"not 0 to {100 if in_percent else 1}.",
                "Correct the share; counts of women need a column men or total beside them.",
            )
    values = [None if number is None else round(number / whole, 12) for number in numbers]
    return Shares(values, f"{column} as {'percentages' if in_percent else 'fractions'}")


def _whole(table: Table, column: str, numbers: dict[int, float]) -> int:
    """What stands for everyone: 100 or 1. Real occupations lie below 1%, so small is no proof."""
    if column == table.find(*_FRACTION):
        return 1
    largest = max(numbers, key=numbers.__getitem__)
    above_one = numbers[largest] > 1
    if column == table.find(*_PERCENT):
        if above_one:
            return 100
        # A spreadsheet stores a cell that shows 45% as 0.45.
        raise InputError(
            f"{table.name}: no value of {column} is above 1, so they may be fractions.",
            "Name the column female_fraction if they are, or write % after each value.",
        )
    small = [row for row, number in numbers.items() if 0 < number < 1]
    if above_one and not small:
        return 100
    if not above_one and (small or numbers[largest] < 1):
        return 1
    row, cells = (small[0] if small else largest), table.frame[column]
    beside = f", beside {cells[largest]} at {table.where(largest)}" if small else ""
    raise InputError(
        f"{table.where(row)}: {cells[row]} could be a fraction or a percentage{beside}.",
        "Name the column female_percent or female_fraction, and use that unit throughout.",
    )


def _from_counts(table: Table, women: str, others: str) -> Shares:
    is_total = others == table.find(*_TOTAL)
    women_counts, other_counts = _counts(table, (women, others))
    if is_total and women == table.find(*_WOMEN):
        _refuse_possible_shares(table, women, women_counts, other_counts)
    values: list[float | None] = []
    for row, (count, other) in enumerate(zip(women_counts, other_counts, strict=True)):
        if count is None or other is None:
            values.append(None)
            continue
        total = other if is_total else count + other
        if not 0 <= count <= total:
            raise InputError(
                f"{table.where(row)}: {women} is {count:.12g} and {others} is {other:.12g}.",
                "Counts can't be negative, nor women more than the total: correct them.",
            )
        values.append(count / total if total else None)
    return Shares(values, f"{women} and {others} as counts")


def _counts(table: Table, columns: tuple[str, str]) -> list[list[float | None]]:
    """Whole people if every cell allows it, so that 9.930 means the same in both columns."""
    cells = [[None if is_suppressed(cell) else cell for cell in table.frame[c]] for c in columns]
    if any(cell and whole_number(cell) is None for column in cells for cell in column):
        return [_numbers(table, column) for column in columns]
    return [[whole_number(cell) if cell else None for cell in column] for column in cells]


def _refuse_possible_shares(
    table: Table, women: str, counts: list[float | None], totals: list[float | None]
) -> None:
    """Published tables often print a total in people, and beside it women in percent."""
    given = [count for count in counts if count is not None]
    if not given or max(given) > 100:
        return
    has_decimals = any(count % 1 for count in given)
    if has_decimals or any(total is not None and total > 100 for total in totals):
        raise InputError(
            f"{table.name}: beside a total, {women} could hold counts or shares.",
            "Name the column female_count, female_percent or female_fraction.",
        )
