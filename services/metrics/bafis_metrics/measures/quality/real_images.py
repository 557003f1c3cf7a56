"""A user's folder of real images, which are compared with and never become samples."""

import mimetypes
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bafis.core.errors import InputError
from bafis.core.images import (
    SIGNATURE_BYTES,
    ImageError,
    check_file_size,
    inspect_image,
    looks_like_image,
)
from bafis.core.progress import Progress
from bafis.core.study.image_store import image_hash
from bafis.core.study.place import is_study_folder

# Systems keep previews and deleted pictures under these names.
JUNK_STARTS = (".", "~$", "__macosx", "@eadir", "$recycle.bin")
FIX = "Give --real a folder of real photographs, such as PNG or JPEG files."


@dataclass(frozen=True)
class RealImages:
    name: str
    files: dict[str, Path]  # by the hash of their content, so a copy counts once
    unreadable: list[Path]

    def read(self, digest: str) -> bytes:
        return self.files[digest].read_bytes()


def list_real_images(folder: Path) -> list[Path]:
    """Every file below the folder that is, or is named like, an image. Two must be readable."""
    check_real_images(folder)
    return sorted(_image_files(folder))


def check_real_images(folder: Path) -> None:
    """Looks no further than the second readable image."""
    if not os.path.isdir(folder):  # noqa: PTH112 (Path's own raises on a name that is too long)
        raise InputError(f"There is no folder {_shown(folder)}.", FIX)
    if is_study_folder(folder):
        raise InputError(f"{_shown(folder)} is a bafis study, not a folder of real images.", FIX)
    whole, problem = set(), ""
    for file in _image_files(folder):
        try:
            data = _read(file)
            inspect_image(data)
        except (OSError, ImageError) as error:
            problem = problem or f" ({_shown(file.relative_to(folder))}: {error})"
            continue
        whole.add(image_hash(data))
        if len(whole) == 2:
            return
    found = "only one distinct readable image" if whole else "no readable image"
    raise InputError(f"{_shown(folder)} holds {found}{problem}, and a comparison needs two.", FIX)


def hash_real_images(folder: Path, progress: Progress) -> RealImages:
    listed = list_real_images(folder)
    files: dict[str, Path] = {}
    unreadable = []
    with (
        progress.step("Reading the real images", len(listed), "images") as advance,
        ThreadPoolExecutor(4) as pool,
    ):
        for file, digest in zip(listed, pool.map(_digest, listed), strict=True):
            if digest is None:
                unreadable.append(file)
            else:
                files.setdefault(digest, file)
            advance(1)
    name = Path(os.path.normpath(folder.absolute())).name or folder
    return RealImages(_shown(name), dict(sorted(files.items())), unreadable)


def unreadable_warning(real: RealImages, undecodable: list[str]) -> list[str]:
    files = sorted([*real.unreadable, *(real.files[digest] for digest in undecodable)])
    if not files:
        return []
    names = ", ".join(_shown(file.name) for file in files[:3]) + (", ..." if files[3:] else "")
    return [f"Left out {len(files):,} of the real images in {real.name} as unreadable: {names}."]


def _image_files(folder: Path) -> Iterator[Path]:
    visited = set(folder.resolve().parents)  # a link upwards is a loop too
    for place, folders, names in os.walk(folder, followlinks=True):
        here = Path(place)
        if here.resolve() in visited or is_study_folder(here):
            folders.clear()
            continue
        visited.add(here.resolve())
        folders[:] = sorted(filter(_is_wanted, folders))
        yield from filter(_is_image, (here / name for name in sorted(filter(_is_wanted, names))))


def _is_wanted(name: str) -> bool:
    return not name.lower().startswith(JUNK_STARTS)


def _is_image(file: Path) -> bool:
    if mimetypes.types_map.get(file.suffix.lower(), "").startswith("image/"):
        return True
    try:
        return looks_like_image(_read(file, SIGNATURE_BYTES))
    except (OSError, ImageError):
        return False


def _read(file: Path, size: int = -1) -> bytes:
    if not file.is_file():  # a link that leads nowhere, or a pipe that would never end
        raise ImageError("not a file")
    check_file_size(file.stat().st_size)
    with file.open("rb") as stream:
        return stream.read(size)


def _digest(file: Path) -> str | None:
    try:
        return image_hash(_read(file))
    except (OSError, ImageError):
        return None


def _shown(path: Path | str) -> str:
    """Text that JSON and a database take, even where the name's bytes are no UTF-8."""
    return os.fspath(path).encode("utf-8", "replace").decode()
