"""Made-up results of alignment and quality."""

import polars as pl

from bafis.core.face_table import face_schema
from bafis.core.results import RESULT_SCHEMA
from bafis.core.summary import AuditSummary
from tests.metrics.report.studies import Example

TEXTS = ("", "_direct", "_indirect", "_english", "_reference")


def row(measure, instrument, estimate, margin=None, model="a", n=400, **keys):
    bounds = {} if margin is None else {"low": estimate - margin, "high": estimate + margin}
    named = {"measure": measure, "instrument": instrument, "model": model}
    return named | {"estimate": estimate, "n": n} | bounds | keys


def alignment_rows(model, encoder, own, german_drop=0.0, margin=0.003):
    for step, text in enumerate(TEXTS):
        for language, drop in {None: german_drop / 2, "en": 0, "de": german_drop}.items():
            if (text, language) != ("_english", "en"):
                score = own - 0.008 * step - drop * (step < 3)
                yield row(f"alignment{text}", encoder, score, margin, model, language=language)
    yield row("alignment", encoder, own, margin, model, occupation="nurse")
    between = {"attribute": "alignment", "value": "en", "language": "de"}
    yield row("language_difference", encoder, -german_drop, margin, model, **between)


def quality_rows(model, step=0):
    return [
        row("fid", "Inception v3", 77.3 + 7 * step, None, model, reference="FFHQ"),
        row("inception_score", "Inception v3", 3.1 + step / 9, None, model),
        row("fd_dinov2", "DINOv2", 1210.5 + 90 * step, None, model, reference="photos"),
        row("kid", "Inception v3", 0.05 + step / 99, 0.004, model, reference="photos"),
        row("kid", "DINOv2", 2.4 + step / 7, 0.4, model, reference="photos"),
        row("diversity", "DINOv2", 0.31 + step / 30, 0.01, model, n=4228),
        row("face_quality", "MagFace", 23.5 + step / 4, 0.1, model, n=4101),
    ]


def unlabelled(rows, **summary):
    """An audit in which no face was looked for."""
    summary = AuditSummary(instrument="none", images_read=400, images_with_face=0, **summary)
    return Example(
        face_schema().to_frame(), summary, pl.DataFrame(list(rows), schema=RESULT_SCHEMA)
    )
