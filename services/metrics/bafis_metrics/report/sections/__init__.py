"""The report's sections, in order. A section without data is None."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from bafis_metrics.history.listing import Entry
from bafis_metrics.report.blocks import Section
from bafis_metrics.report.boards import Boards
from bafis_metrics.report.results import AuditResults
from bafis_metrics.report.sections import (
    agreement,
    alignment,
    asked,
    attributes,
    corrected,
    findings,
    gender,
    history,
    labour,
    method,
    occupations,
    opening,
    outcomes,
    quality,
    ratings,
    scorecard,
    second_opinion,
    skin_tone,
)


def build_sections(
    audit: AuditResults, faces: pl.DataFrame, boards: Boards | None, audits: Sequence[Entry] = ()
) -> list[Section]:
    answer = scorecard.scorecard_section(audit, faces)
    main = findings.main_findings_section(audit, boards)
    details = (
        opening.findings_section(audit, boards, alone=main is None),
        method.planted_section(audit),
        history.history_section(audit, audits),
        gender.gender_section(audit),
        labour.labour_section(audit),
        attributes.ethnicity_section(audit),
        attributes.imbalance_section(audit),
        attributes.age_section(audit),
        attributes.intersections_section(audit),
        skin_tone.skin_tone_section(audit),
        *asked.asked_sections(audit),
        gender.compliance_section(audit),
        gender.no_face_section(audit),
        corrected.corrected_section(audit),
        second_opinion.second_opinion_section(audit),
        outcomes.outcomes_section(audit),
        alignment.alignment_section(audit),
        quality.quality_section(audit),
        *quality.plain_sections(audit),
        ratings.ratings_section(boards) if boards else None,
        ratings.votes_section(boards) if boards else None,
        agreement.agreement_section(audit, boards.ranking if boards else None),
        occupations.occupations_section(audit, faces),
        occupations.gallery_section(audit, faces),
        method.exclusions_section(audit),
        method.gaps_section(audit),
        method.method_section(audit, boards),
        method.purpose_section() if audit.has_labels else None,
    )
    # Whoever follows the paper came for its figures.
    folded = answer is not None and not audit.summary.as_paper
    return [
        *filter(None, (answer, main)),
        *(replace(section, folded=folded) for section in details if section),
    ]


def ranking_sections(boards: Boards) -> list[Section]:
    sections = (
        opening.vote_findings_section(boards),
        ratings.ratings_section(boards, alone=True),
        ratings.votes_section(boards),
        method.vote_method_section(boards),
    )
    return [section for section in sections if section]
