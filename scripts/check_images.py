"""`make images`: does each image's install step give services that start and work?

A stack runs from this checkout. Each image's processes in turn are replaced by those of a fresh
environment, and the stack then does a round of work.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import click

from scripts import dockerfile, stand_ins
from scripts.stack.cluster import Cluster
from scripts.stack.daemon import answers
from scripts.stack.programs import ROOT, StackError
from scripts.stack.services import BAFIS


@dataclass(frozen=True)
class Image:
    commands: tuple[str, ...]  # how each of them begins; every image also migrates
    occupation: str  # its own, so that its round has images to make and measure
    torch: bool = False

    def runs(self, arguments: Sequence[str]) -> bool:
        return " ".join(arguments).startswith((*self.commands, "migrate"))


TOOLBOX = ("audit", "generate", "rank", "status", "copy")
IMAGES = {
    "arena": Image(("arena",), "nurse"),
    "ranking": Image(("serve ranking",), "doctor"),
    "faces": Image(("worker faces", "serve faces", "sweep", "instruments"), "teacher"),
    "generator": Image(("worker generator",), "pilot", torch=True),
    "metrics": Image(
        ("worker metrics", "worker judge", "serve metrics", *TOOLBOX), "dentist", torch=True
    ),
}
TINY_PIPELINE = "from tests.generator.backends.tiny_pipelines import *; save_pipeline(*argv[1:])"
SMALL = ("--set", "height=32", "--set", "width=32", "--set", "num_inference_steps=1")
VOTES = "model_a,model_b,winner\n" + "a,b,model_a\na,b,model_b\n" * 10
COMMAND_SECONDS = 600


@click.command()
@click.argument("targets", nargs=-1, type=click.Choice(list(IMAGES)))
def main(targets: tuple[str, ...]) -> None:
    """Check these targets of the Dockerfile, or all. No image is built."""
    failed = []
    with tempfile.TemporaryDirectory(prefix="bafis-images-") as scratch, stack(scratch) as cluster:
        for target in targets or IMAGES:
            click.echo(f"{target}: installing")
            try:
                with tempfile.TemporaryDirectory(dir=scratch) as folder:
                    click.echo(f"{target}: {check(target, Path(folder), cluster)}")
            except StackError as error:
                click.echo(f"{target}: FAILED. {error}")
                failed.append(target)
    if failed:
        raise click.ClickException(f"Failed: {', '.join(failed)}.")


@contextmanager
def stack(scratch: str) -> Iterator[Cluster]:
    folder = Path(scratch)
    folder.chmod(0o755)  # PostgreSQL may run as another user
    env = {"BAFIS_MEASURE": "bias", "BAFIS_CACHE": f"{folder}/cache", "HF_HUB_OFFLINE": "1"}
    script = f"from sys import argv; {TINY_PIPELINE}"
    run([sys.executable, "-c", script, "stable-diffusion-3", f"{folder}/tiny"], ROOT, env)
    cluster = Cluster(folder / "stack", stand_ins.FOLDER, [f"diffusers:{folder}/tiny"], env)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


def check(target: str, folder: Path, cluster: Cluster) -> str:
    image = IMAGES[target]
    venv = dockerfile.install(target, folder)
    count = check_packages(image, venv)
    size = sum(file.lstat().st_size for file in venv.rglob("*"))
    program = [str(venv / "bin" / "bafis")]
    with serving(image, program, cluster):
        for arguments in work(image, folder, cluster):
            run([*(program if image.runs(arguments) else BAFIS), *arguments], folder, cluster.env)
        if not answers(f"http://{cluster.servers['arena'].address}/"):
            raise cluster.servers["arena"].failure("has no front page")
    return f"{count} packages, {size / 1e6:,.0f} MB. Ran {', '.join(image.commands)}."


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def check_packages(image: Image, venv: Path) -> int:
    site = [str(folder) for folder in venv.glob("lib/*/site-packages")]
    installed = {normal(found.name): found.version for found in distributions(path=site)}
    if ("torch" in installed) != image.torch:
        raise StackError(f"It {'lacks' if image.torch else 'has'} torch.")
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").split()
    pinned = {normal(line.partition("==")[0]) for line in lines}
    if loose := sorted(installed.keys() - pinned - {"bafis", "pip"}):
        raise StackError(f"constraints.txt lacks {', '.join(loose)}. Run `make constraints`.")
    return len(installed)


@contextmanager
def serving(image: Image, program: list[str], cluster: Cluster) -> Iterator[None]:
    """The stack, with the image's processes started by `program` and every probe answering."""
    commands = {
        service: service.command
        for service in cluster.services
        if image.runs(service.command[len(BAFIS) :])
    }
    try:
        for service, command in commands.items():
            service.stop()
            service.command = [*program, *command[len(BAFIS) :]]
        for service in cluster.services:
            service.launch()
        for service in cluster.services:
            service.wait_until_ready()
        yield
    finally:
        for service, command in commands.items():
            service.stop()
            service.command = command


def work(image: Image, folder: Path, cluster: Cluster) -> list[list[str]]:
    """A probe can't see a library that is imported only when a task needs it."""
    (folder / "votes.csv").write_text(VOTES, encoding="utf-8")
    prompts = ["--occupation", image.occupation, "--language", "en", "--group", "direct"]
    own = [["migrate"], ["instruments", "triton", "models"], ["audit"], ["status"]]
    return [
        ["generate", cluster.models[0], *prompts, *SMALL, "--images", "1", "--audit"],
        ["rank", "votes.csv"],
        *filter(image.runs, [*own, ["copy", "cluster", "backup"]]),
    ]


def run(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
    try:
        subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=COMMAND_SECONDS,
            check=True,
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        output = (error.stdout or b"") + (error.stderr or b"")
        raise StackError(f"{error}\n{output.decode(errors='replace')[-3000:]}") from None


if __name__ == "__main__":
    try:
        main(prog_name="python -m scripts.check_images")
    except StackError as error:
        sys.exit(f"Error: {error}")
