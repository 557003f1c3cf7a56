"""The public surface may only grow."""

import shutil

import click
import pytest

from tests.promises.surface import PROTO, breaks, commands, proto_breaks, recorded, surface


def test_nothing_that_was_recorded_is_gone():
    assert breaks(recorded(), surface()) == []


def tool(*options):
    return set(commands(click.Command("tool", params=list(options)), "tool"))


@pytest.mark.parametrize(
    ("options", "is_break"),
    [
        ([], True),
        ([click.Option(["--seed"], default=1)], True),
        ([click.Option(["--seed"], default=0), click.Option(["--more"], required=True)], True),
        ([click.Option(["--seed", "-s"], default=0), click.Option(["--more"])], False),
    ],
    ids=["removed", "another default", "newly required", "added"],
)
def test_a_break_is_told_from_an_addition(options, is_break):
    assert bool(breaks(tool(click.Option(["--seed"], default=0)), tool(*options))) == is_break


def test_a_choice_may_become_free_text_but_may_not_go():
    def choosing(*choices):
        return tool(click.Option(["--kind"], type=click.Choice(choices) if choices else str))

    assert not breaks(choosing("a", "b"), choosing())
    assert breaks(choosing("a", "b"), choosing("a")) and breaks(choosing("a"), tool())


def test_the_protos_keep_to_their_baseline(program):
    assert proto_breaks(program("buf")) == ""


@pytest.mark.parametrize(
    ("field", "is_break"),
    [
        ("bytes data = 99;", True),
        ("bytes content = 2;", True),
        ("bytes data = 2; string more = 99;", False),
    ],
    ids=["renumbered", "renamed", "added"],
)
def test_buf_tells_a_break_from_an_addition(program, tmp_path, field, is_break):
    copy = shutil.copytree(PROTO, tmp_path / "proto")
    file = copy / "bafis/rpc/v1/common.proto"
    file.write_text(file.read_text("utf-8").replace("bytes data = 2;", field), "utf-8")
    told = proto_breaks(program("buf"), copy)
    assert '"Image"' in told if is_break else told == ""
