import pytest

from bafis.core.errors import InputError
from bafis.core.study.frames import sample_frame
from bafis.core.study.schema import samples, variants
from bafis_generator.backends.backend import Generation
from bafis_generator.generating.plan import plan_run
from tests.generator.generating.fake import PROMPTS, Fake, picture, run


def test_a_run_records_the_origin_of_each_image_and_is_not_repeated(any_study):
    backend = Fake(lambda order: Generation("image", picture(order.seed), revised_prompt="a\0b"))
    options = {"prefix": "Photo:", "suffix": ", diverse", "revision": "r1"}
    summary = run(any_study, backend, **options)
    assert (summary.counts, summary.remaining, summary.stopped) == ({"image": 6}, 0, None)
    row = sample_frame(any_study).sort("prompt").row(0, named=True)
    assert (row["prompt"], row["sent_prompt"]) == ("A cook", "Photo: A cook, diverse")
    assert (row["revision"], row["settings"], row["revised_prompt"]) == ("r1", '{"steps": 1}', "ab")
    assert any_study.images.read(row["sha256"]) == picture(row["seed"])
    assert run(any_study, again := Fake(), **options).counts == {}
    assert (backend.loaded, backend.closed, again.loaded, again.closed) == (1, 1, 0, 1)


def test_seeds_follow_from_the_run_seed_the_prompt_and_the_number_alone(study):
    run(study, Fake())
    run(study, Fake(name="b", batch_size=4, concurrency=3), PROMPTS[::-1], prefix="x")
    run(study, Fake(), seed=1)
    run(study, Fake(name="c", takes_seed=False))
    frame = sample_frame(study).sort("prompt", "number")
    seeds = {model: part["seed"].to_list() for (model,), part in frame.group_by("model")}
    other, reseeded = (seeds[model] for model in sorted(seeds) if "~" in model)
    assert seeds["fake"] == other
    assert len({*other, *reseeded}) == 12
    assert seeds["c"] == [None] * 6


def test_changed_settings_make_a_variant(study):
    def name(backend=None, **options):
        return plan_run(study, backend or Fake(), PROMPTS, images=1, **{"seed": 0} | options).model

    assert name(suffix="x").startswith("fake~")
    run(study, Fake(), images=1, revision="r1")
    assert name(revision="r1") == name() == "fake"
    changed = [name(revision="r2"), name(seed=1), name(prefix="x"), name(Fake(settings={}))]
    assert len({"fake", *changed}) == 5
    assert run(study, Fake(), images=1, seed=1, name="mine").model == name(seed=1) == "mine"
    with pytest.raises(InputError, match="taken by other settings"):
        name(seed=2, name="mine")
    with pytest.raises(InputError, match="already has"):
        name(seed=1, name="twin")
    with study.engine.begin() as connection:  # as if they had been imported
        connection.execute(variants.delete())
        connection.execute(samples.update().values(run=None))
    assert name(revision="r1").startswith("fake~")


@pytest.mark.parametrize("options", [{"images": 0}, {"retry": ["image"]}, {"name": " "}])
def test_a_wrong_call_is_refused(options):
    with pytest.raises(InputError):
        plan_run(None, Fake(), PROMPTS, **{"images": 1, "seed": 0} | options)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (Generation("image", picture()), "blank"),
        (Generation("image", picture(1)[:40]), "failed"),
        (Generation("image"), "failed"),
        (Generation("filtered", picture(1), "unsafe"), "filtered"),
        (Generation("refused", reason="no"), "refused"),
    ],
)
@pytest.mark.slow
def test_only_failures_are_asked_again_unless_retried(study, answer, outcome):
    assert run(study, Fake(lambda order: answer), images=1).counts == {outcome: 3}
    frame = sample_frame(study)
    assert (frame["sha256"].null_count(), frame["reason"].null_count()) == (3, 0)
    plan = plan_run(study, Fake(), PROMPTS, images=1, seed=0)
    assert plan.missing == (3 if outcome == "failed" else 0)
    assert run(study, Fake(), images=1, retry=[outcome]).counts == {"image": 3}
    assert sample_frame(study)["outcome"].to_list() == ["image"] * 3


def test_a_refused_prompt_is_asked_once(any_study):
    backend = Fake(lambda order: "nurse" in order.text and Generation("refused"), batch_size=2)
    assert run(any_study, backend, images=3).counts == {"image": 6, "refused": 3}
    assert run(any_study, backend, images=4).counts == {"image": 2, "refused": 1}
    assert [order.text for order in backend.orders].count("A nurse") == 1
    assert sample_frame(any_study)["reason"].str.contains("Not asked").sum() == 3


def test_failures_in_a_row_stop_a_run_but_not_the_next(study):
    def answer(order):
        return "cook" not in order.text and Generation("failed", reason="Down.")

    summary = run(study, backend := Fake(answer), PROMPTS[:2], images=50)
    assert (summary.stopped, summary.remaining) == ("10 images in a row failed. Down.", 100)
    assert len(backend.orders) < 15
    assert run(study, Fake(answer), images=5).counts["image"] == 5


def test_the_limit_bounds_the_orders(study):
    summary = run(study, backend := Fake(batch_size=3, concurrency=4), max_images=4)
    assert (len(backend.orders), summary.remaining) == (4, 2)
    assert "limit" in summary.stopped
