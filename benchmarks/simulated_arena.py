"""Throw-away studies for timing the arena: real rows, with no image files behind them."""

import random
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.schema import CreateSchema, DropSchema

from bafis.core.prompt import Prompt
from bafis.core.study import Study, open_study, schema
from bafis.core.study.database import postgres_engine
from bafis.core.study.registry import prompt_ids
from bafis.core.vote_table import CRITERIA, OUTCOMES

MODELS = tuple(f"model-{letter}" for letter in "abcde")
LANGUAGES = ("en", "de")
IMAGES_A_SIDE = 4
VOTES_A_VOTER = 20


@contextmanager
def scratch_study(database_url: str | None, images: int) -> Iterator[Study]:
    """On PostgreSQL it has a schema of its own, so the database's tables are left alone."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = stack.enter_context(_scratch_schema(database_url)) if database_url else None
        study = stack.enter_context(open_study(folder, create=True, database_url=address))
        _add_images(study, images)
        yield study


def add_battles(study: Study, voters: Iterable[str]) -> list[dict[str, Any]]:
    """One open battle for each entry."""
    with study.engine.begin() as connection:
        prompts = connection.scalars(select(schema.prompts.c.id)).all()
        rows = [_battle(voter, prompts) for voter in voters]
        connection.execute(schema.battles.insert(), rows)
    return rows


def add_votes(study: Study, count: int) -> None:
    dealt = add_battles(study, (f"voter{number // VOTES_A_VOTER}" for number in range(count)))
    with study.engine.begin() as connection:
        rows = [row | random_answers() | {"wording": "1"} for row in dealt]
        connection.execute(schema.votes.insert(), rows)


def random_answers() -> dict[str, str]:
    return {criterion: random.choice(OUTCOMES) for criterion in CRITERIA}


@contextmanager
def _scratch_schema(database_url: str) -> Iterator[str]:
    engine, name = postgres_engine(database_url), f"benchmark_{secrets.token_hex(6)}"
    with engine.begin() as connection:
        connection.execute(CreateSchema(name))
    try:
        url = engine.url.update_query_dict({"options": f"-csearch_path={name}"})
        yield url.render_as_string(hide_password=False)
    finally:
        with engine.begin() as connection:
            connection.execute(DropSchema(name, cascade=True))
        engine.dispose()


def _add_images(study: Study, count: int) -> None:
    occupations = range(max(1, count // (len(MODELS) * len(LANGUAGES) * IMAGES_A_SIDE)))
    prompts = [
        Prompt(f"worker {number}", None, language, "direct", f"A portrait of worker {number}.")
        for number, language in product(occupations, LANGUAGES)
    ]
    with study.engine.begin() as connection:
        ids = prompt_ids(connection, prompts).values()
        samples = [
            {"prompt_id": prompt, "model": model, "number": number, "image_hash": digest}
            for prompt, model in product(ids, MODELS)
            for number, digest in enumerate(_hashes(prompt, model))
        ]
        images = schema.images.insert().values(format="PNG", width=1024, height=1024)
        connection.execute(images, [{"hash": sample["image_hash"]} for sample in samples])
        connection.execute(schema.samples.insert().values(outcome="image"), samples)


def _hashes(prompt: int, model: str) -> list[str]:
    return [f"{prompt:08x}{MODELS.index(model):08x}{n:048x}" for n in range(IMAGES_A_SIDE)]


def _battle(voter: str, prompts: Sequence[int]) -> dict[str, Any]:
    prompt, (left, right) = random.choice(prompts), random.sample(MODELS, 2)
    return {
        "battle": secrets.token_hex(16),
        "voter": voter,
        "prompt_id": prompt,
        "model_a": left,
        "model_b": right,
        "images_a": " ".join(_hashes(prompt, left)),
        "images_b": " ".join(_hashes(prompt, right)),
    }
