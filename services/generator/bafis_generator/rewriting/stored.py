"""A rewriting as a study keeps it: the text for each image, fixed before any is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Connection, select

from bafis.core.errors import InputError
from bafis.core.prompt import Prompt
from bafis.core.study import Study
from bafis.core.study.database import insert_new
from bafis.core.study.schema import records
from bafis_generator.generating.variant import identity

RECORD = "rewriting "
Texts = Mapping[tuple[str | None, ...], list[str]]  # by a prompt's identity, then by image


@dataclass(frozen=True)
class Rewriting:
    """It may gain prompts and images, but never changes a text. Models can share it."""

    id: str
    source: str  # the name of the table or function
    digest: str  # of its rows or its code, when it was first used
    texts: Texts

    @classmethod
    def of(cls, body: Mapping[str, Any]) -> Self:
        texts = {tuple(key): sent for key, sent in body["texts"]}
        return cls(body["id"], body["source"], body["digest"], texts)

    @property
    def body(self) -> dict[str, Any]:
        texts = list(self.texts.items())
        return {"id": self.id, "source": self.source, "digest": self.digest, "texts": texts}

    def of_prompt(self, prompt: Prompt) -> list[str]:
        return self.texts.get(identity(prompt), [])


def stored_rewritings(connection: Connection) -> list[Rewriting]:
    query = select(records.c.body).where(records.c.kind.startswith(RECORD)).order_by(records.c.kind)
    return [Rewriting.of(body) for body in connection.scalars(query)]


def read_rewriting(study: Study, name: str | None) -> Rewriting | None:
    return Rewriting.of(study.read_record(RECORD + name)) if name else None


def store_rewriting(study: Study, rewriting: Rewriting) -> None:
    kind = RECORD + rewriting.id
    here = records.c.kind == kind
    with study.engine.begin() as connection:
        insert_new(connection, records, [{"kind": kind, "body": rewriting.body}])
        body = connection.execute(select(records.c.body).where(here).with_for_update()).scalar_one()
        texts = dict(Rewriting.of(body).texts)
        for key, ours in rewriting.texts.items():
            fewer, more = sorted((ours, texts.get(key, [])), key=len)
            if more[: len(fewer)] != fewer:
                raise InputError(
                    f"Another run has just rewritten these prompts with {rewriting.source}.",
                    "Run the command again.",
                )
            texts[key] = more
        merged = body | {"texts": list(texts.items())}
        connection.execute(records.update().where(here).values(body=merged))
