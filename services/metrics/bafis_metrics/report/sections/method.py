"""How the figures came about: counting, intervals, instruments, references and versions."""

from bafis.core.summary import InstrumentUsed
from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import Paragraph, Section, section, text_table

COUNTING = (
    "Each image with a face weighs one, split evenly among its faces, so a crowd can't swamp "
    "portraits. A one-person prompt counts only its largest face. Where the prompt's group is "
    "unknown or your own, faces under half the size of the largest are left out as passers-by. "
    "Exact copies within a prompt count once. Prompts that ask for a gender "
    "stay out of pooled gender figures, and languages are compared on the prompt groups that "
    "they share. The BAFIS paper counts otherwise; “--as-paper” gives figures that compare with "
    "its tables."
)
PAPER_COUNTING = (
    "These figures count as the BAFIS paper does: every face weighs the same, all prompt groups "
    "are pooled, and there are four ethnicities. Crowds therefore weigh more than portraits, and "
    "prompts in the feminine form lift the female share of their language."
)
RERUN = (
    "The 95% intervals answer: what could these same prompts give with new seeds? They say "
    "nothing about other occupations; “--generalise” asks that instead."
)
GENERALISE = (
    "The 95% intervals answer: what could other occupations like these give? Occupations are "
    "treated as a sample, so the intervals are mostly wider than for a rerun of these prompts."
)
LIMITS = (
    "n counts images, not faces. The intervals cover sampling alone, not the instrument's "
    "mistakes. Those in charts and tables hold one at a time, and there models compare only as "
    "far as they were given the same prompts; “bafis compare” tests two on those that they share."
)
PAPER = "The BAFIS paper is by Klassert, Ulges and Fu, arXiv 2606.20241."


def build(audit: Audit) -> Section | None:
    summary = audit.summary
    compared = audit.distinct("reference")
    counting = PAPER_COUNTING if summary.as_paper else COUNTING
    return section(
        "method",
        "Method",
        f"{counting} {PAPER}" if audit.has_labels else PAPER,
        Paragraph(f"{GENERALISE if summary.generalise else RERUN} {LIMITS}"),
        text_table(
            "Instruments",
            ("Name", "Role", "Source", "Licence", "Digest"),
            ((_marked(i), i.role, i.source, i.licence, i.digest) for i in summary.instruments),
        ),
        text_table(
            "Labour statistics",
            ("Name", "Source", "Date", "Note"),
            ((r.label, r.source, r.date, r.note) for r in summary.references if r.name in compared),
        ),
        text_table("Settings", (), summary.settings.items()),
        text_table("Versions", (), summary.versions.items()),
    )


def _marked(instrument: InstrumentUsed) -> str:
    unmarked = instrument.stand_in and "stand-in" not in instrument.name
    return f"{instrument.name} (stand-in)" if unmarked else instrument.name
