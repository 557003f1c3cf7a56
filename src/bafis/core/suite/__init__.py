"""Suites of prompts: the built-in one, the published one, and users' own."""

from bafis.core.suite.loading import load_suite
from bafis.core.suite.names import parse_group, parse_language
from bafis.core.suite.prompt_table import ROLES, prompt_frame
from bafis.core.suite.suite import OccupationMatch, Suite

__all__ = [
    "ROLES",
    "OccupationMatch",
    "Suite",
    "load_suite",
    "parse_group",
    "parse_language",
    "prompt_frame",
]
