"""Judges' answers, and the columns of users' metadata."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "answers",
        sa.Column("judge_id", sa.Integer(), sa.ForeignKey("methods.id"), primary_key=True),
        sa.Column("question", sa.String(64), primary_key=True),
        sa.Column("image_hash", sa.String(64), sa.ForeignKey("images.hash"), primary_key=True),
        sa.Column("region", sa.Text(), primary_key=True),
        sa.Column("label", sa.Text()),
        sa.Column("probabilities", sa.JSON(), nullable=False),
        sa.Column("problem", sa.Text()),
        sa.Column("reply", sa.Text()),
    )
    op.add_column("truth", sa.Column("wordings", sa.JSON()))
    sample = sa.ForeignKey("samples.id", ondelete="CASCADE")
    op.create_table(
        "factors",
        sa.Column("sample_id", sa.Integer(), sample, primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), primary_key=True),
    )
