"""How clear each model's faces are, from the scores that the faces service stored."""

from bafis_metrics.measures.measure import Measure
from bafis_metrics.wording import Unit

MEASURES = (
    Measure(
        "face_quality",
        "face quality",
        Unit(1, 2),
        "higher",
        "quality",
        "quality",
        section="quality",
        meaning="Face quality is how well a face lends itself to recognition, not how it looks.",
        question="How clear are each model's faces?",
        lead="have clearer faces",
    ),
)
