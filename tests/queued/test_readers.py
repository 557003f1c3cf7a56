"""Every reader through real workers. A tiny SigLIP with random weights stands in."""

import json
import shutil

import huggingface_hub.constants
import numpy as np
import pytest

import bafis as package
from bafis.core.instruments.encoders import find_encoder
from tests.cli.outputs import result
from tests.conftest import no_weights
from tests.core.instruments.encoders.tiny import tiny_text_image
from tests.faces.graphs import magface, write_magface
from tests.servers.processes import Process

CROPS = "centerface (stand-in) + SigLIP 2 zero-shot"
COMMIT = "1" * 40


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """A cache of the hub that holds the tiny model under the name of SigLIP 2."""
    cache = tmp_path / "hub"
    model = cache / f"models/{find_encoder('siglip2').source}".replace("/", "--")
    tiny_text_image(model / "snapshots" / COMMIT)
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text(COMMIT)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache))


def test_workers_give_the_laptops_labels_from_every_reader(
    bafis, postgres, redis, hub_cache, shared, stand_ins, tmp_path
):
    (images := tmp_path / "model").mkdir()
    for portrait in sorted((shared / "portraits").glob("*.jpg"))[::28]:
        shutil.copy(portrait, images)
    complete = shutil.copytree(stand_ins, tmp_path / "complete")
    write_magface(complete, magface(np.full((3, 112, 112, 4), 1e-3)))
    no_classifier = shutil.copytree(complete, tmp_path / "no-classifier")
    (no_classifier / "attributes.toml").unlink()
    env = {
        "BAFIS_DATABASE_URL": postgres.new_database(),
        "BAFIS_IMAGES_URL": str(tmp_path / "volume"),
        "BAFIS_BROKER_URL": redis.new_url(),
    }

    def audit_both_ways(instruments, measure):
        options = {"instruments": instruments, "measure": measure, "quality_encoder": "dinov2"}
        here = json.loads(json.dumps(package.audit(images, study=tmp_path / "laptop", **options)))
        flags = ("--measure", measure, "--quality-encoder", "dinov2", "--json")
        without_siglip = env | no_weights(tmp_path)
        with Process("worker", "faces", "--instruments", instruments, env=without_siglip) as faces:
            faces.wait_for_log("Ready for tasks")
            there = json.loads(bafis("audit", images, *flags, env=env).stdout)
            assert faces.terminate() == 0
        assert there == here | {"report": there["report"]}
        labels = bafis("export", "faces", env=env).stdout
        assert labels == bafis("export", "faces", "--study", "laptop").stdout
        return there

    with Process("worker", "metrics", "--instruments", complete, env=env) as metrics:
        metrics.wait_for_log("Ready for tasks")
        share = result(
            audit_both_ways(no_classifier, "bias"), "share", "gender", "male", model="model"
        )
        assert (share["instrument"], share["n"]) == (CROPS, 5)
        document = audit_both_ways(complete, "bias,second-opinion,quality")
        assert result(document, "kappa", "gender")["instrument"].endswith(f"against {CROPS}")
        assert result(document, "face_quality", model="model")["n"] == 5
