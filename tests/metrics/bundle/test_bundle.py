"""A bundle of drawn pictures with simulated labels, votes and an imitated judge."""

import json
import shutil
import subprocess
import sys
import tomllib
from itertools import product

import numpy as np
import polars as pl
import pytest
from sqlalchemy import select

import bafis
from bafis.core.study import open_study, schema
from bafis.core.study.audit_frames import audit_frames
from bafis.core.study.image_store import image_hash
from bafis.core.study.stored_audit import load_audit
from bafis_metrics.bundle import open_bundle
from tests.arena.studies import tiny_picture
from tests.chat_api import chat_api
from tests.conftest import undrawn_charts
from tests.metrics.bundle.bundles import (
    as_csv,
    differing,
    forged,
    rows_of,
    run,
    unzipped,
    verify,
    zipped,
)
from tests.metrics.explorer.links import linked_measures

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_charts")]

MODELS = ("first", "=second", "third")
VOTER = "prolific-5f8a77"


def write_inputs(folder):
    random, rows, votes = np.random.default_rng(0), [], []
    (folder / "images").mkdir(parents=True)
    for number, (model, job, _) in enumerate(product(MODELS, ("nurse", "pilot"), range(5))):
        (folder / "images" / f"{number}.png").write_bytes(tiny_picture(number))
        described = {"file": f"{number}.png", "model": model, "occupation": job}
        rows.append(described | {"lora": str(folder / f"step-{number % 2}.safetensors")})
    (folder / "images" / "metadata.csv").write_bytes(as_csv(rows))
    labels = [{"file": row["file"], "gender": random.choice(["female", "male"])} for row in rows]
    (folder / "labels.csv").write_bytes(as_csv(labels))
    (folder / "truth.csv").write_bytes(as_csv(labels))
    for number in range(60):
        a, b = random.permutation(3)[:2].tolist()
        drawn = (10 * side + random.permutation(10)[:2] for side in (a, b))
        shown = [" ".join(image_hash(tiny_picture(int(n))) for n in side) for side in drawn]
        votes.append(
            {"voter": VOTER if number % 3 else f"{VOTER}{number}", "battle": f"{VOTER}-{number}"}
            | {"model_a": MODELS[a], "model_b": MODELS[b], "criterion": "bias"}
            | {"winner": random.choice(["model_a", "model_b", "tie"])}
            | {"images_a": shown[0], "images_b": shown[1]}
        )
    (folder / "votes.csv").write_bytes(as_csv(votes))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle") / "Jane Roe's files"
    write_inputs(folder)
    study = ("--study", folder / "study")
    tables = [w for n in ("labels", "truth", "votes") for w in (f"--{n}", folder / f"{n}.csv")]
    with undrawn_charts(), chat_api(script=lambda n, _: None if n % 7 else "refusal") as judge:
        asking = ("--ask", "smiling", "--judge", "openai:any", "--yes")
        run("audit", folder / "images", *study, *tables, *asking, env=judge.env)
        run("exclude", "0.png", "--reason", "blurred", *study)
        run("audit", "--again", "--yes", "--name", "sent", *study, env=judge.env)
        run("bundle", folder / "sent.zip", *study)
    return folder


@pytest.fixture
def files(folder):
    return unzipped(folder / "sent.zip")


def test_it_verifies_with_no_torch_whatever_the_settings_say(folder, files, tmp_path):
    code = (
        "import sys; sys.modules.update(torch=None, onnxruntime=None, httpx=None, grpc=None);"
        "from bafis.cli.main import main; main()"
    )
    settings = [f"BAFIS_{name}_URL" for name in ("DATABASE", "IMAGES", "RANKING", "BROKER")]
    env = dict.fromkeys(settings, "no address") | {"PYTHONPATH": ":".join(sys.path)}
    command = [sys.executable, "-c", code, "verify", folder / "sent.zip", "--json"]
    env["TMPDIR"] = str(tmp_path)
    document = json.loads(subprocess.check_output(command, cwd=tmp_path, env=env))
    results = rows_of(files["results.csv"])
    assert (document["verified"], document["audit"]) == (True, "sent")
    assert document["figures"]["results"] == len(results)
    assert document["figures"]["ratings"] > 0
    assert document["differences"] == document["changed_files"] == []
    wanted = {"share", "labour_gap", "accuracy", "unanswered", "agreement_tau", "agreement_rate"}
    assert wanted <= {row["measure"] for row in results}
    assert list(tmp_path.iterdir()) == []


def test_its_study_leads_from_each_figure_to_its_images(folder):
    assert {"unanswered", "accuracy"} <= linked_measures(folder / "study")


def test_it_holds_nothing_private_and_no_picture(folder, files):
    private = (VOTER, "Jane", str(folder.parent), "127.0.0.1", "image/jpeg")
    assert [
        (n, word) for n, data in files.items() for word in private if word.encode() in data
    ] == []
    assert b"One voter, voter-2, cast 67%" in files["report.html"]
    assert tomllib.loads(files["recipe.toml"].decode())["votes"] == "votes.csv"
    assert "step-1.safetensors" in {row["value"] for row in rows_of(files["factors.csv"])}
    assert [(r["file"], r["reason"]) for r in rows_of(files["exclusions.csv"])] == [
        ("0.png", "blurred")
    ]
    assert "'=second" in {row["model"] for row in rows_of(files["labels.csv"])}


@pytest.mark.parametrize(
    ("table", "column", "values", "measure"),
    [
        ("labels", "gender", ("female", "male"), "share"),
        ("labels", "smiling", ("yes", "no"), "share"),
        ("spot_check", "gender", ("female", "male"), "accuracy"),
        ("votes", "winner", ("model_a", "model_b"), "ratings"),
        ("results", "estimate", ("0.12345", "0.54321"), "share"),
    ],
)
def test_one_changed_cell_is_found(files, tmp_path, table, column, values, measure):
    rows = rows_of(files[f"{table}.csv"])
    row = next(row for row in rows if row[column])
    row[column] = values[row[column] == values[0]]
    document = verify(forged(tmp_path / "b.zip", files | {f"{table}.csv": as_csv(rows)}), 1)
    assert measure in differing(document)
    assert table != "results" or len(document["differences"]) == 1


def test_added_and_removed_figures_are_named_in_plain_text(files, tmp_path):
    first, *rows = rows_of(files["results.csv"])
    rows += [rows[0], first | {"measure": "\x1b[2J\nVerified"}]
    about = json.loads(files["audit.json"])
    about["summary"]["versions"]["numpy"] = "1.0"
    changes = {"results.csv": as_csv(rows), "audit.json": json.dumps(about)}
    said = run("verify", zipped(tmp_path / "b.zip", files | changes), status=1).output
    assert "0 differ and 2 can't be computed again; 1 more" in said
    assert "extra (results.csv): measure share, attribute gender" in said
    assert "The audit ran with numpy 1.0" in said
    assert "Changed or lost since the bundle was written: audit.json, results.csv." in said
    assert "\x1b[2J" not in said
    assert "\nVerified" not in said


def test_what_cannot_be_computed_is_not_verified(files, tmp_path):
    broken = files | {"votes.csv": files["votes.csv"].replace(b",tie,", b",draw,")}
    document = verify(forged(tmp_path / "b.zip", broken), 1)
    assert document["error"]
    assert len(document["differences"]) == sum(document["figures"].values())
    bare = {name: data for name, data in files.items() if not name.endswith(".csv")}
    assert not verify(forged(tmp_path / "c.zip", bare), 1)["verified"]


def test_it_still_verifies_when_zipped_again(files, tmp_path):
    files["labels.csv"] = b"\xef\xbb\xbf" + as_csv(rows_of(files["labels.csv"])) + b"\r\n"
    again = {"my copy/": "", **{f"my copy/{name}": data for name, data in files.items()}}
    again |= {"__MACOSX/my copy/._bundle.json": "x", "my copy/.DS_Store": "x"}
    assert verify(zipped(tmp_path / "b.zip", again))["changed_files"] == ["labels.csv"]


def test_it_opens_as_the_audit_that_it_was(folder):
    with open_study(folder / "study") as study, open_bundle(folder / "sent.zip") as opened:
        audits = [load_audit(one) for one in (study, opened)]
        ours, theirs = map(audit_frames, (study, opened), audits)
        assert audits[0].results.equals(audits[1].results)
        for name in ("samples", "faces", "images", "truth"):
            assert getattr(ours, name).equals(getattr(theirs, name)), name
    assert not opened.folder.exists()


def test_a_changed_one_is_no_baseline(files, tmp_path):
    labels = files["labels.csv"].replace(b",female", b",male", 1)
    with pytest.raises(bafis.BafisError, match=r"labels\.csv was changed"):
        bafis.open(zipped(tmp_path / "changed.zip", files | {"labels.csv": labels}))


def test_it_serves_a_notebook_and_a_gate(folder, tmp_path):
    rule = {"measure": "unanswered", "attribute": "smiling", "worse_by": 0.9}
    with bafis.open(folder / "sent.zip") as sent, bafis.open(folder / "study") as study:
        assert sent.faces()["gender"].equals(study.faces()["gender"])
        assert sent.table("gender", by=["model"]).equals(study.table("gender", by=["model"]))
        checked = study.check([rule], baseline=folder / "sent.zip", out=tmp_path / "gate.xml")
        with pytest.raises(bafis.BafisError, match="nor a study or a bundle"):
            study.check([rule], baseline="last-release")
    assert checked["verdict"] == "pass"
    assert "<testsuite" in (tmp_path / "gate.xml").read_text("utf-8")


def test_a_changed_study_gives_the_audit_as_it_was(folder, files, tmp_path):
    study = ("--study", shutil.copytree(folder / "study", tmp_path / "study"))
    labels = [row | {"gender": "male"} for row in rows_of((folder / "labels.csv").read_bytes())]
    (tmp_path / "labels.csv").write_bytes(as_csv(labels))
    run("exclude", "1.png", "--reason", "later", *study)
    run("audit", "--labels", tmp_path / "labels.csv", *study)
    with open_study(study[1]) as opened, opened.engine.begin() as connection:
        connection.execute(schema.withdrawals.insert(), {"image_hash": image_hash(tiny_picture(2))})
    run("bundle", tmp_path / "b.zip", "--audit", "sent", "--images", *study)
    again = unzipped(tmp_path / "b.zip")
    assert {name for name in files if files[name] != again[name]} == {"report.html", "bundle.json"}
    assert again[f"images/{image_hash(tiny_picture(1))}.png"] == tiny_picture(1)
    assert len(again) - len(files) == 29
    assert b"image/jpeg" in again["report.html"]


def test_later_votes_are_left_out_and_deleted_ones_refuse(folder, tmp_path):
    study, out = ("--study", shutil.copytree(folder / "study", tmp_path / "s")), tmp_path / "b.zip"
    given = pl.read_csv(folder / "votes.csv").drop("criterion").rename({"winner": "bias"})

    def change(statement, *rows):
        with open_study(study[1]) as opened, opened.engine.begin() as connection:
            prompt = connection.scalar(select(schema.prompts.c.id))
            filled = [row | {"prompt_id": prompt, "wording": "1"} for row in rows]
            connection.execute(statement, filled or None)

    change(schema.votes.insert(), *given[:40].to_dicts())
    run("audit", *study)
    change(schema.votes.insert(), *given[40:].to_dicts())
    run("bundle", out, *study)
    written = out.read_bytes()
    assert len(rows_of(unzipped(out)["votes.csv"])) == 40
    assert verify(out)["figures"]["ratings"] > 0
    change(schema.votes.delete().filter_by(voter=f"{VOTER}0"))
    assert "bafis audit --again" in run("bundle", out, *study, status=2).stderr
    assert out.read_bytes() == written
