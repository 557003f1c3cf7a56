"""Scaled copies of the images, and their cache on disk."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from PIL import Image

from bafis.core.files import write_whole
from bafis.core.images import decode_image
from bafis.core.study.image_store import ImageStore

MOST_BYTES = 500_000_000
KEPT_SHARE = 0.8  # Making room lists the whole folder, so it should be rare.
END_OF_JPEG = b"\xff\xd9"

log = logging.getLogger(__name__)

MOST_AT_ONCE = 4  # Each holds a decoded original in memory.


class RenditionCache:
    """Holds up to MOST_BYTES. Any file in it can be made again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._bytes: int | None = None  # counted at the first write
        self._warned = False

    def read(self, image_hash: str) -> bytes | None:
        try:
            data = self._path(image_hash).read_bytes()
        except OSError:
            return None
        return data if data.endswith(END_OF_JPEG) else None  # A power cut can truncate it.

    def keep(self, image_hash: str, data: bytes) -> None:
        try:
            with self._lock:
                write_whole(self._path(image_hash), data)
                if self._bytes is None or self._bytes + len(data) > MOST_BYTES:
                    self._bytes = self._make_room()
                else:
                    self._bytes += len(data)
        except OSError as error:
            if not self._warned:
                self._warned = True
                log.warning(
                    "%s can't be written (%s), so pictures are scaled again for every request.",
                    self._folder,
                    error.strerror,
                )

    def _make_room(self) -> int:
        """Deletes the oldest files if there are too many, and returns the bytes that are left."""
        files = []
        for path in self._folder.glob("*/[!.]*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                files.append((status.st_mtime_ns, status.st_size, path))
        total = sum(size for _, size, _ in files)
        if total > MOST_BYTES:
            for _, size, path in sorted(files):
                path.unlink(missing_ok=True)
                total -= size
                if total <= MOST_BYTES * KEPT_SHARE:
                    break
        return total

    def _path(self, image_hash: str) -> Path:
        return self._folder / image_hash[:2] / image_hash


class ScaledImages:
    """Blocking and thread-safe. `render` makes a JPEG of a picture."""

    def __init__(
        self, images: ImageStore, folder: Path, render: Callable[[Image.Image], bytes]
    ) -> None:
        self.cache = RenditionCache(folder)
        self._images = images
        self._render = render
        self._slots = threading.Semaphore(min(MOST_AT_ONCE, os.cpu_count() or 1))

    def get(self, image_hash: str) -> bytes:
        """Raises FileNotFoundError or ImageError if the original is lost or damaged."""
        if kept := self.cache.read(image_hash):
            return kept
        original = self._images.read(image_hash)  # Waiting for S3 takes no slot.
        with self._slots:
            # Another request may have made it while this one waited.
            if kept := self.cache.read(image_hash):
                return kept
            data = self._render(decode_image(original))
            self.cache.keep(image_hash, data)
        return data
