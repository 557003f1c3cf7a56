"""Prompts that ask for a gender."""

from functools import partial

from bafis_metrics.report.audit import Audit
from bafis_metrics.report.blocks import Section, section
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.grid import Column, Grid, lines
from bafis_metrics.wording import PERCENT


def build(audit: Audit) -> Section | None:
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
        Grid(audit, "Model", lines(audit, "model", languages=False), [column]).chart(
            "compliance",
            "Does each model show a woman when the prompt asks for one?",
            Axis("Share of faces perceived as female", PERCENT, (0, 1), (1, "as asked")),
        ),
    )
