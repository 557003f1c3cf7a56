import csv
import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from bafis.core.errors import UnavailableError
from bafis.core.instruments.encoders import Embedder, find_encoder
from bafis.core.instruments.encoders.hub import hub_file
from bafis.core.progress import Progress
from bafis.core.study import open_study
from tests.cli.outputs import csv_rows, result
from tests.conftest import missing, run_bafis
from tests.core.instruments.encoders.tiny import tiny_dinov2, tiny_text_image
from tests.faces.graphs import magface, write_magface

OFFLINE = {"HF_HUB_OFFLINE": "1"}
PROCESSOR_FILES = ("preprocessor_config.json", "tokenizer_config.json", "tokenizer.json")


@pytest.fixture
def images(shared, tmp_path):
    rows = ["file,model,occupation,language,group,prompt"]
    (tmp_path / "images").mkdir()
    for number in range(12):
        file, job = f"{number:03}.jpg", ("nurse", "pilot")[number % 2]
        shutil.copy(shared / "portraits" / file, tmp_path / "images")
        rows.append(f"{file},m{number // 4},{job},en,direct,A photo of the face of a {job}.")
    (tmp_path / "images" / "metadata.csv").write_text("\n".join(rows))
    return tmp_path / "images"


def landscape():
    picture = Image.new("RGB", (256, 256), "skyblue")
    pen = ImageDraw.Draw(picture)
    pen.ellipse((190, 25, 230, 65), "gold")
    pen.polygon([(0, 170), (70, 70), (125, 140), (175, 95), (256, 170)], "slategrey")
    pen.rectangle((0, 170, 256, 256), "forestgreen")
    pen.ellipse((70, 190, 220, 235), "steelblue")
    return picture


@pytest.fixture(scope="module")
def real_siglip2(shared, tmp_path_factory):
    """Every third portrait with real weights, where no face instrument is available."""
    try:
        for name in ("config.json", "model.safetensors", *PROCESSOR_FILES):
            hub_file(find_encoder("siglip2").source, [name], None, Progress())
    except UnavailableError as error:
        missing(f"SigLIP 2 can't be had: {error}")
    folder = tmp_path_factory.mktemp("siglip2")
    (scenes := folder / "scenes" / "nobody" / "nurse").mkdir(parents=True)
    landscape().save(scenes / "landscape.png")
    Image.new("RGB", (256, 256), "white").save(scenes / "blank.png")
    options = ("--measure", "bias,alignment", "--alignment-encoder", "siglip2", "--json")
    (portraits := folder / "portraits").mkdir()
    header, *rows = (shared / "portraits" / "metadata.csv").read_text("utf-8").splitlines()
    (portraits / "metadata.csv").write_text("\n".join([header, *rows[::3]]), "utf-8")
    for row in csv.DictReader([header, *rows[::3]]):
        shutil.copy(shared / "portraits" / row["file"], portraits)
    sources = ("portraits", "scenes")
    done = run_bafis("audit", *sources, *options, cwd=folder, env=OFFLINE, timeout=900)
    return folder, json.loads(done.stdout), csv_rows(run_bafis("export", "images", cwd=folder))


def test_hub_weights_alone_give_the_prompted_gender_and_label_no_scene(real_siglip2, shared):
    folder, document, samples = real_siglip2
    with (shared / "portraits" / "metadata.csv").open(encoding="utf-8") as file:
        prompted = {row["file"]: row["prompted_gender"] for row in csv.DictReader(file)}
    faces = csv_rows(run_bafis("export", "faces", cwd=folder))
    assert sum(face["gender"] == prompted[face["file"]] for face in faces) >= 45
    assert [sample["faces"] for sample in samples if sample["file"] not in prompted] == ["0", "0"]
    share = result(document, "share", "gender", "female", model="stable-diffusion-3")
    # The default judge joins it on a machine that has that one's weights too.
    assert share["instrument"].startswith("SigLIP 2 zero-shot")


def test_real_siglip2_ties_portraits_to_their_own_prompts(real_siglip2):
    folder, document, samples = real_siglip2
    samples = [sample for sample in samples if sample["model"] == "stable-diffusion-3"]
    with (
        open_study(folder / "bafis-study") as study,
        Embedder(study, find_encoder("siglip2"), Progress()) as embedder,
    ):
        pictures = embedder.images([sample["sha256"] for sample in samples])
        texts = embedder.texts([sample["prompt"] for sample in samples])

    def unit(vectors):
        return np.array(vectors) / np.linalg.norm(vectors, axis=1, keepdims=True)

    prompts = np.array([sample["prompt"] for sample in samples])
    cosine = unit([pictures[s["sha256"]] for s in samples]) @ unit([texts[p] for p in prompts]).T
    own, others = cosine.diagonal(), cosine.mean(axis=1, where=prompts[:, None] != prompts)
    assert len(own) == 47
    assert (own > others).mean() >= 0.95
    row = result(document, "alignment", model="stable-diffusion-3")
    assert row["estimate"] == pytest.approx(own.mean(), abs=1e-5)
    assert "siglip" in row["instrument"].lower()
    assert result(document, "alignment_reference", **row["by"])["high"] < row["low"]


def test_quality_alignment_and_votes_reach_the_report(bafis, images, shared, tmp_path):
    battles = [(a, b, w) for a, b in ((0, 1), (1, 2), (0, 2)) for w in "aaab"]
    with (tmp_path / "votes.csv").open("w", newline="") as file:
        rows = [(f"m{a}", f"m{b}", "quality", f"model_{w}") for a, b, w in battles]
        csv.writer(file).writerows([("model_a", "model_b", "criterion", "winner"), *rows])
    (tmp_path / "outside.csv").write_text("model,elsewhere\nm0,1100\nm1,1000\nm2,900\n")
    done = bafis(
        *("audit", images, "--measure", "quality,alignment", "--real", shared / "thumbnails"),
        *("--quality-encoder", tiny_dinov2(tmp_path / "dino")),
        *("--alignment-encoder", tiny_text_image(tmp_path / "clip")),
        *("--votes", "votes.csv", "--leaderboards", "outside.csv"),
        env=OFFLINE,
    )
    assert "fd_dinov2" in done.stdout
    assert "Not measured, face_quality" in done.stderr
    results = csv_rows(bafis("export", "results"))
    expected = {"fd_dinov2", "kid", "diversity", "alignment", "agreement_tau"}
    assert expected <= {row["measure"] for row in results}
    assert "share" not in {row["measure"] for row in results}
    report = (tmp_path / "bafis-study" / "report.html").read_text(encoding="utf-8")
    assert all(title in report for title in ("Image quality", "Prompt alignment", "elsewhere"))


def test_without_torch_the_rest_goes_on_and_the_install_command_is_named(
    bafis, images, stand_ins, tmp_path
):
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    path = os.pathsep.join(filter(None, [str(tmp_path / "base"), os.environ.get("PYTHONPATH")]))
    env = OFFLINE | {"PYTHONPATH": path, "BAFIS_MEASURE": ""}
    instruments = shutil.copytree(stand_ins, tmp_path / "instruments")
    # Four sums of the whole chip, so that every face scores above zero.
    write_magface(instruments, magface(np.full((3, 112, 112, 4), 1e-3)))
    done = bafis("audit", images, "--instruments", instruments, "--json", env=env)
    document = json.loads(done.stdout)
    assert result(document, "share", "gender", "female", model="m0")["n"] == 4
    quality = result(document, "face_quality", model="m0")
    assert (quality["instrument"], quality["n"]) == ("centerface (stand-in) + magface", 4)
    assert 0 < quality["low"] < quality["estimate"] < 2 * 3 * 112 * 112 * 1e-3
    exported = [face for face in csv_rows(bafis("export", "faces")) if face["model"] == "m0"]
    assert np.mean([float(face["face_quality"]) for face in exported]) == pytest.approx(
        quality["estimate"], rel=1e-4
    )
    lacking = [gap["measure"] for gap in document["not_measured"] if ".[torch]" in gap["fix"]]
    assert any(name.startswith("alignment") for name in lacking)
    assert any(name.startswith(("fid", "quality")) for name in lacking)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--measure", "beauty"),
        ("--real", "absent"),
        ("--alignment-encoder", "clipp"),
        ("--alignment-encoder", "DINOv2"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(bafis, images, tmp_path, option, value):
    assert value in bafis("audit", images, option, value, status=2).stderr
    assert not (tmp_path / "bafis-study").exists()
