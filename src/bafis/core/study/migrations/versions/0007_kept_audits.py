"""Every audit is kept, and images can be excluded. A study's one audit becomes its first."""

import io

import polars as pl
import sqlalchemy as sa
from alembic import op

from bafis.core.study.registry import digest_of

revision = "0007"
down_revision = "0006"

SPLIT_KEYS = ("model", "language", "group", "category", "occupation")
RESULTS = {
    **dict.fromkeys(("measure", "attribute", "value", "instrument", *SPLIT_KEYS), pl.String),
    **dict.fromkeys(("estimate", "low", "high"), pl.Float64),
    "n": pl.Int64,
    "reference": pl.String,
    "target": pl.Float64,
}


def upgrade() -> None:
    audits = op.create_table(
        "audits",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text(), nullable=False, unique=True),
        sa.Column("created", sa.Text()),
        sa.Column("content_id", sa.String(64), nullable=False),
        sa.Column("job_id", sa.Text(), unique=True),
        sa.Column("listing", sa.JSON()),
        sa.Column("body", sa.JSON(), nullable=False),
    )
    audit = sa.ForeignKey("audits.id", ondelete="CASCADE")
    files = op.create_table(
        "audit_files",
        sa.Column("audit_id", sa.Integer(), audit, primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    sample = sa.ForeignKey("samples.id", ondelete="CASCADE")
    op.create_table(
        "exclusions",
        sa.Column("sample_id", sa.Integer(), sample, primary_key=True),
        sa.Column("image_hash", sa.String(64)),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created", sa.Text(), nullable=False),
    )
    _move_audit(audits, files)
    op.drop_table("results")


def _move_audit(audits: sa.Table, files: sa.Table) -> None:
    connection = op.get_bind()
    records = sa.table("records", sa.column("kind", sa.Text), sa.column("body", sa.JSON))
    record = records.c.kind == "audit"
    body = connection.scalar(sa.select(records.c.body).where(record))
    if body is None:
        return
    results = sa.table("results", *map(sa.column, RESULTS))
    rows = connection.execute(sa.select(results).order_by(sa.column("id")))
    packed = io.BytesIO()
    frame = pl.DataFrame(list(map(tuple, rows)), RESULTS, orient="row")
    frame.write_parquet(packed)
    made = int(not frame.is_empty())  # An audit without results has failed, and has no name.
    content_id = body.get("id") or digest_of(body)
    connection.execute(
        audits.insert().values(id=1, name="audit-1" * made, content_id=content_id, body=body)
    )
    connection.execute(
        files.insert().values(audit_id=1, name="results.parquet", data=packed.getvalue())
    )
    connection.execute(records.update().where(record).values(kind="audits_made", body=made))
