"""Measure how text-to-image models depict occupations. Only the names below are public."""

from bafis.api import audit, rank
from bafis.api import open as open
from bafis.core.errors import BafisError
from bafis.notebook.generate import generate

# `open` is public too, but a star import must not hide the built-in one.
__all__ = ["BafisError", "audit", "generate", "rank"]
