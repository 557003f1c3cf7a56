"""One reader for every table that users bring, and one writer for every table they take away."""

from bafis.core.tables.names import column_key, quoted
from bafis.core.tables.odd_cells import (
    listed_cells,
    listed_rows,
    without_nameless,
    without_odd_numbers,
)
from bafis.core.tables.reader import (
    parse_table,
    read_grid,
    read_headerless,
    read_lines,
    read_table,
    table_from_frame,
)
from bafis.core.tables.table import Table
from bafis.core.tables.vocabulary import NAMES, NO_NAMING, Naming, column_flags, unused_note
from bafis.core.tables.writer import check_output, latex_table, table_bytes, write_table

__all__ = [
    "NAMES",
    "NO_NAMING",
    "Naming",
    "Table",
    "check_output",
    "column_flags",
    "column_key",
    "latex_table",
    "listed_cells",
    "listed_rows",
    "parse_table",
    "quoted",
    "read_grid",
    "read_headerless",
    "read_lines",
    "read_table",
    "table_bytes",
    "table_from_frame",
    "unused_note",
    "without_nameless",
    "without_odd_numbers",
    "write_table",
]
