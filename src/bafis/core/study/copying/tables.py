"""Streams a study's rows from a snapshot of one database into a transaction of another."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import (
    JSON,
    Connection,
    Engine,
    Row,
    Select,
    Table,
    Text,
    cast,
    column,
    delete,
    func,
    select,
    table,
)
from sqlalchemy.exc import DBAPIError

from bafis.core.errors import InputError
from bafis.core.progress import Progress
from bafis.core.study import schema
from bafis.core.study.pairing import PAIRING_RECORD
from bafis_arena.guards.secret import RECORD as ARENA_SECRET_RECORD

BATCH_ROWS = 2000
# Leases and jobs belong to processes that run at the source.
TABLES = [t for t in schema.metadata.sorted_tables if t not in (schema.leases, *schema.JOB_TABLES)]
# What idle services leave in a study that nobody has used.
INCIDENTAL_RECORDS = (PAIRING_RECORD, ARENA_SECRET_RECORD)


@contextmanager
def snapshot_of(engine: Engine) -> Iterator[Connection]:
    """Sees the study as it was at one moment, and holds up no writer."""
    with engine.connect() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        else:
            connection.exec_driver_sql("BEGIN")
        yield connection


def is_empty(connection: Connection) -> bool:
    return not any(
        connection.scalar(select(_rows_of(one, INCIDENTAL_RECORDS).exists())) for one in TABLES
    )


def lock_tables(connection: Connection) -> None:
    """Keeps other writers out until the transaction ends."""
    if connection.dialect.name == "postgresql":
        names = ", ".join(one.name for one in TABLES)
        connection.exec_driver_sql(f"LOCK TABLE {names} IN EXCLUSIVE MODE")


def copy_tables(snapshot: Connection, target: Connection, progress: Progress) -> dict[str, int]:
    """Returns the number of rows by table."""
    queries = {one: _rows_of(one, [PAIRING_RECORD]) for one in TABLES}
    counts = {
        one.name: snapshot.execute(select(func.count()).select_from(query.subquery())).scalar_one()
        for one, query in queries.items()
    }
    target.execute(delete(schema.records).where(schema.records.c.kind != PAIRING_RECORD))
    write = _copy_in if target.dialect.name == "postgresql" else _insert
    with progress.step("Copying", sum(counts.values()), "rows") as advance:
        for one, query in queries.items():
            ordered = query.order_by(*one.primary_key).execution_options(yield_per=BATCH_ROWS)
            with snapshot.execute(ordered) as result:
                for rows in result.partitions():
                    write(target, one, rows)
                    advance(len(rows))
            if target.dialect.name == "postgresql":
                _settle(target, one)
    return counts


def _rows_of(one: Table, without_records: Sequence[str]) -> Select[Any]:
    """JSON travels as the text that it is."""
    query = select(*(cast(c, Text) if isinstance(c.type, JSON) else c for c in one.c))
    return query.where(one.c.kind.not_in(without_records)) if one is schema.records else query


def _insert(target: Connection, one: Table, rows: Sequence[Row[Any]]) -> None:
    columns = [column(c.name, Text() if isinstance(c.type, JSON) else c.type) for c in one.c]
    names = one.c.keys()
    target.execute(
        table(one.name, *columns).insert(), [dict(zip(names, row, strict=True)) for row in rows]
    )


def _copy_in(target: Connection, one: Table, rows: Sequence[Row[Any]]) -> None:
    import psycopg

    names = ", ".join(f'"{name}"' for name in one.c.keys())  # noqa: SIM118 (it iterates columns)
    statement = f"COPY {one.name} ({names}) FROM STDIN"
    driver: Any = target.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as stream:
            for row in rows:
                stream.write_row(row)
    except psycopg.DataError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"PostgreSQL can't take a row of the table {one.name}: {cause}.",
            "Mend that row in the source. No rows were copied.",
        ) from error
    except psycopg.Error as error:
        raise DBAPIError.instance(statement, None, error, psycopg.Error) from error


def _settle(target: Connection, one: Table) -> None:
    """New rows must get ids beyond the copied ones, and the planner must know the table's size."""
    if (counter := one.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(one.name, counter.name)
        target.execute(select(func.setval(sequence, func.max(counter))))
    target.exec_driver_sql(f"ANALYZE {one.name}")
