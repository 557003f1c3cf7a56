"""Tables as CSV and arrays as .npy, which read back exactly. Readers raise ValueError."""

import io
import math
from codecs import BOM_UTF8

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.lib import format as npy
from numpy.typing import NDArray

MOST_ROWS = 10_000_000
MOST_COLUMNS = 300
MOST_DIMENSIONS = 8192
# A spreadsheet would run such text as a formula, or lose it. An apostrophe goes before it.
NEEDS_MARK = r"^([=+\-@\t\r']|$)"


def to_csv(frame: pl.DataFrame) -> bytes:
    text = cs.string()
    marked = pl.when(text.str.contains(NEEDS_MARK)).then(text.str.replace("^", "'")).otherwise(text)
    return frame.with_columns(marked).write_csv().encode()


def from_csv(data: bytes, schema: pl.Schema) -> pl.DataFrame:
    """A column that the file lacks is empty: a later version may have added it."""
    data = data.removeprefix(BOM_UTF8)
    header = data[: 2**16].partition(b"\n")[0].strip().decode().replace('"', "").split(",")
    if header[0] not in schema or len(header) > MOST_COLUMNS or len(set(header)) < len(header):
        raise ValueError(f"its first line should be {','.join(schema)}")
    # Short lines are filled with empty cells, which take memory too.
    if (rows := data.count(b"\n")) > MOST_ROWS or rows * len(header) > 2 * len(data):
        raise ValueError(f"it has more than {MOST_ROWS:,} rows, or mostly blank lines")
    known = {name: kind for name, kind in schema.items() if name in header}
    frame = pl.read_csv(data, infer_schema=False, schema_overrides=known, columns=list(known))
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    frame = pl.concat([schema.to_frame(), frame], how="diagonal")
    return frame.with_columns(cs.string().str.strip_prefix("'"))


def to_npy(array: NDArray[np.floating]) -> bytes:
    buffer = io.BytesIO()
    npy.write_array(buffer, np.ascontiguousarray(array), (1, 0), allow_pickle=False)
    return buffer.getvalue()


def from_npy(data: bytes, kind: str) -> NDArray[np.floating]:
    """A matrix of this type. Unlike `np.load`, it never allocates what a header claims."""
    stream = io.BytesIO(data)
    npy.read_magic(stream)
    shape, by_column, found = npy.read_array_header_1_0(stream)
    if found != np.dtype(kind) or by_column or len(shape) != 2:
        raise ValueError(f"it is no matrix of {np.dtype(kind).name}")
    if not 0 < shape[1] <= MOST_DIMENSIONS:
        raise ValueError(f"a row may have 1 to {MOST_DIMENSIONS:,} numbers")
    if math.prod(shape) * found.itemsize != len(data) - stream.tell():
        raise ValueError("its size is not what its header says")
    return np.frombuffer(data, kind, offset=stream.tell()).reshape(shape)
