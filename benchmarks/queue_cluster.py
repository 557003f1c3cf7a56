"""Real Redis, PostgreSQL and S3 on this machine, with workers, for the queue's benchmarks."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any
from unittest.mock import patch

import click

from bafis.core.jobs.counts import stage_counts
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.settings import Settings
from bafis.core.study import Place, Study, open_study
from bafis_generator.backends.backend import BackendOptions
from bafis_generator.generate import GenerateRequest
from bafis_generator.queued.submitting import submit_generate
from scripts.stack.broker import Redis
from scripts.stack.daemon import Daemon
from scripts.stack.postgres import Postgres
from scripts.stack.s3 import S3

BAFIS = (sys.executable, "-m", "bafis")
MODEL = "openai:simulated"
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
instruments_option = click.option("--instruments", default=".cache/stand-ins", type=FOLDER)
portraits_option = click.option("--portraits", default="../shared/data/portraits", type=FOLDER)
trial_option = click.option("--trial", is_flag=True, help="Tiny sizes, to see that it runs.")
image_api = import_module("tests.generator.backends.image_api").image_api


@dataclass(frozen=True)
class Cluster:
    folder: Path
    postgres: Postgres
    redis: Redis
    s3: S3

    def scratch(self) -> Path:
        return Path(mkdtemp(dir=self.folder))

    @contextmanager
    def new_study(self) -> Iterator[Study]:
        """This process, and those that it starts meanwhile, are set to use it."""
        env = {
            "BAFIS_DATABASE_URL": self.postgres.new_database(),
            "BAFIS_BROKER_URL": self.redis.new_url(),
            **self.s3.new_bucket(),
        }
        with patch.dict(os.environ, env), open_study(self.scratch(), create=True) as study:
            yield study

    @contextmanager
    def workers(
        self, *commands: Sequence[object], env: Mapping[str, str] | None = None
    ) -> Iterator[list[Daemon]]:
        with ExitStack() as running:
            started = [
                Daemon("A worker", [*BAFIS, "worker", *c], self.scratch(), env) for c in commands
            ]
            for worker in started:
                running.callback(worker.kill)
                worker.launch()
            for worker in started:
                wait_for_log(worker, "Ready for tasks")
            yield started

    @contextmanager
    def generators(self, count: int, env: Mapping[str, str]) -> Iterator[list[Daemon]]:
        with self.workers(*[("generator", "--model", MODEL)] * count, env=env) as started:
            for worker in started:
                wait_for_log(worker, "is loaded")
            yield started

    def command(self, *arguments: object) -> Any:
        """Runs bafis in an empty folder, and returns its JSON."""
        command = [*BAFIS, *map(str, arguments), "--json"]
        done = subprocess.run(command, cwd=self.scratch(), capture_output=True, text=True)
        if done.returncode:
            raise click.ClickException(done.stderr)
        return json.loads(done.stdout)


@contextmanager
def local_cluster() -> Iterator[Cluster]:
    own = {name: value for name, value in os.environ.items() if not name.startswith("BAFIS_")}
    with ExitStack() as held:
        held.enter_context(patch.dict(os.environ, own | {"BAFIS_MEASURE": "bias"}, clear=True))
        folder = Path(held.enter_context(TemporaryDirectory()))
        folder.chmod(0o755)  # PostgreSQL may run as another user
        servers = Postgres(folder / "postgres"), Redis(folder / "redis"), S3(folder / "s3")
        for server in servers:
            held.callback(server.kill)
            server.launch()
        for server in servers:
            server.wait_until_ready()
        yield Cluster(folder, *servers)


def wait_for_log(worker: Daemon, text: str) -> None:
    worker.wait_until(lambda: text in worker.log(), f"logged {text!r}")


def submit_images(
    study: Study, prompts: Sequence[Prompt], each: int, concurrency: int | None = None
) -> str:
    settings = Settings()
    place = Place.configured(study.folder, settings)
    options = BackendOptions(concurrency=concurrency)
    request = GenerateRequest(
        place, [MODEL], prompts, each, 0, "", "", None, (), None, False, options
    )
    return str(submit_generate(request, None, settings, Progress(), lambda count: None).job)


def wait_for_stage(study: Study, job: str, stage: str, subjects: int) -> None:
    deadline = time.monotonic() + 1800
    while (count := stage_counts(study, job)[stage]).done < subjects:
        if count.failed or time.monotonic() > deadline:
            raise click.ClickException(f"The {stage} stage did not finish: {count}")
        time.sleep(0.1)
