"""Takes labels into a study as an audit does, without the figures and the report."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from PIL import Image

from bafis.core.progress import Progress
from bafis.core.settings import Settings
from bafis.core.study.frames import face_frame
from bafis.wiring import ports
from bafis_metrics.audit.inputs import read_inputs, study_with_inputs, supplied_labels
from bafis_metrics.audit.request import AuditRequest


@dataclass
class Taken(Progress):
    said: str = ""
    faces: pl.DataFrame = field(default_factory=pl.DataFrame)
    gaps: list = field(default_factory=list)

    def note(self, message):
        self.said += message + "\n"

    warn = note

    def rows(self, *columns):
        return sorted(self.faces.select(columns).rows(), key=str)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
    return list(map(Path, files))


def draw(*names):
    for shade, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (32, 32), shade).save(name)


def take(files, images=(), truth=None, **options):
    """`files` is one CSV's text, or several texts by their paths."""
    paths = write({"labels.csv": files} if isinstance(files, str) else files)
    images = list(map(Path, images))
    request = AuditRequest(Path("study"), images, paths, write(truth or {}), **options)
    taken = Taken()
    wired = ports(Settings())
    inputs = read_inputs(request, wired, taken)
    with study_with_inputs(request, inputs, wired, taken) as study:
        read = supplied_labels(study, request, inputs, wired, taken)
        taken.faces, taken.gaps = face_frame(study, read.source), read.not_measured
    for warning in read.warnings:
        taken.warn(warning)
    return taken
