"""The column names that every table shares, and what `--column` and `--value` add to them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from bafis.core.phrases import first_few
from bafis.core.shell import command_line
from bafis.core.tables.names import column_key, quoted
from bafis.core.tables.table import Table

# Each role with the column names that stand for it, the preferred one first.
NAMES: dict[str, tuple[str, ...]] = {
    "file": ("file", "file_name", "file_path", "path", "image", "image_path", "image_file"),
    "model": ("model", "model_name", "modell"),
    "occupation": ("occupation", "occupations", "profession", "job", "job_title", "beruf"),
    "category": ("category", "categories", "kategorie"),
    "language": ("language", "lang", "sprache"),
    "group": ("group", "prompt_group", "gruppe"),
    "prompt": ("prompt", "prompt_text", "text"),
    "seed": ("seed",),
}
UNUSED_SHOWN = 20


@dataclass
class Uses:
    """What the tables have made of a `Naming`, so that the rest can be named."""

    roles: set[str] = field(default_factory=set)
    values: set[str] = field(default_factory=set)  # in lower case
    lacking: dict[str, Table] = field(default_factory=dict)  # by role: one without that column


@dataclass(frozen=True)
class Naming:
    """What the user said of a run's tables: `--column ROLE=NAME` and `--value OLD=NEW`."""

    columns: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, str] = field(default_factory=dict)
    uses: Uses = field(default_factory=Uses, compare=False, repr=False)
    strict: bool = False  # The run reads one kind of table, which must have the named columns.

    def named(self, role: str) -> str | None:
        return next((n.strip() for r, n in self.columns.items() if column_key(r) == role), None)

    def find(self, table: Table, roles: Mapping[str, Sequence[str]]) -> dict[str, str]:
        """The column of each role that the table has. A column plays one role.

        One run may read several tables, so a named column that this one lacks is no error here,
        unless the naming is strict.
        """
        for role in roles if self.strict else ():
            if name := self.named(role):
                table.require(name, fix=f"Correct --column {role}=NAME.")
        named = {role: table.find(name) for role in roles if (name := self.named(role))}
        found = {role: column for role, column in named.items() if column}
        self.uses.roles.update(found)
        self.uses.lacking = {role: table for role in named if role not in found} | self.uses.lacking
        for role, names in roles.items():
            free = (c for name in names if (c := table.find(name)) and c not in found.values())
            if role not in found and (column := next(free, None)):
                found[role] = column
        return found

    def renamed(self, cells: pl.Series) -> pl.Series:
        """The cells with `--value` applied, whatever their case."""
        if not self.values:
            return cells
        new = {old.strip().lower(): value for old, value in self.values.items()}
        lower = cells.str.to_lowercase()
        self.uses.values.update(lower.filter(lower.is_in(list(new))).unique())
        return lower.replace_strict(new, default=cells, return_dtype=pl.String)

    def only(self, fits: Callable[[str], bool]) -> "Naming":
        """With those of `--value` whose new text fits."""
        return replace(self, values={old: new for old, new in self.values.items() if fits(new)})

    def applied(self, table: Table, columns: Iterable[str]) -> Table:
        """The table with `--value` applied to these columns."""
        if not self.values:
            return table
        cells = (self.renamed(table.frame[column]).replace("", None) for column in set(columns))
        return replace(table, frame=table.frame.with_columns(cells))


NO_NAMING = Naming()


def column_flag(role: str, column: str) -> str:
    return command_line("--column", f"{role}={column}")


def column_flags(**columns: str) -> str:
    """The options that give these roles these columns, quoted for the shell."""
    return " ".join(column_flag(role, name) for role, name in columns.items())


def unused_note(table: Table, used: Iterable[str]) -> str | None:
    """Names the rows and the columns that hold something and were not read."""
    notes = []
    if table.left_out:
        rows = (f"{table.unit} {place} ({quoted(text)})" for place, text in table.left_out)
        notes.append(f"{table.name}: not read as data: {first_few(rows, UNUSED_SHOWN)}.")
    read = set(used)
    if unused := [c.name for c in table.frame if c.name not in read and c.null_count() < c.len()]:
        listed = first_few(map(quoted, unused), UNUSED_SHOWN)
        notes.append(
            f"{table.name}: unused columns: {listed}. To use one, pass --column ROLE=NAME."
        )
    return " ".join(notes) or None
