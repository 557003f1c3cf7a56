"""Quality through a study, with random-weight encoders: the plumbing is real, the figures not."""

import io
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image

from bafis.core.errors import InputError
from bafis.core.instruments.encoders import Embedder, find_encoder
from bafis.core.instruments.encoders.clean_fid import FFHQ_FILE
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.results import RESULT_SCHEMA, split_by
from bafis.core.study import open_study
from bafis.core.study.frames import sample_frame
from bafis_metrics.measures.quality import list_real_images, measure_quality
from tests.arena.studies import fill_study, tiny_picture
from tests.core.instruments.encoders.tiny import tiny_dinov2, tiny_inception


class Steps(Progress):
    def __init__(self):
        self.embedded = []

    def step(self, title, total=None, unit=""):
        if title.startswith("Embedding"):
            self.embedded.append(total)
        return super().step(title, total, unit)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("BAFIS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def dino(tmp_path_factory):
    return tiny_dinov2(tmp_path_factory.mktemp("encoders") / "tiny")


@pytest.fixture
def study(tmp_path):
    with open_study(tmp_path / "study", create=True) as opened:
        yield opened


def photographs(folder, count, first=1000):
    folder.mkdir(parents=True)
    for number in range(first, first + count):
        (folder / f"{number}.png").write_bytes(tiny_picture(number))
    return folder


def measure(study, *encoders, real=None, samples=None, progress=None, generalise=False):
    return measure_quality(
        study,
        sample_frame(study) if samples is None else samples,
        real=real,
        encoders=encoders,
        generalise=generalise,
        progress=progress or Progress(),
    )


def rows(measured, name, *keys):
    return split_by(measured.results.filter(measure=name), "model", *keys).sort("model", *keys)


def test_models_are_compared_at_equal_size(study, dino, tmp_path):
    fill_study(study, ["large"], images=5)
    fill_study(study, ["small"], images=2)
    fill_study(study, ["lone"], ["en"], occupations=1, images=1)
    real = photographs(tmp_path / "press", 12)
    measured = measure(study, dino, real=real)
    assert measured.results.schema == RESULT_SCHEMA
    frechet, kid = rows(measured, "fd_dinov2"), rows(measured, "kid")
    for found in (frechet, kid):
        expected = [("large", 12, "press", "tiny"), ("small", 12, "press", "tiny")]
        assert found.select("model", "n", "reference", "instrument").rows() == expected
    assert (frechet["estimate"] > 0).all()
    assert frechet["low"].null_count() == frechet["high"].null_count() == 2
    assert ((kid["low"] < kid["estimate"]) & (kid["estimate"] < kid["high"])).to_list() == [1, 1]
    assert [gap.measure for gap in measured.not_measured] == ["quality (lone)"]
    assert measured.settings["quality sample"].startswith("12 images")
    assert any("small has only 12" in warning for warning in measured.warnings)
    backwards = measure(study, dino, real=real, samples=sample_frame(study).reverse())
    assert rows(backwards, "kid").equals(kid)
    three_occupations = measure(study, dino, real=real, generalise=True)
    assert rows(three_occupations, "kid")["low"].null_count() == 2


def test_a_new_reference_set_costs_no_pass_over_the_study(study, dino, tmp_path):
    fill_study(study, ["a"], images=2)
    first, second = photographs(tmp_path / "one", 5), photographs(tmp_path / "two", 7, 2000)
    moved = shutil.copytree(first, tmp_path / "moved")
    steps = Steps()
    for real in (first, second, moved):
        measure(study, dino, real=real, progress=steps)
    assert steps.embedded == [12, 5, 7]
    assert len(sample_frame(study)) == 12


def test_diversity_takes_prompts_as_units_and_counts_images(study, dino):
    fill_study(study, ["a"], ["en"], occupations=3, images=3)
    fill_study(study, ["a"], prompts=[Prompt("baker", None, "en", "direct")], images=2)
    fill_study(study, ["a"], prompts=[Prompt(text="once")], images=1)
    fill_study(study, ["a", "unknown"], prompts=[Prompt()], images=4)
    measured = measure(study, dino)
    overall, each = rows(measured, "diversity"), rows(measured, "diversity", "occupation")
    assert overall.select("model", "n").rows() == [("a", 11)]
    assert each["n"].to_list() == [2, 3, 3, 3]
    assert each["low"].null_count() == 4
    assert overall["estimate"][0] == pytest.approx(each["estimate"].mean())
    assert overall["high"][0] == pytest.approx(
        each["estimate"].mean() + 3.1824 * each["estimate"].std() / 2, rel=1e-4
    )
    with Embedder(study, find_encoder(dino), Progress()) as embedder:
        pair = sample_frame(study).filter(occupation="baker")["sha256"].to_list()
        x, y = embedder.images(pair).values()
    cosine = x @ y / np.linalg.norm(x) / np.linalg.norm(y)
    assert each["estimate"][0] == pytest.approx(1 - cosine, abs=1e-6)
    no_real, no_repeats = measured.not_measured
    assert no_real.measure == "fd_dinov2, kid (tiny)"
    assert "--real" in no_real.fix
    assert "by unknown" in no_repeats.reason


def test_no_network_runs_when_it_has_nothing_to_give(study, dino):
    fill_study(study, ["a"], images=1)
    steps = Steps()
    measured = measure(study, dino, progress=steps)
    assert (steps.embedded, len(measured.results), len(measured.not_measured)) == ([], 0, 2)


def test_inception_compares_with_ffhq_unless_given_real_images(study, cache, tmp_path):
    fill_study(study, ["a"], ["en"], images=2)
    inception = tiny_inception(cache)
    without = measure(study, inception)
    assert without.results["measure"].to_list() == ["inception_score"]
    assert [gap.measure[:3] for gap in without.not_measured] == ["kid", "fid"]
    np.savez(cache / FFHQ_FILE, mu=np.zeros(2048), sigma=np.eye(2048))
    with Embedder(study, find_encoder(inception), Progress()) as embedder:
        vectors = np.array([*embedder.images(sample_frame(study)["sha256"].to_list()).values()])
    features = vectors[:, :2048].astype(float)
    spreads = np.linalg.svd(features - features.mean(axis=0), compute_uv=False) / 5**0.5
    expected = np.square(features.mean(axis=0)).sum() + np.square(spreads - 1).sum() + 2048 - 6
    fid = rows(measure(study, inception), "fid").select("estimate", "low", "n", "reference")
    assert fid.rows() == [(pytest.approx(expected), None, 6, "FFHQ")]
    own = measure(study, inception, real=photographs(tmp_path / "press", 3))
    assert own.results.select("measure", "reference").rows() == [
        ("fid", "press"),
        ("kid", "press"),
        ("inception_score", None),
    ]
    assert own.not_measured == []


def test_a_missing_network_does_not_stop_the_other(study, dino, tmp_path):
    fill_study(study, ["a"], images=2)
    measured = measure(study, "inception", dino, real=photographs(tmp_path / "press", 3))
    assert [gap.measure for gap in measured.not_measured] == [
        "fid, kid, inception_score (Inception v3)"
    ]
    assert set(measured.results["measure"]) == {
        *("fd_dinov2", "kid", "diversity", "language_difference")
    }
    assert [used.name for used in measured.instruments] == ["tiny"]


def test_lost_images_are_left_out_and_counted(study, dino, tmp_path):
    fill_study(study, ["a", "b"], ["en"], occupations=1, images=3)
    lost = pl.when(model="b").then(pl.col("sha256").str.reverse()).otherwise("sha256")
    samples = sample_frame(study).with_columns(sha256=lost)
    measured = measure(study, dino, samples=samples, real=photographs(tmp_path / "press", 3, 0))
    assert rows(measured, "fd_dinov2").select("model", "n").rows() == [("a", 3)]
    assert [gap.measure for gap in measured.not_measured] == ["quality (b)"]
    assert any("leaves out 3 " in warning for warning in measured.warnings)
    assert any("itself holds 3 " in warning for warning in measured.warnings)


def test_an_empty_study_is_not_measured(study):
    assert [gap.measure for gap in measure(study).not_measured] == ["quality"]


def test_an_untidy_folder_gives_the_figures_of_a_tidy_one(study, dino, tmp_path):
    fill_study(study, ["a"], images=1)
    tidy, untidy = photographs(tmp_path / "tidy", 4), tmp_path / "untidy"
    names = ["A.PNG", "deep/er/für.jpg", "no suffix", "b.webp", "copy of A.png"]
    junk = [".hidden.png", "__MACOSX/a.png", "@eaDir/a.png", ".git/a.png", "._A.PNG"]
    files = {name: tiny_picture(1000 + n % 4) for n, name in enumerate(names)}
    files |= dict.fromkeys(junk, tiny_picture(5000))
    files |= {
        "Thumbs.db": b"x",
        "notes.txt": b"x",
        "empty.jpg": b"",
        "cut.png": files["A.PNG"][:40],
    }
    for name, data in files.items():
        (untidy / name).parent.mkdir(parents=True, exist_ok=True)
        (untidy / name).write_bytes(data)
    (untidy / "deep" / "loop").symlink_to(untidy)
    (untidy / "up").symlink_to(tmp_path)
    (untidy / "gone.png").symlink_to(tmp_path / "nowhere")
    found, expected = (measure(study, dino, real=real) for real in (untidy, tidy))
    assert found.results["estimate"].to_list() == expected.results["estimate"].to_list()
    assert found.settings["real images"] == "untidy, 4 images"
    assert any("3 of the real" in text and "cut.png" in text for text in found.warnings)


def test_unfit_folders_are_refused_at_once(study, tmp_path):
    copies, pointers = photographs(tmp_path / "copies", 1), photographs(tmp_path / "lfs", 0)
    shutil.copy(copies / "1000.png", copies / "again.png")
    for name in ("a.png", "b.png"):
        (pointers / name).write_text("version https://git-lfs.github.com/spec/v1")
    for folder, reason in [
        (tmp_path / "absent", "no folder"),
        (copies / "again.png", "no folder"),
        (photographs(tmp_path / "empty", 0), "no readable image"),
        (copies, "only one distinct"),
        (pointers, "git lfs pull"),
        (study.folder, "a bafis study"),
    ]:
        with pytest.raises(InputError, match=reason):
            list_real_images(folder)


def test_real_images_are_found_by_content_whatever_their_format(tmp_path):
    for kind in ("WEBP", "TIFF", "JPEG"):
        Image.open(io.BytesIO(tiny_picture(1))).save(tmp_path / f"{kind}.dat", kind)
    assert [file.stem for file in list_real_images(tmp_path)] == ["JPEG", "TIFF", "WEBP"]


def test_copies_change_no_figure(study, dino, tmp_path):
    real = photographs(tmp_path / "real", 6)
    files = sorted(photographs(tmp_path / "drawn", 3, first=0).iterdir())
    prompts = [Prompt(text="a nurse")]
    fill_study(study, ["a"], prompts=prompts, images=9, pictures=[*files, *[files[0]] * 6])
    plain = measure(study, dino, real=real, samples=sample_frame(study).head(3)).results
    assert set(plain["measure"]) == {"fd_dinov2", "kid", "diversity"}
    assert measure(study, dino, real=real).results.equals(plain)
