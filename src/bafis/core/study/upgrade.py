"""Brings a study's tables up to this version of bafis."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Engine, inspect, text

from bafis.core.errors import InputError

if TYPE_CHECKING:
    from alembic.config import Config

MIGRATIONS = Path(__file__).parent / "migrations"
# Files are named after their revision, which spares an up-to-date study the import of Alembic.
REVISIONS = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
UPGRADE_LOCKS = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SELECT pg_advisory_xact_lock(1)"}


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def upgrade(engine: Engine) -> None:
    with engine.connect() as connection:
        revision = _stored_revision(connection)
    if revision == REVISIONS[-1]:
        return
    if revision is not None and revision not in REVISIONS:
        raise InputError(
            f"This study has format {revision}, from a newer bafis.", "Upgrade bafis to open it."
        )
    from alembic import command

    with engine.begin() as connection:
        # One locked transaction: an upgrade that is killed or raced leaves no half-made tables.
        connection.exec_driver_sql(UPGRADE_LOCKS[connection.dialect.name])
        command.upgrade(alembic_config(connection), "head")


def _stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision
