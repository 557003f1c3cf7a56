"""The findings."""

from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import Section, Topics, section
from bafis_metrics.report.claims import by_topic


def build(audit: Audit) -> Section | None:
    lead = (
        "Square brackets hold 95% intervals. A difference is claimed only where two intervals "
        "don't overlap; where they do, there may still be one."
    )
    return section("findings", "Findings", lead if audit.models else "", Topics(by_topic(audit)))
