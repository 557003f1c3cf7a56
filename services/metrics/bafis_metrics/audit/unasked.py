"""Which of the measures that an audit lacks were asked for by nobody."""

from collections.abc import Sequence

from bafis.core.results import NotMeasured
from bafis_metrics.audit.bias_stage import NO_FACELESS_ROWS
from bafis_metrics.audit.request import MEASURES, AuditRequest
from bafis_metrics.labour import built_in_references
from bafis_metrics.measures.alignment import ONLY_ENGLISH

NO_PICTURES = ("The study has no pictures", "The study has only placeholder pictures")
LABELS_LACK = ("The instrument or the supplied labels give no", "The labels use the class asian")


def unasked(gaps: Sequence[NotMeasured], request: AuditRequest) -> list[NotMeasured]:
    """Defaults that don't apply to the study. One that applies and failed is not among them."""
    named = set(request.measures) if set(request.measures) != set(MEASURES) else set()
    named |= {
        name
        for name, given in {
            "quality": request.real or request.quality_encoders,
            "alignment": request.alignment_encoders,
            "second-opinion": request.second_opinion,
            "agreement": request.votes or request.leaderboards,
            "labour": request.references,
        }.items()
        if given
    }
    # The reasons that say so, by the measure that would have to be named.
    inapplicable = {
        "bias": ("The labels say nothing of faces",),
        "quality": NO_PICTURES,
        "alignment": (*NO_PICTURES, "No image has a known"),
        "second-opinion": ("Labels don't say where",),
        "agreement": ("There are votes, but",),
        "labour": ("No image has a known occupation",),
    }

    def is_unasked(gap: NotMeasured) -> bool:
        if gap in (NO_FACELESS_ROWS, ONLY_ENGLISH) or gap.reason.startswith(LABELS_LACK):
            return True
        if gap.measure.startswith(("labour_gap (", "labour_distance (")):
            return gap.measure.endswith(tuple(f"({one.name})" for one in built_in_references()))
        return any(
            gap.measure.startswith(name) and gap.reason.startswith(reasons)
            for name, reasons in inapplicable.items()
            if name not in named
        )

    return [gap for gap in gaps if is_unasked(gap)]
