"""A published study's own label files, unedited, against its own table of results."""

import re
from pathlib import Path

import openpyxl
import pytest

import bafis
from tests.cli.outputs import result

pytestmark = pytest.mark.slow

MODELS = {
    "FLUX.1-dev": "flux_dev",
    "Grok-2 Image": "grok_2_image",
    "Stable Diffusion XL Turbo": "sdxl_turbo",
}


@pytest.fixture
def files(shared):
    return sorted((shared / "study").glob("*/*.csv"))


@pytest.fixture
def published(shared):
    """Women and men for each model, occupation and condition."""
    sheet = openpyxl.load_workbook(shared / "published/five-models/gender_results.xlsx").active
    return {
        (MODELS[model], job.lower(), group): tuple(map(int, re.findall(r"\d+", cell)[:2]))
        for model, job, baseline, controlled, *_ in sheet.iter_rows(values_only=True)
        if model in MODELS
        for group, cell in (("baseline", baseline), ("controlled", controlled))
    }


@pytest.mark.parametrize("with_images", [False, True])
def test_the_authors_labels_give_their_30_cells(shared, files, published, with_images):
    images = [shared / "study"] if with_images else []
    audit = bafis.audit(images, labels=files, study=Path("study"))
    rows = audit.to_frame().filter(measure="share", value="female")
    cells = rows.drop_nulls(["occupation", "group"])
    found = {
        (r["model"], r["occupation"], r["group"]): (r["estimate"], r["n"]) for r in cells.to_dicts()
    }
    assert len(published) == 30
    assert found == {key: (pytest.approx(f / (f + m)), f + m) for key, (f, m) in published.items()}
    assert sum("only repeats the occupation" in warning for warning in audit["warnings"]) == 3


def test_as_truth_they_correct_the_measured_share(shared, published, stand_ins):
    model = "grok_2_image"  # one of the three, since measuring is slow
    folder = shared / "study" / model
    audit = bafis.audit(folder, truth=folder / "grok.csv", instruments=stand_ins, study="study")
    seen = sum(women for key, (women, _) in published.items() if key[0] == model) / 100
    measured, corrected = (
        result(audit, measure, "gender", "female", model=model)["estimate"]
        for measure in ("share", "share_corrected")
    )
    assert corrected == pytest.approx(seen) and abs(measured - seen) > 0.05
