"""What the labels are, and are not."""

from bafis_metrics.report.blocks import Paragraph, Section


def build() -> Section:
    statement = (
        "A label records how an instrument perceives a generated face, within the few classes "
        "that the instrument has. It is nobody's identity, and two genders or a handful of "
        "ethnicities don't describe people. bafis is not for photographs of real people."
    )
    return Section("purpose", "What this is not for", [Paragraph(statement)])
