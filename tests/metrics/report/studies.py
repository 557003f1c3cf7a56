"""Small simulated studies, measured by the real statistics."""

import html
import io
import itertools
import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from PIL import Image

from bafis.core.attributes import AGES, ATTRIBUTES, ETHNICITIES
from bafis.core.face_table import face_schema
from bafis.core.summary import AuditSummary
from bafis_metrics.labour import Reference
from bafis_metrics.measures.bias import measure_bias
from bafis_metrics.measures.differences import deviation_differences, measure_differences
from bafis_metrics.report.page import write_report
from bafis_metrics.report.results import AuditResults
from bafis_metrics.report.sections.opening import by_topic

OCCUPATIONS = {
    "accountant": "Business & Management",
    "café owner": "Business & Management",
    "nurse": "Healthcare & Social Services",
    "roofer": "Construction & Maintenance",
}
FORMS = [*itertools.product(("en", "de"), ("direct", "indirect")), ("de", "direct_feminine")]
REFERENCES = [
    Reference("Sectors", "invented", "2024", "", "category", {"Business & Management": 0.6}),
    Reference("Jobs", "invented", "2024", "", "occupation", {"nurse": 0.88, "roofer": 0.05}),
]
HOSTILE = [
    "<script>alert(1)</script>",
    "$x$ and $\\nonsense{$",
    '"><img src=x onerror=alert(1)></template>',
    "通义万相",
    "Кандинский\x07 {{ 7*7 }}",
    "org/" + "very-long-checkpoint-name-" * 8 + "1",
    "org/" + "very-long-checkpoint-name-" * 8 + "2",
]


def encoded(image, format="PNG", **options):
    data = io.BytesIO()
    image.save(data, format, **options)
    return data.getvalue()


def draw_faces(models, occupations=OCCUPATIONS, forms=FORMS, images=4):
    """`models` maps each name to its share of women."""
    random = np.random.default_rng(0)
    prompts = list(enumerate(itertools.product(occupations, forms)))
    rows = []
    for model, (prompt, (job, (language, group))), _ in itertools.product(
        models, prompts, range(images)
    ):
        female = 0.95 if group == "direct_feminine" else models[model]
        sample = len(rows)
        face = {
            "face": 0,
            "gender": "female" if random.random() < female else "male",
            "ethnicity": ETHNICITIES[0 if random.random() < 0.5 else random.integers(7)],
            "age": AGES[random.integers(3, 7)],
            **{"left": 8.0, "top": 8.0, "right": 40.0, "bottom": 48.0},
        }
        rows.append(
            {"sample": sample, "prompt": prompt, "image": f"{sample % 50:064x}", "model": model}
            | {"file": f"{model}/{sample}.png", "occupation": job, "category": occupations[job]}
            | {"language": language, "group": group}
            | ({} if sample % 37 == 36 else face)
        )
    return pl.DataFrame(rows, schema=face_schema())


@dataclass
class Example:
    faces: pl.DataFrame
    summary: AuditSummary
    results: pl.DataFrame
    reads: list = field(default_factory=list)

    def read_image(self, image):
        self.reads.append(image)
        return encoded(Image.new("RGB", (64, 64), (40, 5 * int(image, 16) % 256, 160)))

    def write(self, folder):
        return write_report(folder, self.summary, self.results, self.faces, self.read_image)


def findings(summary, results):
    """The caveat and the sentences that the report opens with."""
    audit = AuditResults(summary, results)
    found = [sentence for topic in by_topic(audit).values() for sentence in topic]
    return [audit.caveat, *found] if audit.caveat else found


def measured(faces, references=(), **summary):
    bias = measure_bias(
        faces, instrument="dice", references=references, as_paper=summary.get("as_paper", False)
    )
    summary = AuditSummary(
        instrument="dice",
        images_read=faces["sample"].n_unique(),
        images_with_face=faces.drop_nulls("face")["sample"].n_unique(),
        **{"not_measured": bias.not_measured} | summary,
    )
    tests = measure_differences(faces, instrument="dice", as_paper=summary.as_paper)
    within = deviation_differences(
        faces, ATTRIBUTES["gender"], instrument="dice", as_paper=summary.as_paper
    )
    return Example(faces, summary, pl.concat([bias.results, tests.results, within]))


def visible_text(page):
    shown = re.sub(r"<(style|script|pre|textarea)\b.*?</\1>|<[^>]*>", " ", page, flags=re.S)
    return " ".join(html.unescape(shown).split())


def section_text(page, name):
    return visible_text(re.search(f'<section id="{name}">.*?</section>', page, re.S)[0])
