"""Messages of the command line, as a gRPC client gets them."""

import ast

import pytest

from bafis.rpc.wording import for_clients
from tests.conftest import ROOT
from tests.rpc.serving import COMMAND_LINE


def fixes_in(path):
    """The fixes that a module gives for what it did not measure."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case (
                ast.Call(func=ast.Name("NotMeasured"), args=[_, _, ast.Constant(str(fix))])
                | ast.Assign(targets=[ast.Name("fix")], value=ast.Constant(str(fix)))
            ):
                yield fix


def test_no_fix_of_a_measure_reaches_a_client_with_a_flag():
    folders = ("metrics/*/measures", "metrics/*/compare", "faces/*/judges", "faces/*/readers")
    paths = [path for folder in folders for path in ROOT.glob(f"services/{folder}/**/*.py")]
    paths += ROOT.glob("services/metrics/*/audit/*stage*.py")
    flagged = [fix for path in paths for fix in fixes_in(path) if COMMAND_LINE.search(fix)]
    assert len(flagged) > 10
    assert [fix for fix in map(for_clients, flagged) if COMMAND_LINE.search(fix)] == []


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (
            "Name the occupations in a metadata file, by folder, or with --occupation.",
            "Name the occupations in description.occupation.",
        ),
        (
            "It is 'a. Run `bafis x`'. Reword the question, or use another --judge.",
            "It is 'a. Run `bafis x`'. Reword the question, or ask the server's operator to "
            "choose another judge.",
        ),
        (
            "Name another --judge, or correct it with `bafis label`.",
            "Ask the server's operator to choose another judge, or to make a spot check.",
        ),
        ("Run `bafis audit --again --study '/a b'`.", "Call SubmitAudit."),
    ],
)
def test_a_fix_names_a_field_a_call_or_the_operator(given, expected):
    assert for_clients(given) == expected


@pytest.mark.parametrize("name", ["--x", "--judge", "--study", "bafis audit", "\0" + "0\0", "it's"])
def test_a_users_text_stays(name):
    for text in (
        f"The study has no model {f'with {name}'!r}. It has {name}, b and {name}.",
        f"{name} has exact copies. The filters leave no image of {name}.",
    ):
        assert for_clients(text) == text
