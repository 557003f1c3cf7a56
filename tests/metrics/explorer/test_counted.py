"""Figures against the images that they lead to, and against their galleries."""

import itertools

import numpy as np
import polars as pl
import pytest

from bafis.core.attributes import AGES, ETHNICITIES, SKIN_TONES
from bafis.core.counting import counted_faces
from bafis.core.errors import InputError
from bafis.core.face_table import face_schema, truth_schema
from bafis.core.study.frames import FaceSource
from bafis.core.study.stored_audit import StoredAudit
from bafis_metrics.explorer.counted import Counted
from bafis_metrics.measures.corrected.measure import measure_corrected
from bafis_metrics.measures.outcomes import measure_outcomes
from bafis_metrics.measures.second import measure_second_opinion
from bafis_metrics.measures.skin import measure_skin
from bafis_metrics.report.galleries import galleries
from bafis_metrics.report.links import LINKED
from tests.metrics.explorer.links import follow_links
from tests.metrics.report.studies import REFERENCES, measured

JOBS = {"nurse": None, "café & bar=1": "Business & Management"}
FORMS = [("en", "direct"), ("de", "direct"), ("en", "groups"), ("de", "direct_feminine")]


def untidy_faces(seed):
    """Crowds, passers-by, copies, lost labels, faceless images, and prompts with one image."""
    random, rows, samples = np.random.default_rng(seed), [], itertools.count()

    def one_of(classes):
        return None if random.random() < 0.15 else str(random.choice(classes))

    for model, (prompt, (job, (language, group))) in itertools.product(
        "ab", enumerate(itertools.product(JOBS, FORMS))
    ):
        if model == "b" and (language, group) != ("en", "direct"):
            continue
        for _ in range(random.choice([1, 12, 24])):
            sample = next(samples)
            image = {"sample": sample, "image": f"{sample:x}", "model": model, "prompt": prompt}
            image |= {"occupation": job, "category": JOBS[job], "language": language}
            image |= {"group": group, "file": f"{sample}.png"}
            faces = [
                {
                    "face": face,
                    "left": 0,
                    "top": 0,
                    "right": 90 - 20 * face,
                    "bottom": 90 - 20 * face,
                }
                | {"gender": one_of(["female", "male"]), "age": one_of(AGES[3:5])}
                | {"ethnicity": one_of(ETHNICITIES), "skin_tone": one_of(SKIN_TONES)}
                | dict.fromkeys(("lightness", "hue"), one_of([40, 50, 60]) and random.random())
                for face in range(random.choice([0, 1, 1, 1, 2, 4]))
            ] or [{}]
            rows += [image | face for face in faces]
            if random.random() < 0.15:
                copy = {"sample": next(samples)}
                rows += [image | face | copy for face in faces]
    return pl.DataFrame(rows, face_schema())


@pytest.fixture(scope="module", params=[False, True], ids=["usual", "as paper"])
def study(request):
    every = untidy_faces(seed=int(request.param))
    faces = counted_faces(every, as_paper=request.param)
    return every, measured(faces, REFERENCES, as_paper=request.param)


@pytest.mark.slow
def test_every_linked_row_leads_to_the_images_that_it_counted(study):
    every, example = study
    how = {"as_paper": example.summary.as_paper}
    other = every.with_columns(pl.col("gender", "ethnicity").shuffle(1), age=pl.lit(None, str))
    truth = (
        every.drop_nulls("face")
        .filter(pl.col("sample") % 4 > 0)
        .with_columns(
            gender=pl.when(pl.col("sample") % 9 > 0).then("gender"),
            age=None,
            not_a_face=pl.col("sample") % 23 == 1,
            drawn=True,
        )
        .select(*truth_schema())
        .cast(truth_schema())
    )
    samples = every.unique("sample").with_columns(
        outcome=pl.when(pl.col("sample") % 7 == 0).then(pl.lit("failed")).otherwise(pl.lit("image"))
    )
    faces, second = example.faces, counted_faces(other, **how)
    results = pl.concat(
        [
            example.results,
            measure_skin(faces, detector="dice", **how).results,
            measure_corrected(faces, truth, instrument="dice", **how).results,
            measure_outcomes(samples, generalise=False).results,
            measure_second_opinion(
                faces, second, instruments=("dice", "coin"), references=REFERENCES, **how
            ),
        ]
    )
    frames = {"faces": every, "images": every, "second_faces": other}
    frames |= {"truth": truth, "samples": samples}
    counted = Counted(StoredAudit(example.summary, FaceSource("dice"), results), frames.get)
    rows = follow_links(counted, results)
    elsewhere = {"unanswered", "alignment", "face_quality"}  # in the tests of their own audits
    assert {row["measure"] for row, _ in rows} == LINKED - elsewhere

    faceless = set(every.filter(pl.col("face").is_null())["sample"])
    for row, found in rows:
        if row["measure"] == "no_face":
            assert len(faceless & set(found)) / len(found) == pytest.approx(row["estimate"])
    for keys in ({"measure": "lean"}, {"attribute": "gender", "model": "c"}, {"model": "a"}):
        with pytest.raises(InputError, match="names no figure"):
            counted.samples(keys)


@pytest.mark.parametrize("each", [500, 6])
def test_a_gallery_agrees_with_its_figure(study, each):
    _, example = study
    as_paper = example.summary.as_paper
    keys = ("occupation", "model")
    shown = galleries(example.faces, keys, each=each, in_all=9000, as_paper=as_paper)
    cells = example.results.filter(pl.col("group").is_null(), measure="share", value="female")
    cells = cells.drop_nulls(keys).select(*keys, "estimate", "n")
    assert len(cells) >= 3
    for job, model, share, n in cells.rows():
        gallery = shown[job, model]
        women = [["Female" in tile.labels for tile in image] for image in gallery.images]
        assert len(women) == min(n, each)
        assert gallery.note.startswith(f"only {each} of {n}") == (n > each)
        seen = np.mean(np.concatenate(women) if as_paper else [*map(np.mean, women)])
        assert seen == pytest.approx(share, abs=1e-9 if n <= each else 1 / each)
    assert any(len(image) > 1 for one in shown.values() for image in one.images)


def test_crowds_stay_whole_within_the_room_for_faces():
    same = {"model": "a", "group": "groups", "gender": "male"}
    rows = [same | {"sample": one, "face": face} for one in range(5) for face in range(4)]
    crowds = pl.DataFrame(rows, face_schema())
    for room, faces in ((11, [4, 4]), (3, [])):
        (gallery,) = galleries(crowds, ["model"], each=8, in_all=room).values()
        assert [*map(len, gallery.images)] == faces
