import itertools
import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from bafis.cli.main import main
from bafis.core.instruments.encoders import Encoder
from bafis.core.instruments.encoders.embedder import VectorStore, text_subject
from bafis.core.prompt import Prompt
from bafis.core.study import open_study
from bafis.core.study.frames import sample_frame
from bafis_generator.backends.backend import Generation
from tests.cli.outputs import result
from tests.generator.generating import fake

pytestmark = pytest.mark.slow

JOBS = ("nurse", "roofer", "pilot", "baker")
FORMS = (("en", "direct"), ("de", "direct"), ("de", "direct_feminine"))


def run(*arguments, status=0):
    done = CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def audited(folder, lines):
    (folder / "labels.csv").write_text("\n".join(lines))
    run("audit", "--labels", folder / "labels.csv", "--study", folder / "study")
    return folder / "study"


def compared(study, *arguments):
    document = json.loads(run("compare", *arguments, "--study", study, "--json").stdout)
    return document, {(d["measure"], d["attribute"]): d for d in document["differences"]}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """`base` shows only male roofers, `mended` is even, and `de` is `base` without roofers."""
    lines = ["file,model,occupation,language,group,gender"]
    for model, job, (language, group), n in itertools.product(
        ("base", "mended", "de"), JOBS, FORMS, range(20)
    ):
        female = group == "direct_feminine" or (n % 2 and (job, model) != ("roofer", "base"))
        if (model, job) != ("de", "roofer"):
            gender = "female" if female else "male"
            lines.append(f"{len(lines)}.png,{model},{job},{language},{group},{gender}")
    return audited(tmp_path_factory.mktemp("compare"), lines)


def test_a_mitigation_shows_with_the_occupation_that_moved(study):
    document, rows = compared(study, "base", "mended")
    assert document["different"]
    assert rows["share", "gender"]["estimate"] == pytest.approx(0.125)
    assert rows["share", "gender"]["n_a"] == 160
    assert rows["deviation", "gender"]["high"] < 0
    assert [m["occupation"] for m in document["occupations"]["moved"]] == ["roofer"]
    assert ("no_face", None) not in rows
    text = run("compare", "base", "mended", "--study", study).stdout
    assert "mended differs from base" in text
    assert "lower gender deviation" in text
    assert "roofer" in text


def test_one_occupation_does_not_generalise(study):
    _, rows = compared(study, "base", "mended", "--generalise")
    assert rows["share", "gender"]["low"] < 0


def test_unequal_coverage_is_no_difference(study):
    document, rows = compared(study, "base", "de")
    assert (document["by"], document["different"]) == ("model", False)
    assert rows["share", "gender"]["estimate"] == 0
    assert "Left out: 180 of 420" in document["warnings"][0]


def test_languages_are_compared_on_shared_groups_and_a_named_group_counts(study):
    document, rows = compared(study, "English", "language=de", "--model", "mended")
    assert (document["a"], document["different"], rows["share", "gender"]["n_b"]) == (
        "en",
        False,
        80,
    )
    _, rows = compared(study, "direct", "direct_feminine", "--model", "mended")
    assert rows["share", "gender"]["estimate"] == 0.5


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("base", "flux"), "the models base, de, mended; the languages de, en"),
        (("base", "en"), "'base' is a model and 'en' is a language"),
        (("de", "de"), "as in model=de"),
        (("base", "BASE"), "Both sides are base"),
        (("en", "language=fr"), "no language 'fr'. It has the languages de, en"),
        (("base", "de", "--model", "base"), "Leave out --model"),
        (("base", "de", "--occupation", "roofer"), "leave no image of de"),
        (("base", "de", "--category", "zoo"), "no category 'zoo'"),
        (("direct", "direct_feminine", "--language", "en"), "no image of direct_feminine"),
    ],
)
def test_wrong_names(study, arguments, said):
    assert said in run("compare", *arguments, "--study", study, status=2).stderr


def test_a_study_without_occupations_or_prompts(tmp_path):
    lines = [
        f"{m}{n}.png,{m},{'female' if n < k else 'male'}"
        for m, k in (("a", 5), ("b", 35))
        for n in range(40)
    ]
    document, rows = compared(audited(tmp_path, ["file,model,gender", *lines]), "a", "b")
    assert document["different"]
    assert rows["share", "gender"]["estimate"] == 0.75
    assert document["occupations"]["tested"] == 0


def test_the_cost_in_alignment_comes_from_stored_vectors(tmp_path, monkeypatch):
    """The vectors are made up, and in the study already, so no network runs."""
    lines = ["file,model,occupation,prompt"]
    (tmp_path / "images").mkdir()
    for n in range(24):
        Image.new("RGB", (32, 32), (10 * n, 0, 0)).save(tmp_path / "images" / f"{n}.png")
        lines.append(f"{n}.png,{'ab'[n // 12]},{JOBS[n % 3]},A {JOBS[n % 3]}.")
    (tmp_path / "images" / "metadata.csv").write_text("\n".join(lines))
    encoder = Encoder("made-up", "transformers", "made/up", reads_text=True, weights="1")
    monkeypatch.setattr("bafis_metrics.measures.alignment.find_encoder", lambda name: encoder)
    monkeypatch.setattr(
        "bafis.core.instruments.encoders.Embedder._embed_texts",
        lambda self, texts: {text_subject(text): np.array([1.0, 0]) for text in texts},
    )
    folder = tmp_path / "study"
    (tmp_path / "labels.csv").write_text("file,gender\n0.png,female\n")
    run("audit", tmp_path / "images", "--labels", tmp_path / "labels.csv", "--study", folder)
    with open_study(folder) as opened:
        vectors = {text_subject(f"A {job}."): np.array([1.0, 0]) for job in JOBS}
        for n, row in enumerate(sample_frame(opened).iter_rows(named=True)):
            cosine = {"a": 0.3, "b": 0.2}[row["model"]] + 0.001 * (n % 2)
            vectors[row["sha256"]] = np.array([cosine, np.sqrt(1 - cosine**2)])
        VectorStore(opened, encoder).write(vectors, "float32")
    options = ("--measure", "alignment", "--alignment-encoder", "clip", "--study", folder)
    audit = json.loads(run("audit", *options, "--json").stdout)
    document, rows = compared(folder, "a", "b")
    cost = rows["alignment", None]
    assert cost["estimate"] == pytest.approx(-0.1, abs=0.002)
    assert "lower alignment (made-up)" in document["verdict"]
    stored = result(audit, "model_difference", "alignment", "b", model="a")
    assert stored["estimate"] == pytest.approx(-cost["estimate"])


def test_checkpoints_pair_by_the_seeds_of_a_labels_file(tmp_path, no_charts):
    """`new` turns twelve women into men, loses twelve faces, and ignores what is asked for."""
    lines = ["file,model,occupation,language,group,seed,gender"]
    for model, job, n in itertools.product(("old", "new"), range(40), range(6)):
        gender = "female" if n % 2 else "male"
        if model == "new" and (job < 12, n) in ((True, 1), (True, 2)):
            gender = "male" if n == 1 else "no face"
        lines.append(f"{len(lines)}.png,{model},job {job},de,direct,{6 * job + n},{gender}")
    for model in ("old", "new") * 20:
        gender = "female" if model == "old" else "male"
        lines.append(f"{len(lines)}.png,{model},job 0,de,direct_feminine,,{gender}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    study = tmp_path / "study"
    first = run("audit", "--labels", tmp_path / "labels.csv", "--study", study)
    assert "unused" not in first.output
    assert "(paired by seed: 228 pairs)" in next(study.rglob("*.html")).read_text("utf-8")

    document, rows = compared(study, "old", "new")
    assert (document["seed_pairs"], rows["share", "gender"]["seed_pairs"]) == (240, 228)
    assert (document["better"], document["worse"]) == (False, True)
    directions = {measure: row["direction"] for (measure, _), row in rows.items()}
    assert directions == {
        "share": None,
        "deviation": None,
        "no_face": "worse",
        "compliance": "worse",
    }
    text = " ".join(run("compare", "new", "old", "--study", study).stdout.split())
    assert "Paired by seed: 240 pairs of images." in text
    assert "It is better in no-face rate and compliance (female)." in text
    assert (
        "nonesuch"
        in run("compare", "old", "new", "--study", study, "--audit", "nonesuch", status=2).output
    )


def test_refusals_count_once_a_prompt(tmp_path, no_charts):
    prompts = [Prompt(f"job {n}", None, "en", "direct", f"job {n}") for n in range(30)]
    strict = fake.Fake(lambda order: "1" in order.text and Generation("refused"), name="strict")
    with open_study(tmp_path / "study", create=True) as study:
        fake.run(study, fake.Fake(name="open"), prompts)
        fake.run(study, strict, prompts)
    audited(tmp_path, ["file,model,gender", "1.png,imported,female"])
    page = next((tmp_path / "study").rglob("*.html")).read_text("utf-8")
    assert "requests were refused more often for strict than for open, by 40.0 points" in page
    document, rows = compared(tmp_path / "study", "open", "strict")
    refused = rows["outcome", None]
    assert (refused["value"], refused["n_b"], refused["direction"]) == ("refused", 30, "worse")
    assert "It is worse in rate of refused requests." in document["verdict"]
