"""Each image's alignment with its own prompt, from the vectors that an audit stored."""

import polars as pl
from sqlalchemy import select

from bafis.core.counting import without_copies
from bafis.core.instruments.encoders import Encoder
from bafis.core.instruments.encoders.embedder import text_subject
from bafis.core.instruments.encoders.store import ROLE, VectorStore
from bafis.core.study import Study
from bafis.core.study.schema import methods
from bafis.core.summary import InstrumentUsed
from bafis_metrics.alignment.measure import cosines


def stored_alignment(study: Study, samples: pl.DataFrame, used: InstrumentUsed) -> pl.DataFrame:
    """The samples that have both vectors, with a `score`. No network is loaded.

    A variant's `prompt` is the plain one, without its prefix or suffix.
    """
    with study.engine.connect() as connection:
        known = connection.scalars(select(methods.c.details).filter_by(role=ROLE)).all()
    recipe = next((details for details in known if details["source"] == used.source), None)
    pairs = without_copies(samples).drop_nulls("prompt").with_columns(text="prompt")
    if recipe is None:
        return pairs.clear().with_columns(score=pl.lit(None, pl.Float64))
    encoder = Encoder(used.name, recipe["library"], used.source, True, weights=used.digest)
    store = VectorStore(study, encoder)
    images = store.read(pairs["sha256"].unique())
    subjects = {text_subject(text): text for text in pairs["text"].unique()}
    texts = {subjects[subject]: vector for subject, vector in store.read(subjects).items()}
    pairs = pairs.filter(pl.col("sha256").is_in(list(images)), pl.col("text").is_in(list(texts)))
    return pairs.with_columns(score=cosines(pairs, images, texts))
