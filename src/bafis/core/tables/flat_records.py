"""The fast way through JSON, for flat records whose keys keep one order.

Polars would pass over a repeated or unknown key and print nested values in a form of its own,
so the text is first matched against a pattern that has none of those.
"""

import io
import re

import polars as pl

from bafis.core.tables.limits import check_shape
from bafis.core.tables.names import column_key

_ESCAPE = r"\\[^u]|\\u[^dD]|\\u[dD][0-7]|\\u[dD][89abAB]..\\u[dD][c-fC-F]"
_NUMBER = r"-?[0-9]{1,15}(?:\.[0-9]+)?(?:[eE]-[0-9]{1,2})?"
_SCALAR = rf'(?:"(?:[^"\\\n]|{_ESCAPE})*"|{_NUMBER}|true|false|null)'
_KEY = re.compile(r'[{,]\s*"([\w -]{1,100})"\s*:')
_SAMPLE_CHARACTERS = 100_000
_MOST_KEYS = 50


def read_flat_records(text: str, name: str) -> tuple[pl.DataFrame, pl.Series | None] | None:
    keys = list(dict.fromkeys(_KEY.findall(text, 0, _SAMPLE_CHARACTERS)))
    if not 0 < len(set(map(column_key, keys))) == len(keys) <= _MOST_KEYS:
        return None
    is_lines = text.startswith("{")
    gap = r"[ \t]*" if is_lines else r"[ \t\n]*"
    fields = "".join(rf'(?:"{key}"{gap}:{gap}{_SCALAR}{gap},?{gap})?' for key in keys)
    record = rf"\{{{gap}{fields}\}}"
    pattern = (
        rf"\A{record}(?:\n{record})+\n*\z"
        if is_lines
        else rf"\A{gap}\[{gap}{record}(?:{gap},{gap}{record})*{gap}\]{gap}\z"
    )
    if not pl.Series([text]).str.contains(pattern).item():
        return None
    check_shape(name, text.count("{"), len(keys))
    schema = dict.fromkeys(keys, pl.String)
    source = io.BytesIO(text.encode())
    try:
        if not is_lines:
            return pl.read_json(source, schema=schema), None
        frame = pl.read_ndjson(source, schema=schema)
    except pl.exceptions.PolarsError:
        return None  # The exact reader names the place.
    return frame, pl.int_range(1, frame.height + 1, eager=True)
