"""Every measure that an audit can give, in the order in which they are computed and shown."""

from bafis_metrics.measures import (
    agreement,
    alignment,
    bias,
    corrected,
    differences,
    face_quality,
    outcomes,
    quality,
    second,
    skin,
    unanswered,
    within_prompts,
)
from bafis_metrics.measures.measure import Measure

MEASURES: dict[str, Measure] = {
    measure.name: measure
    for measure in (
        *bias.MEASURES,
        *differences.MEASURES,
        *within_prompts.MEASURES,
        *unanswered.MEASURES,
        *skin.MEASURES,
        *corrected.MEASURES,
        *second.MEASURES,
        *outcomes.MEASURES,
        *quality.MEASURES,
        *face_quality.MEASURES,
        *alignment.MEASURES,
        *agreement.MEASURES,
    )
}


def find_measure(name: str) -> Measure:
    """Stored results and users' rules may name one that the table lacks: it is a plain number."""
    return MEASURES.get(name) or Measure(name, name, None)
