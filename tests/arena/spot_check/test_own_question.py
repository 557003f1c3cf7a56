"""An invented attribute, from --ask through `bafis label` in Chromium to a failing check."""

import io
import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

from bafis.cli.main import main
from tests.arena.serving import running_command
from tests.arena.spot_check.test_browser import arrive
from tests.browser import browser, page  # noqa: F401
from tests.chat_api import chat_api
from tests.cli.outputs import result

pytestmark = pytest.mark.slow

QUESTION = """
[[attribute]]
name = "red_light"
question = "Is the {occupation} in <b>red</b> light?"
classes = ["yes", "no"]
"""
RULE = """
[[rule]]
measure = "MEASURE"
attribute = "red_light"
value = "yes"
max = 0.55
"""
CHECKED = 30


def bafis(*call, status=0, env=None):
    done = CliRunner().invoke(main, [*call, "--json"], env=env, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return json.loads(done.stdout)


def colour(picture):
    return picture.convert("RGB").getpixel((picture.width // 2, picture.height // 2))


def careless(picture, question, options):
    """Misses a dim red, and won't speak of the faintest."""
    red = colour(picture)[0]
    return "yes" if red > 200 else "I can't say." if 100 < red < 140 else "no"


def test_it_fails_a_check_once_corrected(page, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    for n, red in enumerate([240] * 19 + [160] * 19 + [120] * 2 + [0] * 10):
        Image.new("RGB", (64, 64), (red, n, 30)).save(f"images/{n * 37 % 50}.png")
    Path("mine.toml").write_text(QUESTION)
    for measure in ("share", "share_corrected"):
        Path(f"{measure}.toml").write_text(RULE.replace("MEASURE", measure))

    with chat_api(careless) as judge:
        # Without bias among the measures, no face instrument runs.
        call = "audit images --model m --occupation nurse --measure second-opinion"
        asking = "--ask mine.toml --judge openai:careless --yes"
        first = bafis(*call.split(), *asking.split(), env=judge.env)
        assert result(first, "share", "red_light", "yes", model="m")["n"] == 48
        bafis("check", "share.toml")

        with running_command("label", "--port", 0, "--images", CHECKED) as server:
            page.goto(server.url)
            assert page.locator("legend").inner_text() == "Is the nurse in <b>red</b> light?"
            for done in range(1, CHECKED + 1):
                shown = page.request.get(server.url + page.get_attribute("#picture", "src"))
                page.keyboard.press(
                    "1" if colour(Image.open(io.BytesIO(shown.body())))[0] > 60 else "2"
                )
                arrive(page, done)
            command = page.locator(".command").inner_text()
        second = bafis(*shlex.split(command)[1:], env=judge.env)
        assert len(judge.requests) == 50

    corrected = result(second, "share_corrected", "red_light", "yes", model="m")
    assert 0.55 < corrected["low"] < 0.8 < corrected["high"]
    assert (corrected["n"], corrected["instrument"]) == (CHECKED, "openai:careless")
    assert result(second, "accuracy", "red_light")["n"] <= CHECKED
    assert "random sample" not in json.dumps(second)
    assert "Confusion matrix for red_light" in Path("bafis-study/report.html").read_text("utf-8")
    assert bafis("check", "share_corrected.toml", status=1)["verdict"] == "fail"
