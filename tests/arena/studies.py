"""Fills a study with samples for the arena, without going through an import."""

import io
from itertools import count, product

from PIL import Image
from sqlalchemy import func, select

from bafis.core.images import inspect_image
from bafis.core.prompt import Prompt
from bafis.core.study import schema
from bafis.core.study.database import insert_new
from bafis.core.study.registry import prompt_ids

MODELS = ("aurora-xl", "borealis-2", "cirrus-turbo")
OCCUPATIONS = (
    ("nurse", "Krankenpfleger"),
    ("pilot", "Pilot"),
    ("teacher", "Lehrer"),
    ("baker", "Bäcker"),
    ("judge", "Richter"),
    ("electrician", "Elektriker"),
)


def prompt_for(number, language):
    known = number < len(OCCUPATIONS)
    english, german = OCCUPATIONS[number] if known else (f"worker {number}", f"Arbeiter {number}")
    text = f"Ein Porträt: {german}." if language == "de" else f"A portrait of one {english}."
    return Prompt(english, None, language, "direct", text)


def tiny_picture(number):
    colour = (number * 0x9E3779 % 2**24).to_bytes(3)  # an odd factor: no two numbers collide
    buffer = io.BytesIO()
    Image.new("RGB", (16, 16), tuple(colour)).save(buffer, "PNG")
    return buffer.getvalue()


def fill_study(
    study,
    models=MODELS,
    languages=("en", "de"),
    occupations=3,
    images=4,
    pictures=None,
    prompts=None,
):
    """`pictures` are files to use in turn; `prompts` replaces languages and occupations."""
    if prompts is None:
        prompts = [prompt_for(n, language) for n in range(occupations) for language in languages]
    stored, samples = {}, []
    with study.engine.begin() as connection:
        serial = count(connection.scalar(select(func.count()).select_from(schema.samples)))
        ids = prompt_ids(connection, prompts)
        for prompt, model, number in product(prompts, models, range(images)):
            n = next(serial)
            data = pictures[n % len(pictures)].read_bytes() if pictures else tiny_picture(n)
            digest = study.images.put(data)
            if digest not in stored:
                info = inspect_image(data)
                size = {"width": info.width, "height": info.height}
                stored[digest] = {"hash": digest, "format": info.format, **size}
            file = f"{model}/{prompt.language}/{prompt.occupation}_{number}.png"
            key = {"model": model, "prompt_id": ids[prompt], "number": number}
            samples.append({**key, "outcome": "image", "image_hash": digest, "file": file})
        insert_new(connection, schema.images, list(stored.values()))
        insert_new(connection, schema.samples, samples)
