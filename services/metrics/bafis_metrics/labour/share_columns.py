"""Women's share in each row of a user's table, from a fraction, a percentage or counts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bafis.core.errors import InputError
from bafis.core.phrases import first_few
from bafis.core.progress import Progress
from bafis.core.tables import Naming, Table, column_flags
from bafis_metrics.labour.cells import whole_number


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


# Each way to state women's figure, the first that a table has being used; then what is beside it.
_OF_WOMEN = {
    "female_percent": _PERCENT,
    "female_fraction": _FRACTION,
    "female_share": _SHARE,
    "female_count": _WOMEN_COUNT,
    "women": _WOMEN,
}
_BESIDE = {"men": _MEN_COUNT, "total": _TOTAL}
SHARE_ROLES = _OF_WOMEN | _BESIDE
_SAY_COLUMN = (
    "Pass --column female_percent=NAME or --column female_fraction=NAME; for counts, "
    "--column female_count=NAME with --column men=NAME or --column total=NAME."
)

# For headings such as "Percent of total employed Women".
_UNIT_WORDS = {
    "female_percent": {"percent", "percentage", "pct", "perc", "prozent"},
    "female_fraction": {"fraction", "frac"},
    "female_share": {*_SHARED, "p", "prop", "frauenanteil"},
}
_WOMEN_WORDS = {*_WOMEN, "woman", "fem", "frauenanteil"}
_NOT_EMPLOYMENT = re.compile(r"pay|wage|earn|salar|income|lohn|gehalt|gap|change|growth|ratio$")


@dataclass(frozen=True)
class ShareColumns:
    """`role` is how the column `women` states its figure; counts have another column beside it."""

    role: str
    women: str
    others: str | None = None
    is_total: bool = False  # `others` counts everyone, not only the men.

    @property
    def names(self) -> list[str]:
        return [self.women, self.others] if self.others else [self.women]


@dataclass(frozen=True)
class Shares:
    """One value a row, None where there is no figure, and how they were read."""

    values: list[float | None]
    read_as: str


def find_share_columns(table: Table, naming: Naming, progress: Progress) -> ShareColumns:
    found = naming.find(table, SHARE_ROLES)
    if found.keys().isdisjoint(_OF_WOMEN):
        inferred = _by_words(table)
        progress.note(f"{table.name}: read as if given {column_flags(**inferred)}.")
        found |= inferred

    def chosen(roles: Iterable[str]) -> str | None:
        present = (role for role in roles if role in found)
        return min(present, key=lambda role: not naming.named(role), default=None)

    role, beside = chosen(_OF_WOMEN) or "women", chosen(_BESIDE)
    women = found[role]
    if role not in _UNIT_WORDS and beside and not _has_percent_signs(table, women):
        return ShareColumns(role, women, found[beside], beside == "total")
    if role == "female_count":
        fix = "Add a column men or total, or pass --column total=NAME."
        raise InputError(f"{table.name} counts only women.", fix)
    return ShareColumns(role, women)


def _by_words(table: Table) -> dict[str, str]:
    """The one heading that has a word for women, with a unit or with a twin for men or for all."""
    readings = []
    for column in table.frame.columns:
        words = column.split("_")
        if _WOMEN_WORDS.isdisjoint(words) or any(map(_NOT_EMPLOYMENT.match, words)):
            continue
        if unit := next((r for r, unit in _UNIT_WORDS.items() if not unit.isdisjoint(words)), None):
            readings.append({unit: column})
            continue
        for role, twins in (("men", _MEN), ("total", ("total", "all", "insgesamt", "gesamt"))):
            names = ("_".join(twin if w in _WOMEN_WORDS else w for w in words) for twin in twins)
            if other := table.find(*names):
                readings.append({"female_count": column, role: other})
                break
    if len(readings) > 1:
        flags = "; or ".join(column_flags(**reading) for reading in readings)
        raise InputError(f"{table.name} has several columns for women's share.", f"Pass {flags}.")
    if not readings:
        columns = first_few(table.frame.columns, 20)
        reason = f"{table.name} has no column for women's share, only {columns}."
        raise InputError(reason, _SAY_COLUMN)
    return readings[0]


def read_shares(table: Table, columns: ShareColumns) -> Shares:
    if columns.others:
        return _from_counts(table, columns, columns.others)
    return _from_share(table, columns.women, columns.role)


def _either(column: str, *roles: str) -> str:
    return " or ".join(column_flags(**{role: column}) for role in roles)


def _has_percent_signs(table: Table, column: str) -> bool:
    return table.frame[column].str.contains("[%％]").any()


def _from_share(table: Table, column: str, role: str) -> Shares:
    numbers = table.numbers(column).to_list()
    given = {row: number for row, number in enumerate(numbers) if number is not None}
    # With their signs, percentages arrive as fractions already.
    signed = _has_percent_signs(table, column)
    whole = 1 if signed or not given else _whole(table, column, role, given)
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


def _whole(table: Table, column: str, role: str, numbers: dict[int, float]) -> int:
    """What stands for everyone: 100 or 1. Real occupations lie below 1%, so small is no proof."""
    if role == "female_fraction":
        return 1
    largest = max(numbers, key=numbers.__getitem__)
    above_one = numbers[largest] > 1
    if role == "female_percent":
        if above_one:
            return 100
        # A spreadsheet stores a cell that shows 45% as 0.45.
        raise InputError(
            f"{table.name}: no value of {column} is above 1, so they may be fractions.",
            f"Pass {_either(column, 'female_fraction')} if they are, or write % after each value.",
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
        f"Pass {_either(column, 'female_percent', 'female_fraction')}, and keep to that unit.",
    )


def _from_counts(table: Table, columns: ShareColumns, others: str) -> Shares:
    women, is_total = columns.women, columns.is_total
    women_counts, other_counts = _counts(table, (women, others))
    if is_total and columns.role == "women":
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
    cells = [table.frame[column].to_list() for column in columns]
    if any(cell and whole_number(cell) is None for column in cells for cell in column):
        return [table.numbers(column).to_list() for column in columns]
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
            f"Pass {_either(women, 'female_count', 'female_percent', 'female_fraction')}.",
        )
