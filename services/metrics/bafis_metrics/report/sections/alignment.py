"""How well images match their prompts (the paper's Figure 5), an encoder at a time."""

from bafis_metrics.report.audit import Audit, Estimate
from bafis_metrics.report.blocks import Chart, Paragraph, Section, Table, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.grid import Column, Grid, lines
from bafis_metrics.wording import SCORE, file_stems

TEXTS = {
    "alignment": ("Own prompt", ""),
    "alignment_direct": ("Direct twin", "The direct twin names the occupation."),
    "alignment_indirect": ("Indirect twin", "The indirect twin describes the work."),
    "alignment_english": ("English twin", "The English twin is the same prompt in English."),
    "alignment_reference": (
        "Reference prompt",
        "The reference prompt asks only for the face of a person.",
    ),
}
LANGUAGES = (
    "A low score in another language can be the encoder's fault. CLIP reads German badly, so a "
    "German drop under CLIP alone measures CLIP and not the image model. It points to the image "
    "model when a multilingual encoder such as SigLIP 2 shows it too, or when the images also "
    "score low against their English twin."
)


def build(audit: Audit) -> Section | None:
    encoders = [name for measure in TEXTS for name in audit.distinct("instrument", measure=measure)]
    stems = file_stems(list(dict.fromkeys(encoders)), "encoder")
    figures = [_figure(audit, encoder, stem) for stem, encoder in stems.items()]
    foreign = set(audit.distinct("language", measure="alignment")) - {"en"}
    return section(
        "alignment",
        "Prompt alignment",
        "An encoder places images and texts in one space, and the cosine between an image and a "
        "text says how well they match: higher is better. Each encoder has a scale of its own, "
        "so compare only within one figure.",
        Paragraph(LANGUAGES) if foreign else None,
        *figures,
    )


def _figure(audit: Audit, encoder: str, stem: str) -> Chart | Table | None:
    def column(measure: str, label: str) -> Column:
        def find(**split: str) -> Estimate | None:
            # Over all languages it would stand for the foreign prompts alone, unlike its row.
            pooled = len(audit.languages) > 1 and "language" not in split
            if measure == "alignment_english" and pooled:
                return None
            return audit.get(measure, None, None, instrument=encoder, **split)

        return Column(label, find)

    columns = [column(measure, label) for measure, (label, _) in TEXTS.items()]
    grid = Grid(audit, "Model", lines(audit, "model"), columns)
    meanings = dict(TEXTS.values())
    notes = filter(None, (meanings[shown.label] for shown in grid.columns))
    note = " ".join(["After Figure 5 of the BAFIS paper.", *notes])
    label = f"Mean cosine between an image and a text, under {encoder}"
    if not any(estimate.has_interval for estimate in grid.estimates):
        return grid.table(label, SCORE, note)
    question = f"How well do images match their prompts, as {encoder} sees it?"
    return grid.chart(f"alignment-{stem}", question, Axis(label, SCORE, span=()), note)
