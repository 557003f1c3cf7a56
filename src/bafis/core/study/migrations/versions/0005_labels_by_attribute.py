"""Labels as a map from attribute to class, and boxes for supplied labels."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

PAIRS = "'gender', gender, 'ethnicity', ethnicity, 'age', age"
WITHOUT_NULLS = {
    "sqlite": f"json_patch('{{}}', json_object({PAIRS}))",
    "postgresql": f"json_strip_nulls(json_build_object({PAIRS}))",
}


def upgrade() -> None:
    for edge in ("left", "top", "right", "bottom"):
        op.add_column("labels", sa.Column(edge, sa.Double()))
    for table in ("readings", "labels"):
        op.add_column(table, sa.Column("classes", sa.JSON()))
        op.execute(f"UPDATE {table} SET classes = {WITHOUT_NULLS[op.get_bind().dialect.name]}")
        with op.batch_alter_table(table) as batch:
            batch.alter_column("classes", nullable=False)
            for column in ("gender", "ethnicity", "age"):
                batch.drop_column(column)
