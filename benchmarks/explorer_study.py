"""An audit of simulated labels, enlarged, with something planted for each view of the explorer."""

import json
from dataclasses import replace

import numpy as np
import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis.core.face_table import truth_schema
from bafis.core.results import RESULT_SCHEMA
from bafis.core.study import Study, schema
from bafis.core.study.audit_frames import audit_frames, frame_files
from bafis.core.study.frames import FaceSource
from bafis.core.study.query import BATCH_ROWS
from bafis.core.study.registry import method_id
from bafis.core.study.stored_audit import StoredAudit, parquet, write_audit
from bafis_metrics.audit.kept_measurements import SETUP, kept_setup

SAMPLE = pl.col("sample")
OTHER_GENDER = pl.col("gender").replace({"female": "male", "male": "female"})
INSERT_READING = (
    "INSERT INTO readings (classifier_id, image_hash, face, probabilities, classes) "
    "VALUES (?, ?, ?, ?, '{}')"
)
REPLIES = 50  # different sets of probabilities


def keep_enlarged(study: Study, audit: StoredAudit, times: int) -> None:
    """Keeps an audit with `times` the images. Its result rows stay those of the small one.

    One image in 50 is a copy and one in 100 refused. A second opinion differs on one in 10, and a
    spot check of one in 20 on a fifth of those. Every face has a classifier's probabilities.
    """
    frames, rng = audit_frames(study, audit), np.random.default_rng(0)
    size = frames.samples.select(SAMPLE.max()).item()
    hashes = pl.Series([rng.bytes(32).hex() for _ in range(size * times + 1)])
    digest = pl.lit(hashes).gather(SAMPLE - (SAMPLE % 50 == 0))
    refused = SAMPLE % 100 == 7

    def enlarged(frame: pl.DataFrame) -> pl.DataFrame:
        return pl.concat(frame.with_columns(SAMPLE + size * turn) for turn in range(times))

    samples = enlarged(frames.samples).with_columns(
        sha256=pl.when(~refused).then(digest),
        outcome=pl.when(refused).then(pl.lit("refused")).otherwise("outcome"),
        seed=SAMPLE.cum_count().over("model", "occupation", "language", "group").cast(pl.Int64),
    )
    faces = enlarged(frames.faces).remove(refused).with_columns(image=digest)
    truth = faces.filter(SAMPLE % 20 == 1, pl.col("face").is_not_null()).with_columns(
        _changed(100), not_a_face=False, drawn=True
    )
    source = replace(audit.source, classifier=_store_readings(study, faces, rng))
    setup = kept_setup(study, audit)
    assert setup
    setup.setup.second = FaceSource("simulated second opinion")
    truth = truth.select(truth_schema(source.attributes).names())
    kept = frame_files(samples, faces, faces, frames.factors, truth, frames.scores) | {
        SETUP: setup.model_dump_json().encode(),
        "measured/second_faces.parquet": parquet(faces.with_columns(_changed(10))),
    }
    kappa = pl.DataFrame([{"measure": "kappa", "attribute": "gender"}], RESULT_SCHEMA)
    audit = replace(audit, name=None, source=source, results=audit.results.vstack(kappa))
    with study.engine.begin() as connection:
        write_audit(connection, audit, samples, kept)


def _changed(every: int) -> pl.Expr:
    return pl.when(SAMPLE % every == 1).then(OTHER_GENDER).otherwise("gender").alias("gender")


def _store_readings(study: Study, faces: pl.DataFrame, rng: np.random.Generator) -> int:
    def drawn(classes: tuple[str, ...]) -> dict[str, float]:
        return dict(zip(classes, rng.dirichlet(np.full(len(classes), 0.2)), strict=True))

    replies = [
        json.dumps({name: drawn(one.classes) for name, one in ATTRIBUTES.items()})
        for _ in range(REPLIES)
    ]
    keys = faces.select("image", "face").drop_nulls().unique().sort("image")
    with study.engine.begin() as connection:
        method = method_id(connection, "classifier", "simulated", {"faces": len(faces)})
        image = {"format": "png", "width": 1, "height": 1}
        insert = schema.images.insert().prefix_with("OR IGNORE")
        connection.execute(insert, [image | {"hash": one} for one in keys["image"].unique()])
        for part in keys.iter_slices(BATCH_ROWS):
            rows = [(method, *key, replies[n % REPLIES]) for n, key in enumerate(part.rows())]
            connection.exec_driver_sql(INSERT_READING, rows)
    return method
