"""What earlier versions stored opens whole, and what they printed is still printed."""

import csv
import hashlib
import io
import json
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from alembic import command
from sqlalchemy import MetaData, create_engine, text

from bafis.core.study import open_study
from bafis.core.study.database import connected, postgres_engine
from bafis.core.study.upgrade import REVISIONS, alembic_config
from tests.promises.frozen import FORMATS, printed, unpack

pytestmark = pytest.mark.slow

DATABASE = "bafis-study/study.sqlite"
LABEL_TABLES = ("readings", "labels")


@pytest.fixture(params=FORMATS)
def then(request, tmp_path, monkeypatch):
    """Works in the unpacked folder, and gives what each command printed when it was made."""
    monkeypatch.chdir(unpack(request.param, tmp_path))
    return json.loads(Path("printed.json").read_text("utf-8"))


def kept_in(table, column):
    """Where a column's values are now. Format 0005 moved those of labels into one map."""
    if table in LABEL_TABLES and column in ("gender", "ethnicity", "age"):
        return f"json_extract(classes, '$.{column}') AS {column}"
    return f'"{table}"."{column}"'


def stored(like=None):
    """Each table's column names and rows; with `like`, only its tables and columns."""
    with closing(sqlite3.connect(DATABASE)) as database:
        listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'"
        names, tables = [name for (name,) in database.execute(listed)], {}
        if like and "results" in like and "results" not in names:
            restore_first_audit(database, like["results"][0])
        for name in like or names:
            wanted = ", ".join(kept_in(name, column) for column in like[name][0]) if like else "*"
            rows = database.execute(f'SELECT {wanted} FROM "{name}"')
            tables[name] = [column[0] for column in rows.description], Counter(rows)
        return tables


def restore_first_audit(database, columns):
    """Format 0007 moved the results and the record "audit". Temporary tables show them as before.

    A result's id was its place in the order.
    """
    (data,) = database.execute(
        "SELECT data FROM audit_files WHERE audit_id = 1 AND name = 'results.parquet'"
    ).fetchone()
    rows = pl.read_parquet(data).with_row_index("id", 1).select(columns).rows()
    database.execute(f"CREATE TEMP TABLE results ({', '.join(map(json.dumps, columns))})")
    database.executemany(f"INSERT INTO results VALUES ({', '.join('?' * len(columns))})", rows)
    database.execute(
        "CREATE TEMP TABLE records AS SELECT * FROM main.records WHERE kind != 'audits_made' "
        "UNION ALL SELECT 'audit', body FROM audits WHERE id = 1"
    )


def assert_history_begins_with(before):
    """The one audit of a format before 0007 is the first, and nobody knows its date."""
    audits = json.loads(printed("history --json"))["audits"]
    if "audits" in before:
        assert len(audits) == len(before["audits"][1]) > 2
    else:
        assert [(one["name"], one["created"]) for one in audits] == [("audit-1", None)]
        assert audits[0]["headlines"] and "alpha" in audits[0]["models"]
        assert "unknown" in printed("history audit-1")


def assert_same_exports(then):
    for call in (call for call in then if call.startswith("export")):
        old, new = (list(csv.reader(io.StringIO(table))) for table in (then[call], printed(call)))
        assert len(old) > 1
        assert [row[: len(old[0])] for row in new] == old, call  # new columns come last


def shape(value, path=""):
    """Each field's path and JSON type."""
    if isinstance(value, dict):
        return {fact for key in value for fact in shape(value[key], f"{path}.{key}")}
    if isinstance(value, list):
        return {(path, "list"), *(fact for item in value for fact in shape(item, f"{path}[]"))}
    if value is None:
        return {(path, "present")}
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return {(path, "present"), (path, kind)}


def figures(document):
    """How many rows answer to each name that a program can pick a figure by."""
    names = ("measure", "attribute", "value", "reference")
    return Counter(
        (*map(row.get, names), *sorted(row["by"].items())) for row in document["results"]
    )


def test_the_current_format_has_a_study():
    assert REVISIONS[-1] in FORMATS, "Run: python -m tests.promises.freeze"


def test_every_row_and_image_is_kept_and_exported(then):
    before = stored()
    with open_study(Path("bafis-study")) as study:
        hashes = [row[0] for row in before["images"][1]]
        assert len(hashes) > 24
        assert [hashlib.sha256(study.images.read(one)).hexdigest() for one in hashes] == hashes
    assert stored(like=before) == before
    assert_same_exports(then)
    assert_history_begins_with(before)


def test_documents_keep_their_fields_and_an_audit_its_figures(then, monkeypatch):
    # Drawing takes most of an audit's time, and client.py has a report drawn.
    monkeypatch.setattr(
        "bafis_metrics.audit.run.write_report", lambda *_, **__: Path("report.html")
    )
    before = stored()
    for call in (call for call in then if call.endswith("--json")):
        old, new = json.loads(then[call]), json.loads(printed(call))
        assert new["schema"] == old["schema"]
        assert shape(old) - shape(new) == set(), call
        if call.startswith("audit"):
            assert new["images"]["with_face"] == old["images"]["with_face"]
            now = figures(new)
            assert {name: now[name] for name in figures(old)} == figures(old)
    del before["records"]  # an audit counts itself there
    after = stored(like=before)
    for table, (_, rows) in before.items():
        assert rows <= after[table][1], table
    for table in ("scans", "readings"):
        assert after[table] == before[table], "Stored faces were measured again."


def test_the_same_rows_open_on_postgresql(then, postgres, monkeypatch):
    url, old, before = postgres.new_database(), MetaData(), stored()
    with (
        connected(create_engine(f"sqlite:///{DATABASE}")) as source,
        connected(postgres_engine(url)) as target,
        source.connect() as reading,
        target.begin() as writing,
    ):
        number = reading.scalar(text("SELECT version_num FROM alembic_version"))
        command.upgrade(alembic_config(writing), number)
        old.reflect(writing, only=lambda name, _: name != "alembic_version")
        for table in old.sorted_tables:
            if rows := reading.execute(table.select()).mappings().all():
                writing.execute(table.insert(), rows)
    for file in Path("bafis-study").glob("study.sqlite*"):
        file.unlink()
    Path("bafis-study/study.postgresql").touch()
    monkeypatch.setenv("BAFIS_DATABASE_URL", url)
    assert_same_exports(then)
    assert_history_begins_with(before)
    # The exports hold only the last audit's labels. A copy shows every row.
    printed("copy bafis-study back")
    Path("back/study.sqlite").rename(DATABASE)
    before = {table: before[table] for table in (*LABEL_TABLES, "results") if table in before}
    assert all(rows for _, rows in before.values())
    assert stored(like=before) == before
