"""What a section is made of. The page's template knows these and nothing about bias."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, groupby
from typing import ClassVar

from bafis_metrics.report.charts.sheet import Sheet
from bafis_metrics.report.saving.sources import Source

LONG = 15  # rows, past which a table scrolls and can be filtered
MOST_LISTED = 500  # rows, past which a list is cut


@dataclass(frozen=True)
class Bar:
    """A share and its interval, drawn small inside a cell."""

    value: float
    low: float
    high: float
    colour: str
    target: float = 0.5  # where its tick is


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    order: float | None = None  # what a numeric column sorts by
    bar: Bar | None = None
    strong: bool = False
    query: str = ""  # the explorer's, for the images that it counted


@dataclass(frozen=True)
class Picture:
    """A stored image, or the part of it around a face."""

    image: str
    box: tuple[float, float, float, float] | None


@dataclass(frozen=True)
class Tile:
    picture: Picture | None
    labels: Sequence[str]
    origin: str
    sample: int | None = None  # shared by the faces of one image


@dataclass(frozen=True)
class Gallery:
    kind: ClassVar[str] = "gallery"
    title: str
    note: str
    tiles: Sequence[Tile]

    @property
    def images(self) -> list[list[Tile]]:
        by_sample = groupby(self.tiles, lambda one: object() if one.sample is None else one.sample)
        return [list(tiles) for _, tiles in by_sample]


@dataclass(frozen=True)
class Row:
    cells: Sequence[Cell]
    nested: bool = False  # a part of the row above
    galleries: Sequence[Gallery] = ()


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    title: str
    columns: Sequence[str]
    rows: Sequence[Row]
    text_columns: int = 1  # those after them hold numbers
    note: str = ""
    source: str = ""  # instrument and n; a table that has one is numbered
    sortable: bool = False
    caveat: str | None = None  # in place of the page's
    alphabetical: bool = True  # the order that a sortable table starts in
    column_notes: Sequence[str] = ()  # small print under the headings: none, or one for each

    @property
    def width(self) -> int:
        return len(self.rows[0].cells) if self.rows else len(self.columns)

    def holds_numbers(self, column: int) -> bool:
        return bool(self.columns) and column >= self.text_columns


@dataclass(frozen=True)
class Chart:
    kind: ClassVar[str] = "chart"
    name: str  # the stem of its files
    title: str  # the question that it answers
    note: str
    source: str
    draw: Callable[[Sheet], None]
    table: Table | None
    caveat: str | None = None  # in place of the page's


@dataclass(frozen=True)
class Paragraph:
    kind: ClassVar[str] = "paragraph"
    text: str


@dataclass(frozen=True)
class Heading:
    kind: ClassVar[str] = "heading"
    text: str
    detail: str


@dataclass(frozen=True)
class Topics:
    kind: ClassVar[str] = "topics"
    sentences: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Methods:
    """A paragraph for a paper, with the works that it cites in their places."""

    kind: ClassVar[str] = "methods"
    parts: Sequence[str | Source]

    @property
    def text(self) -> str:
        text = re.sub(r"(?<=, \d{4})\) \(", "; ", " ".join(map(str, self.parts)))
        return re.sub(r"(?<=\)) (?=[.,])", "", text)


Block = Methods | Heading | Paragraph | Topics | Table | Chart | Gallery


@dataclass(frozen=True)
class Section:
    name: str  # its anchor
    title: str
    blocks: Sequence[Block]
    folded: bool = False


def section(name: str, title: str, lead: str, *blocks: Block | None) -> Section | None:
    """A section of the blocks that had data; with none, there is no section."""
    present = [block for block in blocks if block]
    opening = [Paragraph(lead)] if lead else []
    return Section(name, title, [*opening, *present]) if present else None


def text_table(
    title: str, columns: Sequence[str], rows: Iterable[Sequence[str]], note: str = ""
) -> Table | None:
    """Columns that no row fills are left out."""
    texts = list(rows)
    if not texts:
        return None
    used = [any(column) for column in zip(*texts, strict=True)]
    body = [Row([Cell(text) for text in compress(row, used)]) for row in texts]
    return Table(title, [*compress(columns, used)], body, sum(used), note)
