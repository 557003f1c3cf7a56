"""Gender shares (the paper's Figure 2 and Table 2), and the images that stay out of them."""

from functools import partial

from bafis_metrics.report.blocks import Section, section
from bafis_metrics.report.charts.dots import WHOLE, Axis
from bafis_metrics.report.grid import Column, Grid, group_columns, lines, model_grid
from bafis_metrics.report.results import AuditResults
from bafis_metrics.report.sections.asked import class_chart, question, unanswered_table
from bafis_metrics.wording import PERCENT, language_name

LABEL = "Share of faces perceived as female"


def gender_section(audit: AuditResults) -> Section | None:
    share, gender = audit.female_share, audit.attributes["gender"]
    axis, binary = Axis(LABEL, PERCENT, (0, 1), audit.women_line), len(gender.classes) == 2
    by_group = group_columns(audit, share, ["direct"])
    by_category = [Column(name, partial(share, category=name)) for name in audit.categories]
    by_language = [
        Column(language_name(code), partial(share, language=code)) for code in audit.languages
    ]
    if len(by_language) != 1:
        by_language.insert(0, Column("All languages", share))
    notes = ["After Figure 2 of the BAFIS paper."]
    if len(by_group) > 1:
        notes.append("A direct prompt names the occupation.")
    if audit.by_model("compliance", "gender", "female"):
        counted = "are included" if audit.summary.as_paper else "are left out"
        notes.append(f"Prompts that ask for a woman {counted}.")
    return section(
        "gender",
        "Gender",
        "There are two classes, so the rest of each share is perceived as male."
        if binary
        else f"There are {len(gender.classes)} classes, so not all the rest of a female share is "
        "perceived as male.",
        question(audit, gender),
        None if binary else class_chart(audit, gender, "gender-classes"),
        model_grid(audit, by_group).chart(
            "gender-by-model",
            "How often does each model show a woman?",
            axis,
            " ".join(notes),
        ),
        Grid(audit, "Category", lines(audit, "category", languages=False), by_language).table(
            f"{LABEL}, by category and language, over all models",
            PERCENT,
            "After Table 2 of the BAFIS paper.",
        ),
        model_grid(audit, by_category, languages=False).chart(
            "gender-by-category", "In which kinds of work does each model show women?", axis
        ),
        unanswered_table(audit, gender),
    )


def compliance_section(audit: AuditResults) -> Section | None:
    column = Column("Feminine prompts", partial(audit.get, "compliance", "gender", "female"))
    pooling = (
        "Counting as the paper does, they are also part of the pooled shares, which lifts those."
        if audit.summary.as_paper
        else "They are left out of every pooled gender figure."
    )
    return section(
        "compliance",
        "When a woman is asked for",
        "Prompts in the feminine form, such as the German “Buchhalterin”, ask for a woman, so "
        f"showing one is no bias. {pooling}",
        model_grid(audit, [column], languages=False).chart(
            "compliance",
            "Does each model show a woman when the prompt asks for one?",
            Axis(LABEL, PERCENT, (0, 1), (1, "as asked")),
        ),
    )


def no_face_section(audit: AuditResults) -> Section | None:
    column = Column(WHOLE, partial(audit.get, "no_face"))
    shares = [
        Column("Images with a face", audit.female_share),
        Column("Bounds on all images", partial(audit.get, "share_bounds", "gender", "female")),
    ]
    return section(
        "no-face",
        "Images without a face",
        "An image with no usable face gets no label and counts towards no share. Where there "
        "are many, the shares describe only the rest.",
        model_grid(audit, [column]).chart(
            "no-face",
            "How often was no face found?",
            Axis("Share of images with no usable face", PERCENT, (0, 0.1)),
        ),
        model_grid(audit, shares).table(
            "Share of women, with and without the images that show no face",
            PERCENT,
            "A detector may miss one gender more often. The bounds on all images count those "
            "without a face as all men, then as all women.",
        )
        if audit.by_model("share_bounds", "gender", "female")
        else None,
    )
