"""Images in memory as the files that they would be: their bytes and their names."""

import io
import os
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image

from bafis.core.errors import InputError
from bafis.core.study.image_store import image_hash
from bafis.core.tables import column_key
from bafis.notebook.rows import Row, text

NAME_KEYS = ("file", "file_name", "filename", "file_path", "path", "image_path")
PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
TIFF_MODES = ("CMYK", "F", "I")


def is_picture(value: object) -> bool:
    """Hugging Face gives a dict where it is told not to decode."""
    undecoded = isinstance(value, Mapping) and value.keys() == {"bytes", "path"}
    return undecoded or isinstance(value, Image.Image | bytes)


def picture_key(row: Row) -> Any:
    keys = [key for key, cell in row.items() if is_picture(cell)]
    return "image" if "image" in keys else next(iter(keys), None)


def take_name(row: dict[Any, Any]) -> str | None:
    """Removes the file's name from the row."""
    keys = {column_key(str(key)): key for key in row}
    return next((text(row.pop(keys[key])) for key in NAME_KEYS if key in keys), None)


def read_picture(picture: Any) -> tuple[bytes, str]:
    """Its bytes, and the path that it came from or else a name made of its content."""
    try:
        if isinstance(picture, Mapping):
            path, data = picture["path"], picture["bytes"] or Path(picture["path"]).read_bytes()
        elif isinstance(picture, bytes):
            path, data = None, picture
        elif isinstance(picture, Image.Image):
            path = getattr(picture, "filename", None)
            data = (path and _unchanged_file(picture, path)) or _encoded(picture)
        else:
            path, data = picture, Path(picture).read_bytes()
    except (OSError, ValueError, TypeError, SystemError) as error:
        raise InputError(
            f"An image can't be read: {error}.", "Leave it out, or open it anew."
        ) from error
    if not path:
        return data, f"image-{image_hash(data)[:16]}.png"
    name = os.fsdecode(path)
    return data, name if isinstance(picture, Mapping) else str(Path(name).absolute())


def relative_names(paths: Sequence[str]) -> list[str]:
    """Absolute paths lose the folder that they share, as if that folder were imported."""
    split = [PurePosixPath(path.replace("\\", "/").replace("\0", "")) for path in paths]
    folders = [path.parent.parts for path in split if path.is_absolute()]
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071 (these are tuples of names)
    below = (path.parts[shared * path.is_absolute() :] for path in split)
    # Leading dots would hide a file, or lead out of the folder.
    kept = (filter(None, (name.lstrip("./~") for name in parts)) for parts in below)
    return ["/".join(parts) or "image" for parts in kept]


def told_apart(names: Sequence[str]) -> list[str]:
    """A name that several images have gets a numbered folder, and so still ends as it did."""
    total, seen = Counter(name.casefold() for name in names), Counter[str]()
    distinct = []
    for name in names:
        seen[key := name.casefold()] += 1
        distinct.append(posixpath.join(str(seen[key]), name) if total[key] > 1 else name)
    return distinct


def _unchanged_file(picture: Image.Image, path: str) -> bytes | None:
    """So that the image is the same sample as its file, whether or not it has been loaded."""
    with suppress(OSError):
        data = Path(os.fsdecode(path)).read_bytes()
        with Image.open(io.BytesIO(data)) as saved:
            alike = (saved.size, saved.mode, 0) == (picture.size, picture.mode, picture.tell())
            unloaded = getattr(picture, "tile", None)
            if alike and (unloaded or saved.tobytes() == picture.tobytes()):
                return data
    return None


def _encoded(picture: Image.Image) -> bytes:
    picture.load()
    kept = {key: picture.info[key] for key in ("exif", "icc_profile") if picture.info.get(key)}
    file = io.BytesIO()
    if picture.mode in TIFF_MODES:
        picture.save(file, "TIFF", **kept)
    else:
        usual = picture if picture.mode in PNG_MODES else picture.convert("RGB")
        usual.save(file, "PNG", compress_level=1, **kept)
    return file.getvalue()
