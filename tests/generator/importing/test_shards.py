"""Images within Parquet files."""

import json

import polars as pl
import pytest

from bafis.core.errors import InputError
from bafis_generator.importing import shards
from tests.generator.importing.scene import picture


def shard(scene, name, paths, features=None, **columns):
    images = [{"bytes": picture((name, row)), "path": path} for row, path in enumerate(paths)]
    kind = pl.Struct({"bytes": pl.Binary, "path": pl.String})
    frame = pl.DataFrame({"image": pl.Series(images, dtype=kind)} | columns)
    info = {"huggingface": json.dumps({"info": {"features": features or {}}})}
    frame.write_parquet(scene.put(name, b""), metadata=info, row_group_size=2)


def test_shards_are_read_with_their_class_names(scene, monkeypatch):
    monkeypatch.setattr(shards, "BATCH_ROWS", 2)
    features = {"job": {"_type": "ClassLabel", "names": ["welder", "baker"]}}
    more = {"model": ["a"] * 3, "seed": pl.Series([0, 1, 2**64 - 2], dtype=pl.UInt64)}
    shard(
        scene,
        "set/data/t-0.parquet",
        ["x.png", "/old/y.png", None],
        features,
        job=[1, 0, -1],
        **more,
    )
    shard(scene, "set/data/t-1.parquet", ["x.png"], features, job=[0], tags=[["p"]])
    assert scene.run("set") == (4, 0)
    assert scene.rows("file", "model", "occupation", "seed") == [
        ("data/t-0.parquet#0#x.png", "a", "baker", 0),
        ("data/y.png", "a", "welder", 1),
        ("data/t-0.parquet#2", "a", None, -2),
        ("data/t-1.parquet#0#x.png", "set", "welder", None),
    ]
    stored = [scene.study.images.read(digest) for digest in scene.rows("image_hash")[:3]]
    assert stored == [picture(("set/data/t-0.parquet", row)) for row in range(3)]
    assert "unused columns: 'tags'" in scene.told.notes
    monkeypatch.setattr(shards._ImageReader, "read", lambda *_: pytest.fail("an image was read"))
    assert scene.run("set") == (0, 4)


def test_one_file_and_the_flag_for_its_label(scene):
    features = {"label": {"_type": "ClassLabel", "names": ["roofer"]}}
    shard(scene, "set/a[1].parquet", ["1.png"], features, label=[0])
    scene.run("set/a[1].parquet")
    assert "--column occupation=label" in scene.told.notes
    assert scene.run("set/a[1].parquet", columns={"occupation": "label"}) == (0, 1)
    assert scene.rows("occupation") == ["roofer"]


def test_bad_rows_and_cut_files_are_skipped(scene):
    frame = pl.DataFrame({"png": [picture(1), None, b"text"], "file": ["a/baker/1.png", "2", "3"]})
    path = scene.put("set/good.parquet", b"")
    frame.write_parquet(path)
    scene.put("set/cut.parquet", path.read_bytes()[:-20])
    assert scene.run("set") == (1, 0)
    assert scene.rows("model", "occupation") == [("a", "baker")]
    assert scene.skipped.keys() == {"2", "3", "cut.parquet"}


def test_too_many_rows_are_refused(scene, monkeypatch):
    monkeypatch.setattr(shards, "MAX_MEMBERS", 1)
    shard(scene, "set/a.parquet", ["1.png", "2.png"])
    with pytest.raises(InputError, match="over the limit"):
        scene.run("set")
