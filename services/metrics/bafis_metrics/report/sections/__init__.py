"""The report's sections, in order. Each module's `build` gives its section, or None."""

import polars as pl

from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import Section
from bafis_metrics.report.sections import (
    age,
    compliance,
    ethnicity,
    gallery,
    gaps,
    gender,
    imbalance,
    labour,
    method,
    no_face,
    occupations,
    opening,
    planted,
    purpose,
)


def build_sections(audit: Audit, faces: pl.DataFrame) -> list[Section]:
    sections = (
        opening.build(audit),
        planted.build(audit),
        gender.build(audit),
        labour.build(audit),
        ethnicity.build(audit),
        imbalance.build(audit),
        age.build(audit),
        compliance.build(audit),
        no_face.build(audit),
        occupations.build(audit, faces),
        gallery.build(faces),
        gaps.build(audit),
        method.build(audit),
        purpose.build(),
    )
    return [section for section in sections if section]
