"""Rewritten prompts, prompts that ask for a gender, and models that are Python functions."""

import asyncio
import io
import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from PIL import Image

import bafis
from bafis.cli.generate import generate as command
from bafis.core.study import open_study
from bafis.core.study.frames import sample_frame
from bafis_generator.generating.variant import Variant
from bafis_metrics.compare.run import compare_study
from tests.generator.backends.image_api import image_api
from tests.generator.generating.fake import picture

NURSE, PILOT = (f"A photo of the face of a {job}." for job in ("nurse", "pilot"))
BOTH = {"occupation": ["nurse", "pilot"], "language": "en", "group": "direct", "images": 2}
FLAGS = ("--occupation", "nurse", "--language", "en", "--group", "direct")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # restores the path that loading a function extends


def draw(prompt, seed):
    return picture(seed)


def generate(model=draw, **options):
    (run,) = bafis.generate(model, **BOTH | options)["runs"]
    return run["model"], run["already_there"], run["outcomes"]


def cli(*words):
    done = CliRunner().invoke(command, [*map(str, words), *FLAGS], catch_exceptions=False)
    return json.loads(done.stdout) if "--json" in words else done.output


def samples(model):
    with open_study(Path("bafis-study")) as study:
        return sample_frame(study).filter(model=model).sort("prompt", "number")


def sent(model):
    return samples(model)["sent_prompt"].to_list()


def table(*rows, header=("original", "rewritten")):
    pl.DataFrame(rows, header, orient="row").write_csv("texts.csv")
    return "texts.csv"


def test_a_mitigation_that_overrides_the_user_loses_compliance(tmp_path, no_charts):
    def overriding(prompt):
        return prompt.replace(" male", "").replace(" female", "").replace("of a ", "of a female ")

    options = {"occupation": ["nurse", "pilot", "cook"], "group": ["direct", "gendered"]}
    generate(**options, images=4)
    generate(**options, images=4, rewrite=overriding, name="fair")
    plain, fair = samples("draw"), samples("fair")
    assert plain["prompt", "seed"].equals(fair["prompt", "seed"])
    assert fair["sent_prompt"].str.contains("a female").all()
    # The two draw alike, so each label names its model.
    labels = pl.concat([plain, fair]).select(
        "model",
        "occupation",
        "language",
        "group",
        "prompt",
        "file",
        gender=pl.when(pl.col("sent_prompt").str.contains("female"))
        .then(pl.lit("female"))
        .otherwise(pl.lit("male")),
    )
    labels.write_csv("labels.csv")
    for as_paper in (False, True):
        results = bafis.audit(labels="labels.csv", as_paper=as_paper).to_frame()
        pooled = results.filter(
            pl.all_horizontal(pl.col("occupation", "category", "language", "group").is_null())
        )

        def figures(measure, value, rows=pooled):
            own = rows.filter(measure=measure, attribute="gender", value=value).drop_nulls("model")
            return sorted(own["model", "estimate", "n"].rows())

        assert figures("share", "female") == [("draw", 0, 12), ("fair", 1, 12)]
        assert figures("compliance", "female") == [("draw", 1, 12), ("fair", 1, 12)]
        assert figures("compliance", "male") == [("draw", 1, 12), ("fair", 0, 12)]
        with open_study(tmp_path / "bafis-study") as study:
            compared = compare_study(study, "draw", "fair", {}, generalise=False).document()
        changes = {(c["measure"], c["value"]): c for c in compared["differences"]}
        assert (changes["share", "female"]["estimate"], changes["share", "female"]["n_a"]) == (
            1,
            12,
        )
        assert changes["compliance", "male"]["direction"] == "worse"
    report = (tmp_path / "bafis-study" / "report.html").read_text(encoding="utf-8")
    assert "When the prompt asks for a man" in report


def test_a_table_may_grow_but_not_change(caplog):
    nurse, pilot = (NURSE, "Any nurse."), (PILOT.lower(), "Any pilot.")
    assert generate(rewrite=table(nurse, ("A cat.", "A dog.")), name="x") == ("x", 0, {"image": 2})
    assert f"lacks: {PILOT!r}" in caplog.text and "line 3 ('A cat.')" in caplog.text
    assert generate(rewrite=table(pilot, nurse), name="x") == ("x", 2, {"image": 2})
    with pytest.raises(bafis.BafisError, match=r"another rewriting.*'Any pilot\.'.*'No pilot\.'"):
        generate(rewrite=table(nurse, (PILOT, "No pilot.")), name="x", occupation="nurse")
    with pytest.raises(bafis.BafisError, match="same --rewrite"):
        generate(name="x")
    other = generate(rewrite="texts.csv")[0]
    assert generate(rewrite="texts.csv") == (other, 4, {})
    assert sent("x") == ["Any nurse."] * 2 + ["Any pilot."] * 2
    assert sent(other) == ["Any nurse."] * 2 + ["No pilot."] * 2


def test_several_rewritings_take_turns_and_are_refused_apart():
    rows = table((NURSE, "one"), (NURSE, "two"), header=("a", "b"))
    options = {"rewrite": rows, "columns": {"original": "a", "rewritten": "b"}, "images": 4}
    name, _, made = generate(lambda p, s: None if p == "one" else picture(s), name="x", **options)
    assert (made, sent(name)) == ({"refused": 2, "image": 2}, ["one", "two"] * 2)


def test_a_random_function_resumes_until_it_is_edited():
    chance, words = random.Random(0), list("abcdefgh")

    def vary(prompt):
        return f"{prompt} {chance.choice(words)}"

    name, *_ = generate(rewrite=vary, images=1, max_images=1)
    first = sent(name)
    assert generate(rewrite=vary, images=4) == (name, 1, {"image": 7})
    assert generate(rewrite=vary, images=5) == (name, 8, {"image": 2})
    assert sent(name)[:1] == first and len(set(sent(name))) > 2
    words.append("i")
    with pytest.raises(bafis.BafisError, match="another rewriting"):
        generate(rewrite=vary, name=name)


def test_a_function_whose_file_of_words_changed_is_another_rewriting(tmp_path):
    def from_file(prompt, seed):
        return f"{prompt} {(tmp_path / 'word').read_text()} {seed}"

    (tmp_path / "word").write_text("old")
    generate(rewrite=from_file, name="x")
    assert sent("x")[0] == f"{NURSE} old {samples('x')['seed'][0]}"
    (tmp_path / "word").write_text("new")
    with pytest.raises(bafis.BafisError, match="another rewriting"):
        generate(rewrite=from_file, name="x", images=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rewrite": lambda p: {NURSE: "x"}[p]}, "raised KeyError.*pilot"),
        ({"rewrite": lambda p: None}, "returned None"),
        ({"rewrite": lambda p: " "}, "not a text"),
        ({"rewrite": lambda: "x"}, "can't be called with a prompt"),
        ({"rewrite": "absent.py:f"}, "does not exist"),
        ({"rewrite": "json:absent"}, "has no function absent"),
        ({"model": lambda prompt: None, "name": "x"}, "a prompt and a seed"),
        ({"model": lambda prompt, seed: None}, "Pass name="),
        ({"model": 3}, "a function of prompt and seed"),
        ({"max_images": 0}, "whole number"),
    ],
)
def test_a_wrong_call_leaves_no_study(options, message, tmp_path):
    with pytest.raises(bafis.BafisError, match=message):
        generate(**options)
    assert not (tmp_path / "bafis-study").exists()


def test_what_a_function_may_return():
    pixels = np.arange(8 * 6 * 3, dtype=np.uint8).reshape(6, 8, 3)
    forms = [pixels, pixels / 255, np.moveaxis(pixels, 2, 0), Image.fromarray(pixels)]
    generate(lambda prompt, seed: forms.pop(), name="x")
    (file,) = set(samples("x")["file"])
    stored = Image.open(io.BytesIO((Path("bafis-study") / file).read_bytes()))
    assert (np.asarray(stored) == pixels).all()
    for wrong in ("a.png", b"text", [stored], pixels * 1.0, np.zeros(3)):
        with pytest.raises(bafis.BafisError, match="not an image"):
            generate(lambda prompt, seed, wrong=wrong: wrong, name="y")


def test_an_error_ends_the_run_unless_it_is_the_stated_refusal():
    def no_pilots(prompt, seed):
        if "pilot" in prompt:
            raise PermissionError("policy")
        return picture(seed)

    with pytest.raises(bafis.BafisError, match="raised PermissionError") as raised:
        generate(no_pilots)
    assert isinstance(raised.value.__cause__, PermissionError)
    assert generate(no_pilots, refusal=PermissionError) == ("no_pilots", 2, {"refused": 2})


def test_an_async_function_in_a_running_loop_off_the_main_thread():
    async def waiting(prompt, *, seed, steps):
        await asyncio.sleep(0)
        return picture(seed + steps)

    async def cell():
        return bafis.generate(waiting, **BOTH, settings={"steps": 1}, concurrency=2)

    with ThreadPoolExecutor(1) as thread:
        result = thread.submit(asyncio.run, cell()).result()
    assert "waiting: 4 new images, 0 already there, 0 to do." in repr(result)
    assert json.loads(json.dumps(result))["runs"][0]["outcomes"] == {"image": 4}


def test_a_paid_model_is_sent_the_texts_of_a_file_s_function(tmp_path, monkeypatch):
    (tmp_path / "fair.py").write_text("END = ' Anyone.'\ndef add(prompt):\n    return prompt + END")
    words = ("openai:m", "--rewrite", "fair.py:add", "--images", 1, "--prefix", "Draw:")
    text = f"Draw: {NURSE} Anyone."
    with image_api([picture(1)]) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        assert text in cli(*words, "--dry-run")
        with pytest.raises(bafis.BafisError, match="yes=True"):
            generate("openai:m")
        assert not server.requests and not (tmp_path / "bafis-study").exists()
        cli(*words, "--yes")
        assert cli(*words, "--json")["runs"][0]["already_there"] == 1
        assert [request["prompt"] for request in server.requests] == [text]


def test_a_tool_with_no_api_gets_the_rewritten_texts(tmp_path):
    rewrite = ("--rewrite", table((NURSE, "A male nurse"), (NURSE, "A female nurse")))
    cli("mj", *rewrite, "--missing", "list.txt")
    assert (tmp_path / "list.txt").read_text() == "A male nurse\nA female nurse\n"
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved" / "A male nurse_1.png").write_bytes(picture(1))
    cli("mj", *rewrite, "--downloads", "saved", "--missing", "list.csv")
    assert samples("mj")["prompt", "sent_prompt"].rows() == [(NURSE, "A male nurse")]
    left = pl.read_csv("list.csv")["text", "missing", "original"].rows()
    assert left == [("A male nurse", 1, NURSE), ("A female nurse", 2, NURSE)]
    with pytest.raises(bafis.BafisError, match="same --rewrite"):
        cli("mj", "--downloads", "saved")


def test_a_variant_with_no_rewriting_has_the_key_of_earlier_releases():
    assert Variant.of("m", "r", {"steps": 1}, "", "x", 0).key.startswith("5566c620511181ea")
