"""What a bundle's readers refuse, and what its writer keeps out."""

import io
import json
import stat
import struct
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bafis.core.errors import InputError
from bafis_metrics.bundle import archive, open_bundle
from bafis_metrics.bundle.encoding import from_csv, from_npy, to_csv, to_npy
from bafis_metrics.bundle.privacy import Scrubber
from tests.metrics.bundle.bundles import run, unzipped, zipped

FROZEN = Path(__file__).parents[2] / "promises" / "bundles" / "1.zip"


def link():
    entry = zipfile.ZipInfo("labels.link")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


def pickled():
    np.save(buffer := io.BytesIO(), np.array([[{}]]), allow_pickle=True)
    return buffer.getvalue()


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("../outside", "", "leads out of it"),
        ("/outside", "", "leads out of it"),
        ("a\\..\\..\\outside", "", "leads out of it"),
        ("\x1b[2J", "", "control characters"),
        (link(), "labels.csv", "is a link"),
        (zipfile.ZipInfo("labels.csv"), "", "is there twice"),
        ("other/bundle.json", "{}", "several of bundle.json"),
        ("zeros", 2**24, "100 times its size"),
        ("bundle.json", json.dumps({"format": 2}), "pip install --upgrade bafis"),
        ("bundle.json", "[" * 100_000, "bundle.json can't be read"),
        ("audit.json", "{}", "audit.json can't be read (setup"),
        ("labels.csv", "sample;face\n1;0\n", "its first line should be sample,"),
        ("labels.csv", "sample,face\n1,none\n", "labels.csv can't be read"),
        ("labels.csv", b"\x1f\x8b\x08\x00", "labels.csv can't be read"),
        ("labels.csv", "sample,face,model" + "\n" * 1000, "mostly blank lines"),
        ("embeddings/1.npy", pickled(), "no matrix of float32"),
        ("embeddings/1.npy", to_npy(np.ones((9, 2), "<f4"))[:-4], "not what its header says"),
        ("embeddings/1.npy", to_npy(np.ones((1, 2), "<f4")), "differ in their number of rows"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_unusable_bundle_is_refused(tmp_path, monkeypatch, name, data, said):
    monkeypatch.setattr(archive, "SMALL_BYTES", 2**20)
    files = unzipped(FROZEN) | {name: bytes(data) if isinstance(data, int) else data}
    path = zipped(tmp_path / "b.zip", files)
    message = run("verify", path, status=2).stderr
    assert said in message
    assert "\x1b" not in message
    with pytest.raises(InputError, match="no usable bundle"), open_bundle(path):
        pass
    assert list(tmp_path.iterdir()) == [path]


def test_what_is_no_bundle_is_refused(tmp_path):
    (cut := tmp_path / "cut.zip").write_bytes(FROZEN.read_bytes()[:5000])
    other = zipped(tmp_path / "other.zip", {"study.sqlite": ""})
    wrong = {cut: "no whole zip", other: "no bundle.json", tmp_path: "a folder"}
    for path, said in (wrong | {tmp_path / "absent": "no such file"}).items():
        assert said in run("verify", path, status=2).stderr


def test_an_entry_that_is_larger_than_it_says_is_not_unpacked(tmp_path):
    data = bytearray(zipped(tmp_path / "b.zip", {"bundle.json": bytes(2**24)}).read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 100)
    (tmp_path / "b.zip").write_bytes(data)
    assert "bundle.json is damaged" in run("verify", tmp_path / "b.zip", status=2).stderr


TEXTS = st.none() | st.text(st.sampled_from("'=-@\"\r\n\t ,aä\ufeff#1")) | st.just("NA")


@given(st.lists(st.tuples(st.integers(0, 2**62), TEXTS, st.none() | st.floats(), TEXTS)))
def test_a_table_reads_back_exactly(rows):
    schema = pl.Schema({"n": pl.Int64, "a": pl.String, "x": pl.Float64, "b": pl.String})
    table = pl.DataFrame(rows, schema, orient="row")
    assert from_csv(to_csv(table), schema).equals(table)


def test_an_array_reads_back_exactly():
    array = np.random.default_rng(0).normal(size=(3, 5))
    assert np.array_equal(from_npy(to_npy(array), "<f8"), array)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/jane/my data/votes.csv", "votes.csv"),
        ("C:\\Users\\Jane Roe\\votes.csv", "votes.csv"),
        ("hf:/home/jane/tiny", "hf:tiny"),
        ("ViT-B-32//home/jane/w.pt", "ViT-B-32/w.pt"),
        ("Delete /home/jane/my data/a/x.onnx first.", "Delete x.onnx first."),
        ('{"lora": "/mnt/jane/a.bin"}', '{"lora": "a.bin"}'),
        ("See http://me:pw@llm.test/v1?key=1.", "See (withheld)."),
        ("the chat endpoint at gpu-box", "the chat endpoint at (withheld)"),
        ("gpu-box:8000 can't be reached.", "(withheld) can't be reached."),
        ("llm.corp.test can't be reached.", "(withheld) can't be reached."),
        (
            "Bad key sk-abcdefghijklmnopqrst, or my-own-long-key",
            "Bad key (withheld), or (withheld)",
        ),
        ("asked by jane@corp.test", "asked by (withheld)"),
        *((same, same) for same in ("CLIP ViT-L/14", "google/siglip2", "openai:llava:2024")),
        *((same, same) for same in ("flux/nurse/0@2x.png", "https://github.com/a/b", "a / b")),
    ],
)
def test_paths_addresses_and_keys_are_cut(monkeypatch, text, shown):
    monkeypatch.setenv("BAFIS_TOKEN", "my-own-long-key")
    assert Scrubber(["/home/jane/my data/labels.csv"]).text(text) == shown
