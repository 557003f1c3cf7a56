"""What becomes of the attributes that an unavailable judge could not answer."""

from collections.abc import Sequence
from dataclasses import replace

from bafis.core.attributes import ATTRIBUTES
from bafis.core.questions.question import Asked
from bafis.core.results import NotMeasured
from bafis.core.study import Study
from bafis.core.study.frames import FaceSource, face_frame
from bafis.core.study.truth_answers import current_answers


def left_to_people(
    study: Study, asked: Sequence[Asked], source: FaceSource, failures: Sequence[NotMeasured]
) -> tuple[tuple[Asked, ...], list[NotMeasured]]:
    """What the audit goes on to ask, and what is not measured, given the judge's `failures`.

    What the face instrument gives stays with it if the judge fails.
    """
    people = {one.attribute.name: one.attribute for one in asked if one.by == "people"}
    if not people:
        return tuple(asked), list(failures)
    kept = set()
    if usual := people.keys() & ATTRIBUTES:
        faces = face_frame(study, source)
        kept = {name for name in usual if faces[name].count()}
    answers = current_answers(study, people)
    answered = {name for answer in answers for name, label in answer.labels.items() if label}

    gaps = []
    for gap in failures:
        name = gap.measure
        if name in kept | answered:
            instead = source.name if name in kept else "people's answers"
            reason = f"{gap.reason} The figures for {name} come from {instead}."
            gap = NotMeasured(f"{name} (judge)", reason, gap.fix)
        elif name in people:
            gap = replace(gap, fix=f"{gap.fix} Or run `bafis label` and answer yourself.")
        gaps.append(gap)
    return tuple(one for one in asked if one.attribute.name not in kept), gaps
