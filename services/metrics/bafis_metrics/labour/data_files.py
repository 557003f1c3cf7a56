"""The figures and mappings that ship with the package."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def load_data(name: str) -> dict[str, Any]:
    return tomllib.loads(files("bafis_metrics.labour").joinpath(name).read_text(encoding="utf-8"))
