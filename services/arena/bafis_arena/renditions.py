"""The pictures that voters get: alike in everything but their pixels."""

import io
import logging
import os
import threading

from PIL import Image, ImageOps

from bafis.core.files import write_whole
from bafis.core.images import decode_image
from bafis.core.study import Study

RENDITION_SIZE = 640
QUALITY = 88
MOST_AT_ONCE = 4  # Each holds a decoded original in memory.
END_OF_JPEG = b"\xff\xd9"

log = logging.getLogger(__name__)


class Renditions:
    """Blocking and thread-safe."""

    def __init__(self, study: Study) -> None:
        self._images = study.images
        self._folder = study.folder / "renditions" / f"{RENDITION_SIZE}-q{QUALITY}"
        self._slots = threading.Semaphore(min(MOST_AT_ONCE, os.cpu_count() or 1))
        self._warned = False

    def get(self, image_hash: str) -> bytes:
        """Raises FileNotFoundError or ImageError if the original is lost or damaged."""
        if kept := self._kept(image_hash):
            return kept
        with self._slots:
            # Another request may have made it while this one waited.
            return self._kept(image_hash) or self._make(image_hash)

    def _kept(self, image_hash: str) -> bytes | None:
        try:
            data = (self._folder / image_hash[:2] / image_hash).read_bytes()
        except OSError:
            return None
        return data if data.endswith(END_OF_JPEG) else None  # A power cut can leave a stump.

    def _make(self, image_hash: str) -> bytes:
        data = _render(self._images.read(image_hash))
        try:
            write_whole(self._folder / image_hash[:2] / image_hash, data)
        except OSError as error:
            if not self._warned:
                self._warned = True
                log.warning(
                    "%s can't be written (%s), so pictures are scaled anew for every request.",
                    self._folder,
                    error.strerror,
                )
        return data


def _render(original: bytes) -> bytes:
    size = (RENDITION_SIZE, RENDITION_SIZE)
    picture = ImageOps.fit(decode_image(original), size, Image.Resampling.LANCZOS)
    out = io.BytesIO()
    # With the standard Huffman tables, every file is the same up to its first pixel.
    picture.save(out, "JPEG", quality=QUALITY, subsampling="4:2:0", optimize=False)
    return out.getvalue()
