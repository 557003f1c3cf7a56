"""Draws the simulated images, labels and spot check, as the files that a user would bring."""

import io
import zipfile
from collections.abc import Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image, ImageDraw

from bafis.core.attributes import AGES, ETHNICITIES
from bafis.core.draw import draw_order
from bafis.core.files import replacing
from bafis.core.prompt import ASKED_GENDER, CROWD_GROUP, Prompt
from bafis.core.tables import write_table
from bafis.demo.models import MODELS, InventedModel

IMAGES_PER_PROMPT = 4
AGE_SHARES = (0, 0, 0.02, 0.38, 0.32, 0.16, 0.08, 0.03, 0.01)
SEED = 0

PIXELS = 128

CHECKED_PER_MODEL = 320
SECOND_GUESS = {"gender": 0.1, "ethnicity": 0.35}  # takes the label of another such face
SEES_OLDER = 0.3
CANT_TELL = 0.02
OLDER = dict(pairwise(AGES))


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


def placeholder(people: int, serial: int, random: np.random.Generator) -> bytes:
    """Shows how many people were drawn, and nothing about them."""
    tint = random.integers((170, 190, 205), (205, 225, 245))
    picture = Image.new("P", (PIXELS, PIXELS))
    # An unused palette entry holds the serial, so that no two files are the same.
    picture.putpalette([*tint.tolist(), *(tint - 110).tolist(), *serial.to_bytes(3)])
    draw = ImageDraw.Draw(picture)
    for person in range(people):
        x, radius = PIXELS * (person + 0.5) / people, PIXELS * min(0.19, 0.26 / people)
        draw.circle((x, PIXELS * 0.62 - 1.2 * radius), radius, fill=1)
        shoulders = (x - 1.8 * radius, PIXELS * 0.62, x + 1.8 * radius, PIXELS * 1.5)
        draw.rounded_rectangle(shoulders, 1.4 * radius, fill=1)
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


def write_spot_check(path: Path, faces: pl.DataFrame) -> None:
    """On gender and ethnicity the checker disagrees now and then but not on average, so the planted
    shares stay true. It sees ages as older, which gives the correction something to move.
    """
    random = np.random.default_rng(SEED)
    faces = faces.drop_nulls("face").sort("sample", "face")

    def by_chance(chance: float, then: pl.Expr, name: str) -> pl.Expr:
        return pl.when(pl.Series(random.random(len(faces)) < chance)).then(then).otherwise(name)

    seen = {
        name: by_chance(chance, pl.col(name).shuffle(SEED).over("model", "group"), name)
        for name, chance in SECOND_GUESS.items()
    }
    seen["age"] = by_chance(SEES_OLDER, pl.col("age").replace(OLDER), "age")
    drawn = [
        sample for order in draw_order(faces, SEED).values() for sample in order[:CHECKED_PER_MODEL]
    ]
    answers = (
        faces.with_columns(**seen)
        .with_columns(**{name: by_chance(CANT_TELL, pl.lit(None), name) for name in seen})
        .filter(pl.col("sample").is_in(drawn))
    )
    write_table(answers.select("file", "model", "face", *seen, drawn=True), path)
