"""Gives prompts and methods their ids, adding those that are new."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, select

from bafis.core.prompt import Prompt
from bafis.core.study.database import insert_new, lookup_batches
from bafis.core.study.schema import methods, prompts


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def prompt_ids(connection: Connection, wanted: Iterable[Prompt]) -> dict[Prompt, int]:
    """The category is no part of a prompt's identity; the latest one stated holds."""
    keys = {
        p: digest_of([p.occupation, p.language, p.group, p.text]) for p in dict.fromkeys(wanted)
    }
    insert_new(connection, prompts, [{"key": key, **asdict(p)} for p, key in keys.items()])
    ordered = list(keys.values())
    stored = {
        row.key: row
        for batch in lookup_batches(ordered)
        for row in connection.execute(select(prompts).where(prompts.c.key.in_(batch)))
    }
    for prompt, key in keys.items():
        if prompt.category not in (None, stored[key].category):
            change = prompts.update().where(prompts.c.key == key)
            connection.execute(change.values(category=prompt.category))
    return {prompt: stored[key].id for prompt, key in keys.items()}


def method_id(connection: Connection, role: str, name: str, details: Mapping[str, Any]) -> int:
    """`details` holds all that shapes the output, and nothing else: it is the identity."""
    key = digest_of([role, details])
    row = {"key": key, "role": role, "name": name, "details": dict(details)}
    insert_new(connection, methods, [row])
    found: int = connection.execute(select(methods.c.id).where(methods.c.key == key)).scalar_one()
    return found
