"""Runs commands in this process, and rewrites bundles as a stranger might."""

import csv
import hashlib
import io
import json
import zipfile

from click.testing import CliRunner

from bafis.cli.main import main


def run(*arguments, status=0, env=None):
    done = CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def verify(path, status=0):
    return json.loads(run("verify", path, "--json", status=status).stdout)


def unzipped(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def forged(path, files):
    """With digests that match."""
    manifest = json.loads(files["bundle.json"])
    listed = files.keys() & manifest["files"]
    manifest["files"] = {name: hashlib.sha256(files[name]).hexdigest() for name in listed}
    return zipped(path, files | {"bundle.json": json.dumps(manifest)})


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def differing(document, problem="differs"):
    found = (one for one in document["differences"] if one["problem"] == problem)
    return {one["figure"].get("measure", one["table"]) for one in found}
