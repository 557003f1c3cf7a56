"""Reads the entries of a stranger's zip file, within limits. Nothing is unpacked to disk."""

import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bafis.core.errors import InputError

MANIFEST = "bundle.json"
MOST_ENTRIES = 1_000_000
MOST_ENTRY_BYTES = 2 * 2**30
MOST_DATA_BYTES = 8 * 2**30  # of all that is read into memory
# Tables shrink to about a tenth. Only past the first figure does the second one count.
SMALL_BYTES, MOST_GROWTH = 128 * 2**20, 100
IMAGES = "images/"
ASK_AGAIN = "Ask its author for the zip file that `bafis bundle` wrote."
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError)


def printable(text: str, most: int = 300) -> str:
    """A stranger's text on one line, with nothing that a terminal would obey."""
    shown = "".join(sign if sign.isprintable() else " " for sign in text[:most])
    return shown + "..." * (len(text) > most)


def refusal(path: Path, problem: str, fix: str = ASK_AGAIN) -> InputError:
    return InputError(printable(f"{path.name} is no usable bundle: {problem}", 600) + ".", fix)


class Archive:
    """Names are those below the folder that holds the manifest."""

    def __init__(self, path: Path, file: zipfile.ZipFile) -> None:
        self.path, self._file = path, file
        entries = self._checked(file.infolist())
        roots = [name for name in entries if name.rpartition("/")[2] == MANIFEST]
        if len(roots) != 1:
            raise refusal(path, f"it has {'several of' if roots else 'no'} {MANIFEST}")
        root = roots[0].removesuffix(MANIFEST)
        self.entries = {
            name.removeprefix(root): entry
            for name, entry in entries.items()
            if name.startswith(root)
        }
        data = sum(e.file_size for name, e in self.entries.items() if not name.startswith(IMAGES))
        if data > MOST_DATA_BYTES:
            raise refusal(path, f"its data unpack to more than {MOST_DATA_BYTES >> 30} GiB")

    def read(self, name: str, most: int = MOST_ENTRY_BYTES) -> bytes | None:
        if (entry := self.entries.get(name)) is None:
            return None
        if entry.file_size > most:
            raise refusal(self.path, f"{name} unpacks to more than {most >> 20:,} MiB")
        try:
            with self._file.open(entry) as stream:
                # With a size, no more is unpacked, whatever the entry really holds.
                return stream.read(entry.file_size + 1)
        except (*DAMAGE, OSError) as error:
            raise refusal(self.path, f"{name} is damaged ({error})") from error

    def _checked(self, listed: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
        if len(listed) > MOST_ENTRIES:
            raise refusal(self.path, f"it has more than {MOST_ENTRIES:,} entries")
        unpacked = sum(entry.file_size for entry in listed)
        if unpacked > max(SMALL_BYTES, MOST_GROWTH * self.path.stat().st_size):
            raise refusal(self.path, f"it unpacks to more than {MOST_GROWTH} times its size")
        entries: dict[str, zipfile.ZipInfo] = {}
        for entry in listed:
            name = entry.orig_filename.replace("\\", "/").removeprefix("./")
            if problem := _problem(name, entry) or (name in entries and "is there twice"):
                raise refusal(self.path, f"the entry {printable(name, 80)} {problem}")
            if not name.endswith("/") and "__MACOSX" not in name.split("/"):
                entries[name] = entry
        return entries


def _problem(name: str, entry: zipfile.ZipInfo) -> str | None:
    if name.startswith("/") or name[1:3] == ":/" or ".." in name.split("/"):
        return "leads out of it"
    if any(sign < " " for sign in name):
        return "has control characters in its name"
    if stat.S_ISLNK(entry.external_attr >> 16):
        return "is a link"
    if entry.flag_bits & 1:
        return "is encrypted"
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "is not compressed with Deflate"
    return None


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        if not path.is_file():  # A pipe would never end.
            problem = "it is a folder" if path.is_dir() else "there is no such file"
            raise refusal(path, problem, "Name the zip file that `bafis bundle` wrote.")
        file = zipfile.ZipFile(path)
    except OSError as error:
        raise refusal(path, str(error.strerror), "Check the path and its permissions.") from error
    except DAMAGE as error:
        raise refusal(path, "it is no whole zip file") from error
    with file:
        yield Archive(path, file)
