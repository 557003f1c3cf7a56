"""The findings."""

from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import Bullets, Section, section
from bafis_metrics.report.claims import claims


def build(audit: Audit) -> Section | None:
    lead = (
        "Square brackets hold 95% intervals. A difference is claimed only where two intervals "
        "don't overlap; where they do, there may still be one."
    )
    # The page's banner already carries the caveat.
    sentences = [sentence for sentence in claims(audit) if sentence != audit.caveat]
    return section("findings", "Findings", lead if audit.models else "", Bullets(sentences))
