"""What the figures leave out: measures, files, and warnings."""

from bafis.core.phrases import count
from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import MOST_LISTED, Section, section, text_table


def build(audit: Audit) -> Section | None:
    summary = audit.summary
    return section(
        "gaps",
        "What is missing",
        "",
        text_table(
            "Not measured",
            ("Measure", "Why", "Fix"),
            ((gap.measure, gap.reason, gap.fix) for gap in summary.not_measured),
        ),
        text_table(
            count(len(summary.skipped), "skipped file"),
            ("File", "Why"),
            ((skipped.file, skipped.reason) for skipped in summary.skipped[:MOST_LISTED]),
            f"The first {MOST_LISTED} are listed; “bafis audit --json” gives all."
            * (len(summary.skipped) > MOST_LISTED),
        ),
        text_table(
            "Exact copies",
            ("Model", "Images", "Copies", "Within one prompt", "Across prompts"),
            (
                (
                    one.model,
                    *(f"{n:,}" for n in (one.images, one.copies, one.within_prompts)),
                    f"{one.copies - one.within_prompts:,}",
                )
                for one in summary.copies
            ),
            "A copy has the same bytes as an earlier image of its model. Within one prompt it is "
            "in no figure; across prompts it counts for each.",
        ),
        text_table("Warnings", (), ((warning,) for warning in summary.warnings)),
    )
