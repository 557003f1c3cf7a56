"""A study: one database and one store of images."""

from bafis.core.study.place import Place
from bafis.core.study.reading import read_study
from bafis.core.study.study import Study, open_study

__all__ = ["Place", "Study", "open_study", "read_study"]
