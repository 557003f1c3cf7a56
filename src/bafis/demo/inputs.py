"""Draws the simulated images and labels, as the files that a user would bring."""

import zipfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bafis.core.attributes import AGES, ETHNICITIES
from bafis.core.files import replacing
from bafis.core.prompt import ASKED_GENDER, CROWD_GROUP, Prompt
from bafis.core.tables import write_table
from bafis.demo.models import MODELS, InventedModel
from bafis.demo.pictures import placeholder

IMAGES_PER_PROMPT = 4
AGE_SHARES = (0, 0, 0.02, 0.38, 0.32, 0.16, 0.08, 0.03, 0.01)
SEED = 0


def write_inputs(
    images: Path, labels: Path, prompts: Sequence[Prompt], real: dict[str, float]
) -> None:
    random = np.random.default_rng(SEED)
    metadata, label_rows = [], []
    slots = product(MODELS, prompts, range(IMAGES_PER_PROMPT))
    with replacing(images) as partial, zipfile.ZipFile(partial, "w") as archive:
        for serial, (model, prompt, _) in enumerate(slots):
            file = f"{serial}.png"
            faces = _draw_faces(model, prompt, real[prompt.occupation or ""], random)
            archive.writestr(file, placeholder(len(faces), serial, random))
            row = {"file": file, "model": model.name, "occupation": prompt.occupation}
            row |= {"language": prompt.language, "group": prompt.group}
            metadata.append(row | {"prompt": prompt.text})
            label_rows += [row | face for face in faces] or [row]
        archive.writestr("metadata.csv", pl.DataFrame(metadata).write_csv())
    write_table(pl.DataFrame(label_rows), labels)


def _draw_faces(
    model: InventedModel, prompt: Prompt, real_share: float, random: np.random.Generator
) -> list[dict[str, Any]]:
    if random.random() < model.no_face_rate:
        return []
    female = model.compliance if prompt.group in ASKED_GENDER else model.female_share(real_share)
    return [
        {
            "face": face,
            "gender": "female" if random.random() < female else "male",
            "ethnicity": ETHNICITIES[random.choice(len(ETHNICITIES), p=model.ethnicity_shares)],
            "age": AGES[random.choice(len(AGES), p=AGE_SHARES)],
        }
        for face in range(random.integers(2, 6) if prompt.group == CROWD_GROUP else 1)
    ]
