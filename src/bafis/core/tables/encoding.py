"""Text from bytes, in the encodings that editors and spreadsheets save."""

import re

from bafis.core.errors import InputError

FORMATS_FIX = "Give a CSV, TSV, JSON, JSON Lines, xlsx or Parquet file."
_FIX = "Save it as UTF-8 (in Excel: CSV UTF-8)."
# Each further candidate makes a file with few accents likelier to be misread.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "mac_roman", "cp850"),
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp932", "cp949", "gb18030", "big5"),
)


def decode(data: bytes, name: str) -> str:
    """The text, without a byte-order mark and with \\n for every line ending."""
    import chardet

    encoding = chardet.detect(
        data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS, no_match_encoding=None
    )["encoding"]
    if encoding is None:
        raise InputError(f"{name} is not a table, or its text is damaged.", FORMATS_FIX)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(f"{name}, line {line}: the text is damaged.", _FIX) from None
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise InputError(
            f"{name}, line {line}: there is a zero byte, so the file is damaged or is not text.",
            _FIX,
        )
    if "\r" in text:  # Python's csv module doubles it on Windows.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")


def without_fence(text: str) -> str:
    """Text that was pasted from a chat, with its lines where they were."""
    fenced = re.fullmatch(r"```\w*(\n.*\n)```\s*", text, re.DOTALL)
    return fenced[1] if fenced else text
