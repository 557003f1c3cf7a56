"""The key that signs voters' cookies."""

import os
import secrets

from bafis.core.errors import InputError
from bafis.core.study import Study, schema
from bafis.core.study.database import insert_new

VARIABLE = "BAFIS_ARENA_SECRET"
SHORTEST = 16


def study_secret(study: Study) -> bytes:
    if given := os.environ.get(VARIABLE, "").strip():
        if len(given) < SHORTEST:
            raise InputError(
                f"{VARIABLE} has under {SHORTEST} characters, so cookies could be forged.",
                "Give it a long random value, or unset it to use the study's own.",
            )
        return os.fsencode(given)
    # Of servers that start together, the first to write decides for all.
    with study.engine.begin() as connection:
        insert_new(
            connection,
            schema.records,
            [{"kind": schema.ARENA_SECRET_RECORD, "body": secrets.token_hex(32)}],
        )
    return str(study.read_record(schema.ARENA_SECRET_RECORD)).encode()
