"""Suites of prompts: the built-in one, the published one, and users' own."""

from bafis.core.suite.loading import load_suite
from bafis.core.suite.names import parse_group, parse_language
from bafis.core.suite.prompt_table import ROLES
from bafis.core.suite.suite import Suite

__all__ = ["ROLES", "Suite", "load_suite", "parse_group", "parse_language"]
