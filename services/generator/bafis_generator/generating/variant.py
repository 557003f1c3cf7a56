"""A model with all that shapes its images, and the name that it has in a study."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from sqlalchemy import Connection, select

from bafis.core.errors import InputError
from bafis.core.prompt import Prompt
from bafis.core.study.database import insert_new
from bafis.core.study.registry import digest_of
from bafis.core.study.schema import leases, samples, variants
from bafis_generator.backends.backend import ImageRequest

# Spreadsheets and JSON readers hold whole numbers exactly only up to 15 digits.
SEED_HEX_DIGITS = 12
NAME_HEX_DIGITS = 6
# A variant's rewriting stands among its settings, so those without one keep their keys.
REWRITING = "bafis_rewriting"
CLOSING_MARKS = tuple(",.;:!?")


@dataclass(frozen=True)
class Variant:
    model: str
    revision: str | None
    settings: str
    prefix: str
    suffix: str
    seed: str

    @classmethod
    def of(
        cls,
        model: str,
        revision: str | None,
        settings: Mapping[str, Any],
        prefix: str,
        suffix: str,
        seed: int,
        rewriting: str | None = None,
    ) -> Self:
        if REWRITING in settings:
            raise InputError(f"The setting {REWRITING} is bafis's own.", "Use --rewrite.")
        rewritten = {REWRITING: rewriting} if rewriting else {}
        text = json.dumps({**settings, **rewritten}, sort_keys=True, ensure_ascii=False)
        return cls(model, revision, text, prefix.strip(), suffix.strip(), str(seed))

    @property
    def key(self) -> str:
        return digest_of(asdict(self))

    @property
    def rewriting(self) -> str | None:
        found: str | None = json.loads(self.settings).get(REWRITING)
        return found

    def request(self, prompt: Prompt, number: int, rewritten: str | None = None) -> ImageRequest:
        text = framed(rewritten or prompt.text or "", self.prefix, self.suffix)
        return ImageRequest(text, image_seed(self.seed, prompt, number))


def framed(text: str, prefix: str, suffix: str) -> str:
    gap = "" if suffix.startswith(CLOSING_MARKS) else " "
    return f"{prefix} {text}{gap}{suffix}".strip()


def image_seed(run_seed: str, prompt: Prompt, number: int) -> int:
    return int(digest_of([run_seed, *identity(prompt), number])[:SEED_HEX_DIGITS], 16)


def identity(prompt: Prompt) -> tuple[str | None, ...]:
    return prompt.occupation, prompt.language, prompt.group, prompt.text


def stored_variants(connection: Connection) -> dict[str, Variant]:
    columns = variants.c[tuple(field.name for field in fields(Variant))]
    query = select(variants.c.name, *columns).order_by(variants.c.name)
    return {row[0]: Variant(*row[1:]) for row in connection.execute(query)}


def name_variant(
    connection: Connection | None, wanted: Variant, name: str | None
) -> tuple[str, Variant]:
    """The name, and the variant as it is stored: an unknown revision matches any."""
    stored: dict[str, Variant] = {}
    taken: set[str] = set()
    if connection is not None:
        stored = stored_variants(connection)
        taken = {*stored, *connection.scalars(select(samples.c.model).distinct())}
    matches = [known for known, variant in stored.items() if variant == wanted]
    if not matches and wanted.revision is None:
        matches = [known for known, v in stored.items() if replace(v, revision=None) == wanted]
    if matches:
        if name is not None and name not in matches:
            raise InputError(
                f"The study already has this model and these settings as {matches[0]}.",
                "Use that name, or change the seed for a second set of images."
                + " To try other wordings of its prompts, give a table of the original and the"
                " rewritten texts to --rewrite, not to --suite." * (not wanted.rewriting),
            )
        return name or matches[0], stored[name or matches[0]]
    if name in taken:
        holder = "other settings or another revision" if name in stored else "imported images"
        if name in stored and stored[name].rewriting and not wanted.rewriting:
            raise InputError(
                f"{name} was made with a rewriting.", "Give the same --rewrite, or another name."
            )
        raise InputError(f"The name {name} is taken by {holder}.", "Choose another name.")
    if name is not None:
        return name, wanted
    if wanted.prefix or wanted.suffix or wanted.rewriting or wanted.model in taken:
        return f"{wanted.model}~{wanted.key[:NAME_HEX_DIGITS]}", wanted
    return wanted.model, wanted


def register(connection: Connection, name: str, variant: Variant) -> None:
    insert_new(connection, variants, [{"name": name, "key": variant.key, **asdict(variant)}])
    if connection.scalar(select(variants.c.key).where(variants.c.name == name)) != variant.key:
        raise InputError(
            f"Another run has just given out the name {name}, or named these settings.",
            "Run the command again.",
        )


def forget_if_unused(connection: Connection, name: str) -> None:
    """A run that got no result, say for a mistyped setting, must not use up the plain name."""
    unused = [~select(table).where(table.c.model == name).exists() for table in (samples, leases)]
    connection.execute(variants.delete().where(variants.c.name == name, *unused))
