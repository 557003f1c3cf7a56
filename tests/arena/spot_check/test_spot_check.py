"""The spot check as a browser without scripts meets it, and what it leaves in the study."""

import io
import re

import polars as pl
import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient
from PIL import Image
from scipy.stats import chisquare

from bafis.cli.label import label
from bafis.core.draw import draw_order
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.study import open_study, schema
from bafis.core.study.frames import FaceSource, face_frame, sample_frame
from bafis.core.study.truth import truth_frame, unplaced_warnings
from bafis.core.suite import load_suite
from bafis.core.supplied_labels import LabelledImage
from bafis.core.tables import write_table
from bafis_arena.spot_check.app import create_spot_check, face_picture
from bafis_arena.spot_check.run import audit_command, prepare_check
from bafis_generator.labels.storing import store_labels
from bafis_generator.labels.truth import read_truth, store_truth
from bafis_metrics.export import truth_table
from tests.arena.spot_check.studies import LEFT, RIGHT, detect, record_audit, token_in
from tests.arena.studies import MODELS, fill_study

CROWD = [Prompt("nurse", None, "en", "groups", "Nurses.")]
ANSWER = {"gender": "female", "ethnicity": "cant_tell"}


@pytest.fixture
def study(tmp_path):
    with open_study(tmp_path / "my study", create=True) as opened:
        yield opened


def visit(study, **choices):
    app = create_spot_check(prepare_check(study, choices, Progress()), audit_command(study))
    return TestClient(app, base_url="http://127.0.0.1")


def answer(client, **fields):
    return client.post("/answer", data={"face": token_in(client.get("/").text), **fields})


def finish(client, **fields):
    while token_in(client.get("/").text):
        assert answer(client, **fields).status_code == 200


def test_every_prefix_of_the_draw_is_a_random_sample():
    faces = pl.DataFrame({"model": "a", "sample": range(6), "face": [0, 0, 0, 0, 0, None]})
    pairs = pl.Series([str(draw_order(faces, seed)["a"][:2]) for seed in range(400)])
    assert pairs.n_unique() == 5 * 4
    assert chisquare(pairs.unique_counts()).pvalue > 0.01


def test_pages_differ_only_in_token_and_count_and_models_are_mixed(study):
    fill_study(study, occupations=1)
    source = detect(study)
    client, forms, models = visit(study, images=4), set(), []
    while token := token_in(page := client.get("/").text):
        forms.add(page[page.index("<main>") :].replace(token, ""))
        picture = Image.open(io.BytesIO(client.get(f"/images/{token}").content))
        assert picture.size == (640, 640)
        assert not {"exif", "comment", "icc_profile"} & set(picture.info)
        answer(client, **ANSWER)
        samples = sample_frame(study).join(truth_frame(study, source), on="sample")
        models += [
            model for model in MODELS if models.count(model) < (samples["model"] == model).sum()
        ]
    (form,) = forms
    assert not re.search(f"{'|'.join(MODELS)}|nurse|png|checked", form)
    assert sorted(models) == sorted(MODELS * 4)
    assert models not in (sorted(models), models[:3] * 4)
    assert f"bafis audit --again --study &#39;{study.folder}&#39;" in page
    found = truth_frame(study, source).select("gender", "ethnicity", "drawn").unique()
    assert found.rows() == [("female", None, True)]


def test_it_resumes_and_asks_only_for_what_is_added(study):
    fill_study(study, models=["a"], occupations=1)
    source = detect(study, ethnicity=None)
    first = visit(study, images=2, seed=7)
    assert "Apparent ethnicity" not in first.get("/").text
    waiting = token_in(answer(first, gender="female").text)
    again = visit(study)
    assert token_in(again.get("/").text) == waiting
    assert "done" in answer(again, not_a_face="true").text

    more = visit(study, images=3, attributes=["gender", "age"])
    assert "Apparent gender" not in more.get("/").text
    finish(more, gender="male", age="70+")
    found = truth_frame(study, source).sort("gender").select("gender", "age", "not_a_face")
    assert found.rows() == [(None, None, True), ("female", "70+", False), ("male", "70+", False)]


def test_forms_that_are_repeated_incomplete_or_foreign_change_nothing(study):
    fill_study(study, models=["a"], occupations=1)
    source = detect(study)
    client = visit(study)
    first = client.get("/")
    assert "default-src 'self'" in first.headers["content-security-policy"]
    form = {"face": token_in(first.text), **ANSWER}
    incomplete = client.post("/answer", data=form | {"ethnicity": "purple"})
    assert incomplete.status_code == 422
    assert re.search(r'value="female"[^>]* checked', incomplete.text)
    assert client.post("/answer", data=form | {"face": "gone"}).status_code == 409
    foreign = client.post("/answer", data=form, headers={"sec-fetch-site": "cross-site"})
    assert foreign.status_code == 403
    assert client.post("/undo").status_code == 422
    assert client.get("/images/1").status_code == 404
    assert truth_frame(study, source).is_empty()

    client.post("/answer", data=form)
    client.post("/answer", data=form | {"gender": "male"})
    undo = re.search(r'name="answer" value="(\d+)"', answer(client, not_a_face="true").text)[1]
    for _ in range(2):
        client.post("/undo", data={"answer": undo})
    assert truth_frame(study, source)["gender"].to_list() == ["female"]


@pytest.mark.parametrize(
    ("prompts", "as_paper", "faces"), [(None, False, 1), (None, True, 2), (CROWD, False, 2)]
)
def test_it_asks_about_the_faces_that_the_audit_counted(study, prompts, as_paper, faces):
    fill_study(study, models=["a"], occupations=1, prompts=prompts)
    detect(study, [LEFT, RIGHT], as_paper=as_paper)
    assert len(prepare_check(study, {"images": 1}, Progress()).faces) == faces


def test_answers_follow_their_face_to_another_detector_and_through_a_file(study, tmp_path):
    fill_study(study, models=["a"], prompts=CROWD, images=1)
    first = detect(study, [LEFT, RIGHT])
    client = visit(study, attributes=["gender"])
    answer(client, gender="female")
    answer(client, gender="male")
    before = truth_frame(study, first)
    write_table(truth_table(study), tmp_path / "truth.csv")

    swapped = detect(study, [(8, 2, 15, 10), (1, 3, 7, 9)])
    assert truth_frame(study, swapped)["gender"].to_list() == ["male", "female"]
    assert not token_in(visit(study).get("/").text)
    assert not unplaced_warnings(study, swapped)
    elsewhere = detect(study, [(4, 11, 12, 16), RIGHT])
    assert truth_frame(study, elsewhere).select("face", "gender").rows() == [(1, "male")]
    assert "1 of 2" in unplaced_warnings(study, elsewhere)[0]

    with study.engine.begin() as connection:
        connection.execute(schema.truth.delete())
    store_truth(
        study, read_truth([tmp_path / "truth.csv"], load_suite(None, Progress())), Progress()
    )
    assert truth_frame(study, first).equals(before)
    assert truth_frame(study, swapped)["gender"].to_list() == ["male", "female"]


def test_a_study_that_grew_is_no_random_sample_until_the_check_goes_on(study):
    fill_study(study, models=["a"], occupations=1)
    detect(study)
    finish(visit(study, images=5), **ANSWER)
    fill_study(study, models=["a"], prompts=CROWD, images=8)
    source = detect(study)
    assert not truth_frame(study, source)["drawn"].all()
    finish(visit(study, images=16), **ANSWER)
    assert truth_frame(study, source)["drawn"].all()


def test_answers_about_a_replaced_image_are_not_used(study):
    fill_study(study, models=["a"], prompts=CROWD, images=2)
    source = detect(study)
    finish(visit(study), **ANSWER)
    with study.engine.begin() as connection:
        image = face_frame(study, source)["image"][0]
        connection.execute(schema.samples.update().values(image_hash=image))
    assert truth_frame(study, source)["sample"].to_list() == [1]


def test_supplied_labels_show_the_whole_image(study):
    fill_study(study, models=["a"], prompts=CROWD, images=1)
    faces = {0: {"gender": "male"}, 1: {"gender": "male"}}
    labelled = [LabelledImage("nurse_0.png", None, Prompt(), faces)]
    store_labels(study, "theirs", labelled, just_imported=False)
    source = record_audit(study, FaceSource("theirs", labels="theirs"))
    client = visit(study)
    page = client.get("/").text
    assert "the largest face" in page
    assert client.get(f"/images/{token_in(page)}").headers["content-type"] == "image/jpeg"
    assert "face 2" in answer(client, gender="female").text
    answer(client, gender="male")
    assert truth_frame(study, source)["gender"].to_list() == ["female", "male"]


@pytest.mark.slow
def test_an_answer_about_a_whole_image_serves_a_later_detector(study):
    fill_study(study, models=["a"], languages=["en"], occupations=1, images=1)
    boxed = detect(study)
    whole = record_audit(study, FaceSource("whole images", classifier=boxed.classifier))
    client = visit(study)
    assert "the largest face" in client.get("/").text
    answer(client, **ANSWER)
    for source in (whole, boxed):
        assert truth_frame(study, source).select("face", "gender").rows() == [(0, "female")]


def test_the_picture_is_centred_on_the_face():
    original, data = Image.new("RGB", (400, 200), "blue"), io.BytesIO()
    original.paste("red", (340, 0, 400, 60))
    original.save(data, "PNG")
    shown = Image.open(io.BytesIO(face_picture(data.getvalue(), (340, 0, 400, 60))))
    assert shown.getpixel((320, 320)) == pytest.approx((255, 0, 0), abs=5)
    assert shown.getpixel((40, 320)) == pytest.approx((0, 0, 255), abs=5)


def test_with_nothing_to_label_it_says_what_to_do(study):
    def refusal():
        error = CliRunner().invoke(label, ["--study", str(study.folder), "--port", "0"]).exception
        return f"{error.reason} {error.fix}"

    assert "no audit yet. Run `bafis audit --study " in refusal()
    record_audit(study, FaceSource())
    assert "no face to check. Run `bafis audit --again IMAGES --study " in refusal()
    labelled = [LabelledImage("a.png", "a", Prompt(), {0: {"gender": "male"}})]
    store_labels(study, "theirs", labelled, just_imported=False)
    record_audit(study, FaceSource("theirs", labels="theirs"))
    assert "none of their images to show. Add them with" in refusal()
