"""Imports against declarations. For the extras with torch this is the only check."""

import ast
import re
import sys
from functools import cache
from importlib.metadata import packages_distributions

import pytest
from packaging.utils import canonicalize_name

from bafis.core.extras import MODULES
from tests.conftest import ROOT
from tests.packaging.declared import EXTRAS, PACKAGES, brought_in, declared

OURS = {"benchmarks", "examples", "scripts", "tests", *(package.name for package in PACKAGES)}
# Each comes with a declared package, which also sets its version.
COMPANIONS = {"kombu", "redis", "starlette"}
HEAVY_CODE = {
    "diffusers": ["services/generator/*/backends/diffusers_*.py"],
    "torch": ["services/metrics/*/encoders/*.py", "services/faces/*/conversion/[!y]*.py"],
    "ultralytics": ["services/faces/*/conversion/yolo*.py", "services/faces/*/*/export.py"],
}

providers = cache(packages_distributions)


def imported(*patterns):
    files = [file for pattern in patterns for file in ROOT.glob(pattern)]
    assert files
    names = set()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.add(node.module)
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names - OURS


def lacking(modules, packages):
    packages = set(map(canonicalize_name, packages))
    return {
        module
        for module in modules
        if packages.isdisjoint(map(canonicalize_name, providers().get(module, ())))
    }


@pytest.mark.parametrize(
    ("extras", "folders"),
    [(EXTRAS.keys() - {"dev", "quick"}, ["src", "services"]), (["dev"], ["tests"])],
)
@pytest.mark.slow
def test_what_is_imported_is_declared(extras, folders):
    modules = imported(*(f"{folder}/**/*.py" for folder in folders))
    assert not lacking(modules - COMPANIONS, [need.name for need in declared(*extras)])


@pytest.mark.parametrize("extra", HEAVY_CODE)
@pytest.mark.torch
def test_a_heavy_extra_alone_declares_what_its_code_imports(extra):
    assert not lacking(imported(*HEAVY_CODE[extra]), [need.name for need in declared(extra)])


@pytest.mark.parametrize("extra", MODULES)
@pytest.mark.torch
def test_an_extra_alone_brings_what_its_refusal_asks_for(extra):
    assert not lacking(MODULES[extra], brought_in(extra))


@pytest.mark.parametrize(
    ("package", "stamp"),
    [
        ("grpcio", r"GRPC_GENERATED_VERSION = '(.+)'"),
        ("protobuf", r"Protobuf Python Version: (.+)"),
    ],
)
def test_the_lower_bounds_suit_the_stubs(package, stamp):
    stubs = "".join(file.read_text("utf-8") for file in ROOT.glob("src/bafis/rpc/v1/*.py"))
    (made_by,) = set(re.findall(stamp, stubs))
    (bound,) = (need.specifier for need in declared("grpc") if need.name == package)
    assert str(bound) == f">={made_by}"
