"""Lists the public surface, a fact a line. `python -m tests.promises.surface` records additions."""

import inspect
import subprocess
import tempfile
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import click
from pydantic_settings import BaseSettings

import bafis
from bafis.cli.main import main
from bafis.core.progress import Progress
from bafis.core.study import open_study
from bafis.notebook.opened import OpenedStudy
from bafis_arena import settings
from bafis_arena.app import create_app
from bafis_arena.cookie import SECRET_VARIABLE
from scripts.stack.programs import find_program
from tests.promises.frozen import FORMATS, printed, unpack

RECORDED = Path(__file__).with_name("surface.txt")
BASELINE = Path(__file__).with_name("proto-baseline.binpb")
PROTO = Path(__file__).parents[2] / "proto"
PACKAGES = ("bafis", *(f"bafis_{n}" for n in ("arena", "faces", "generator", "metrics", "ranking")))
REQUIRES = " requires "  # the one kind of fact that may go, and may not come


def commands(command=main, name="bafis"):
    yield name
    context = click.Context(command)
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    for parameter in command.params:
        is_argument = parameter in arguments
        for flag in parameter.opts + parameter.secondary_opts:
            called = f"argument {arguments.index(parameter) + 1}" if is_argument else flag
            yield from (f"{name} {called}{fact}" for fact in _facts(parameter))
            if parameter.required:
                yield f"{name}{REQUIRES}{called}"
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            yield from commands(command.get_command(context, each), f"{name} {each}")


def _facts(parameter):
    details = parameter.to_info_dict()
    yield " is a switch" if details.get("is_flag") else " takes a value"
    if parameter.multiple or parameter.nargs == -1:
        yield " repeats"
    if parameter.envvar:
        yield f" reads {parameter.envvar}"
    if details["default"] not in (None, "") and not details.get("is_flag"):
        yield f" defaults to {details['default']}"
    yield from (f" accepts {choice}" for choice in details["type"].get("choices", ()))


def variables():
    """Those that no flag reads."""
    for package in PACKAGES:
        root = Path(import_module(package).__file__).parent
        for path in root.rglob("*.py"):
            if "(BaseSettings)" in path.read_text("utf-8"):
                import_module(".".join([package, *path.relative_to(root).with_suffix("").parts]))
    for kind in BaseSettings.__subclasses__():
        if (prefix := kind.model_config["env_prefix"]).startswith("BAFIS_"):
            yield from (f"variable {prefix}{field.upper()}" for field in kind.model_fields)
    yield from (f"variable BAFIS_ARENA_{name.upper()}" for name in settings.VARIABLES)
    yield f"variable {SECRET_VARIABLE}"
    yield from (f"arena.toml {name}" for name in settings.ArenaSettings.model_fields)


def api():
    public = {name: getattr(bafis, name) for name in (*bafis.__all__, "open")}
    public |= {f"open().{n}": one for n, one in vars(OpenedStudy).items() if n[0] != "_"}
    for name, function in public.items():
        yield (owner := f"python bafis.{name}")
        if not inspect.isfunction(function):
            continue
        parameters = [
            p for p in inspect.signature(function).parameters.values() if p.name != "self"
        ]
        for position, one in enumerate(parameters, 1):
            if one.kind is not one.POSITIONAL_ONLY:
                yield f"{owner} takes {one.name}"
            if one.kind is not one.KEYWORD_ONLY:
                yield f"{owner} takes {one.name} in position {position}"
            if one.default is one.empty:
                yield f"{owner}{REQUIRES}{one.name}"
            else:
                yield f"{owner} defaults {one.name} to {one.default!r}"


def routes():
    with open_study(Path("bafis-study")) as study:
        app = create_app(study, settings.ArenaSettings(), lambda: None, Progress())
    described = app.openapi()
    for path, methods in described["paths"].items():
        for method, operation in methods.items():
            yield (route := f"route {method.upper()} {path}")
            fields = {one["name"]: one["required"] for one in operation.get("parameters", ())}
            for body in operation.get("requestBody", {}).get("content", {}).values():
                name = body["schema"].get("$ref", "").rpartition("/")[2]
                form = described["components"]["schemas"].get(name, body["schema"])
                fields |= {field: field in form.get("required", ()) for field in form["properties"]}
            yield from (f"{route} takes {field}" for field in fields)
            yield from (f"{route}{REQUIRES}{field}" for field in fields if fields[field])


def columns():
    for table in main.get_command(None, "export").params[0].type.choices:
        header = printed(f"export {table}").splitlines()[0].lstrip("\ufeff")
        yield from (f"column {table}.{column}" for column in header.split(","))


def surface():
    with tempfile.TemporaryDirectory() as folder, chdir(unpack(FORMATS[0], folder)):
        return {*commands(), *variables(), *api(), *routes(), *columns()}


def recorded():
    return set(RECORDED.read_text("utf-8").splitlines())


def breaks(before, now):
    lost = [fact for fact in before - now if REQUIRES not in fact and not _takes_any(fact, now)]
    gone = [f"no longer: {fact}" for fact in lost]
    demanded = [fact for fact in now - before if REQUIRES in fact]
    return sorted(gone + [f"now: {f}" for f in demanded if f.partition(REQUIRES)[0] in before])


def _takes_any(fact, now):
    """An option that has become free text still accepts each of its choices."""
    option, accepts, _ = fact.partition(" accepts ")
    listed = any(other.startswith(option + accepts) for other in now)
    return bool(accepts) and f"{option} takes a value" in now and not listed


def proto_breaks(buf, folder=PROTO):
    done = subprocess.run(
        [buf, "breaking", folder, "--against", BASELINE], capture_output=True, text=True
    )
    return done.stdout + done.stderr if done.returncode else ""


if __name__ == "__main__":
    buf, now = find_program("buf"), surface()
    if broken := "\n".join(breaks(recorded(), now)) + proto_breaks(buf):
        raise SystemExit(f"Nothing was recorded, since a promise is broken:\n{broken}")
    facts = sorted(recorded() | now)
    RECORDED.write_text("".join(f"{fact}\n" for fact in facts), "utf-8", newline="\n")
