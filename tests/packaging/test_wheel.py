"""The wheel, beside only its base dependencies. `make check-install` runs the real installs."""

import os
import shlex
import sys
import sysconfig
import tarfile
import venv
import zipfile
from email import message_from_bytes
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from scripts.check_install import FEATURES, IMAGES, Environment, audit_images, build, run
from tests.conftest import ROOT
from tests.packaging.declared import EXTRAS, PACKAGES, brought_in

pytestmark = pytest.mark.slow

SHIPPED_KINDS = {".css", ".csv", ".html", ".js", ".json", ".py", ".pyi", ".svg", ".toml", ".typed"}
SHIPPED_KINDS |= {".bib", ".txt"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def installed(built, tmp_path_factory):
    work = tmp_path_factory.mktemp("installed")
    place = Environment(work / "environment", work)
    venv.create(place.folder, symlinks=os.name != "nt")
    site = Path(sysconfig.get_path("purelib", "venv", {"base": place.folder}))
    for package in map(distribution, brought_in()):
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / name).exists():
                (site / name).symlink_to(package.locate_file(name))
    pip = (sys.executable, "-m", "pip", "--python", place.program("python"))
    run(*pip, "install", "--no-deps", "--no-index", "--no-compile", built[0])
    return place


def package_files():
    """As they are named in the wheel, and where they are."""
    return {
        file.relative_to(package.parent).as_posix(): file
        for package in PACKAGES
        for file in package.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts and not file.name.startswith(".")
    }


def test_the_wheel_holds_every_file_of_the_packages_and_the_licence(built):
    with zipfile.ZipFile(built[0]) as wheel:
        names = set(wheel.namelist())
    about = {name for name in names if ".dist-info/" in name}
    assert names - about == set(package_files())
    assert {Path(name).suffix for name in names - about} == SHIPPED_KINDS
    assert {"LICENSE", "NOTICE"} <= {Path(name).name for name in about}


def test_the_sdist_holds_the_packages_and_nothing_stray(built):
    with tarfile.open(built[1]) as sdist:
        names = {Path(*Path(name).parts[1:]) for name in sdist.getnames()}
    assert {name.parts[0] for name in names} == {
        *("docs", "examples", "proto", "services", "src"),
        *(".gitignore", "LICENSE", "NOTICE", "PKG-INFO", "README.md", "pyproject.toml"),
    }
    assert {file.relative_to(ROOT) for file in package_files().values()} <= names
    described = {".ipynb", ".md", ".png", ".proto", ".sh", ".yaml", ".yml"}
    assert {name.suffix for name in names if len(name.parts) > 1} <= SHIPPED_KINDS | described


def test_an_audit_runs_without_the_checkout_or_any_extra(installed, stand_ins):
    finding = "import importlib.util as u; print(*map(u.find_spec, ['bafis', 'grpc', 'torch']))"
    found = installed.run("python", "-c", finding)
    assert str(installed.folder) in found
    assert found.split()[-2:] == ["None", "None"]
    document = audit_images(installed)
    assert document["images"]["read"] == IMAGES
    assert "stand-in" in (installed.work / document["report"]).read_text(encoding="utf-8")


def test_a_refusal_names_the_packages_since_there_is_no_bafis_folder(installed):
    refusal = installed.first_line_with("For the grpc extra", FEATURES["grpc"])
    words = shlex.split(refusal.partition("run: pip install ")[2])
    assert set(map(Requirement, words)) == set(map(Requirement, EXTRAS["grpc"]))


def test_no_extra_asks_an_index_for_bafis(built):
    with zipfile.ZipFile(built[0]) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        needs = message_from_bytes(wheel.read(name)).get_all("Requires-Dist")
    assert any("cluster" in need for need in needs)
    assert "bafis" not in {Requirement(need).name for need in needs}
