"""The names of the queues, and of the one task that all of them carry."""

import hashlib
import re

TASK = "bafis.run"
FACES = "faces"
JUDGE = "judge"
METRICS = "metrics"
GENERATOR = "generator"


def generator_queue(model: str) -> str:
    """The digest keeps apart models whose names differ only in punctuation or case."""
    slug = re.sub(r"[^a-z0-9]+", "-", model.lower()).strip("-")[-60:]
    digest = hashlib.sha256(model.encode(errors="replace")).hexdigest()[:6]
    return f"{GENERATOR}.{slug}" if slug == model else f"{GENERATOR}.{slug}-{digest}"
