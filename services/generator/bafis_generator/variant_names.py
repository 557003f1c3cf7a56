"""Keeps imported images apart from generated ones."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from bafis.core.errors import InputError
from bafis.core.study.schema import variants


def refuse_generated_names(connection: Connection, models: Collection[str | None]) -> None:
    """A variant's name vouches for its settings, which an imported image does not share."""
    for name in connection.scalars(select(variants.c.name)).all():
        if name in models:
            raise InputError(
                f"This study has generated its own images as {name}.",
                "Import these under another model name, or into another study.",
            )
