"""Copies a study between folders and a cluster."""

from bafis.core.study.copying.run import copy_study

__all__ = ["copy_study"]
