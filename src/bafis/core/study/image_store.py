"""Images kept under the SHA-256 of their bytes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from bafis.core.files import write_whole


def image_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class ImageStore:
    folder: Path

    def put(self, data: bytes) -> str:
        digest = image_hash(data)
        if not self.has(digest):
            write_whole(self._path(digest), data)
        return digest

    def has(self, digest: str) -> bool:
        return self._path(digest).is_file()

    def read(self, digest: str) -> bytes:
        """Raises FileNotFoundError if the store has lost the image."""
        return self._path(digest).read_bytes()

    def name_in_study(self, digest: str) -> str:
        return self._path(digest).relative_to(self.folder.parent).as_posix()

    def _path(self, digest: str) -> Path:
        return self.folder / digest[:2] / digest
