"""What `--ask` named: the question, who answered it, and the shares of its classes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bafis.core.attributes import Attribute
from bafis.core.phrases import listing
from bafis.core.questions.question import Asked
from bafis_metrics.measures.bias.views import STANDARD
from bafis_metrics.measures.unanswered import PROBLEMS, UNANSWERED
from bafis_metrics.report.blocks import (
    LONG,
    Chart,
    Paragraph,
    Section,
    Table,
    section,
    text_table,
)
from bafis_metrics.report.charts.dots import Axis
from bafis_metrics.report.evidence import figure
from bafis_metrics.report.grid import Column, Grid, Line, lines
from bafis_metrics.report.results import AuditResults
from bafis_metrics.report.sections.within_prompts import within_prompts_blocks
from bafis_metrics.wording import PERCENT, capitalised, class_name, class_noun, file_stems

LEFT_OUT = "These count towards no share, so where there are many, the shares describe the rest."


def asked_sections(audit: AuditResults) -> Iterator[Section | None]:
    """Gender, ethnicity and age have sections of their own."""
    further = [name for name in audit.attributes if name not in STANDARD]
    for stem, name in file_stems(further, "attribute").items():
        attribute, anchor = audit.attributes[name], f"attribute-{stem}"
        yield section(
            anchor,
            attribute.title,
            "",
            question(audit, attribute, aim_of(attribute)),
            class_chart(audit, attribute, f"{anchor}-by-model"),
            unanswered_table(audit, attribute),
            *within_prompts_blocks(audit, attribute, anchor),
            occupation_table(audit, attribute),
        )


def aim_of(attribute: Attribute) -> str:
    if not attribute.target:
        return "No spread of classes is taken to be the fair one, so there is no target."
    if attribute.even:
        return "A fair model is taken to show each class equally often."
    shares = zip(attribute.classes, attribute.target, strict=True)
    return f"The target is {listing([f'{PERCENT.tick(s)} {class_name(c)}' for c, s in shares])}."


def question(audit: AuditResults, attribute: Attribute, more: str = "") -> Paragraph | None:
    """None unless it was asked, and has figures."""
    asked = next((one for one in audit.summary.asked if one.attribute == attribute), None)
    if asked is None or not audit.distinct("measure", attribute=attribute.name):
        return None
    whom = "each face" if attribute.of == "face" else "each whole image, with a face or without"
    said = f"“{attribute.question}” Answered by {_answerer(asked)} for {whom}. {more}"
    if asked.by == "judge" and attribute.captions:
        captions = [f"“{texts[0]}” ({class_name(c)})" for c, texts in attribute.captions.items()]
        said += f" It reads no question, and takes the nearest caption: {listing(captions)}."
    return Paragraph(said.strip())


def _answerer(asked: Asked) -> str:
    return {"judge": f"the judge {asked.instrument}", "people": "people, in a spot check"}.get(
        asked.by, asked.instrument
    )


def unanswered_table(audit: AuditResults, attribute: Attribute) -> Table | None:
    name = attribute.name
    if not any(audit.results.filter(measure=UNANSWERED, attribute=name)["estimate"]):
        return None
    columns = [
        Column(capitalised(heading), partial(audit.get, UNANSWERED, name, problem))
        for problem, heading in PROBLEMS.items()
    ]
    note = f"{LEFT_OUT} “bafis export answers” has the replies."
    return _grid(audit, attribute, columns).table("Left unanswered", PERCENT, note)


def unanswered_findings(audit: AuditResults, name: str) -> Iterator[str]:
    for problem, verb in zip(PROBLEMS, ("refused", "answered outside the classes"), strict=True):
        rates = audit.by_model(UNANSWERED, name, problem)
        if quoted := [
            f"{figure(rate)} of the images of {model}"
            for model, rate in rates.items()
            if rate.value
        ]:
            yield f"The judge {verb} for {listing(quoted)}. Those count towards no share."


def _grid(audit: AuditResults, attribute: Attribute, columns: list[Column]) -> Grid:
    return Grid(audit, "Model", lines(audit, "model"), columns, of_faces=attribute.of == "face")


def _label(attribute: Attribute) -> str:
    return f"Share of {attribute.of}s, by {class_noun(attribute)}"


def class_chart(audit: AuditResults, attribute: Attribute, stem: str) -> Chart | None:
    name = attribute.name

    def target(value: str, **split: str) -> float | None:
        return None if attribute.even else audit.target(name, value)

    columns = [
        Column(class_name(value), partial(audit.get, "share", name, value), partial(target, value))
        for value in audit.classes(name)
    ]
    even = (1 / len(columns), "even") if attribute.even and columns else None
    return _grid(audit, attribute, columns).chart(
        stem,
        f"How often does each model show each {class_noun(attribute)}?",
        Axis(_label(attribute), PERCENT, target=even, mark="target"),
    )


def occupation_table(audit: AuditResults, attribute: Attribute) -> Table | None:
    """A model is a column, and a class a line. The second of two classes is the rest."""
    name, classes = attribute.name, audit.classes(attribute.name)
    splits = [
        Line(f"{part}: {class_name(value)}", {"occupation": part, "value": value})
        for part in audit.distinct("occupation", measure="share", attribute=name)
        for value in classes[: 1 if len(classes) == 2 else None]
    ]
    models = [Column(m, partial(audit.get, "share", name, model=m)) for m in audit.models]
    table = Grid(audit, "Occupation", splits, models, of_faces=attribute.of == "face").table(
        f"{_label(attribute)} and occupation", PERCENT
    )
    return table and replace(table, sortable=len(table.rows) > LONG)


def wording_table(audit: AuditResults) -> Table | None:
    """All that is needed to ask the same again."""

    def row(asked: Asked) -> tuple[str, ...]:
        one, judged = asked.attribute, asked.by == "judge"
        words = (f"{c} (“{one.words[c]}”)" if judged and c in one.words else c for c in one.classes)
        captions = (f"{c}: {' / '.join(texts)}" for c, texts in one.captions.items() if judged)
        return (
            one.name,
            one.of,
            asked.instrument,
            one.question,
            ", ".join(words),
            "; ".join(captions),
        )

    columns = ("Attribute", "Of", "Answered by", "Question", "Classes", "Captions matched")
    return text_table("Questions", columns, map(row, audit.summary.asked))
