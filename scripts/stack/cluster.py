"""Every part of a cluster, as separate processes on this machine."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from scripts.stack.broker import Redis
from scripts.stack.daemon import Daemon
from scripts.stack.postgres import Postgres
from scripts.stack.programs import MissingProgram
from scripts.stack.s3 import S3
from scripts.stack.services import Server, Service, run_bafis
from scripts.stack.triton import Triton

SWEEP_SECONDS = 2


class Cluster:
    """Keeps its data and ports in `folder`. `env` is what a command needs in order to join it."""

    def __init__(
        self,
        folder: Path,
        instruments: Path | None,
        models: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        judge: str | None = None,
    ) -> None:
        self.folder, self.models = folder.resolve(), models
        self.s3 = S3(self.folder / "s3")
        self.redis = Redis(self.folder / "redis")
        self.postgres = Postgres(self.folder / "postgres")
        self.triton: Triton | None
        try:
            self.triton = Triton(self.folder / "triton", self.folder / "triton" / "models")
        except MissingProgram:
            self.triton = None
        self.servers: dict[str, Server] = {}
        self.workers: dict[str, Service] = {}
        # Empty values override whatever the shell still has from another cluster.
        self.env = {
            **(env or {}),
            "BAFIS_STUDY": str(self.folder / "study"),
            "BAFIS_INSTRUMENTS": str(instruments.resolve()) if instruments else "",
            "BAFIS_BROKER_URL": self.redis.new_url(),
            "BAFIS_TRITON_URL": self.triton.url if self.triton else "",
            "BAFIS_FACES_URL": "",
            "BAFIS_JUDGE": judge or "",
        }

    @property
    def stores(self) -> list[Daemon]:
        return [self.s3, self.redis, self.postgres, *filter(None, [self.triton])]

    @property
    def services(self) -> list[Service]:
        return [*self.servers.values(), *self.workers.values()]

    def start(self) -> None:
        self._start_stores()
        run_bafis("migrate", env=self.env)
        self._define_services()
        for service in self.services:
            service.launch()
        for daemon in (*self.services, *self.stores):
            daemon.wait_until_ready()

    def stop(self) -> None:
        """The services drain while the stores are still there."""
        _stop_together(self.services)
        _stop_together(self.stores)

    def _start_stores(self) -> None:
        for store in (self.s3, self.redis, self.postgres):
            store.launch()
        if self.triton:
            models = self.triton.folder / "models"
            shutil.rmtree(models, ignore_errors=True)
            run_bafis("instruments", "triton", models, env=self.env)
            self.triton.launch()
        self.postgres.wait_until_ready()
        self.env["BAFIS_DATABASE_URL"] = self.postgres.database("bafis")
        self.s3.wait_until(self.s3.is_listening, "listened")
        self.env |= self.s3.bucket("bafis")

    def _define_services(self) -> None:
        def serve(name: str, **env: str) -> str:
            server = Server(self.folder / f"serve-{name}", ["serve", name], self.env | env)
            self.servers[name] = server
            return f"grpc://{server.address}"

        self.env["BAFIS_RANKING_URL"] = serve("ranking", BAFIS_RANKING_URL="")
        serve("metrics", BAFIS_FACES_URL=serve("faces"))
        self.servers["arena"] = Server(self.folder / "arena", ["arena"], self.env)
        models = [word for model in self.models for word in ("--model", model)]
        for name, options in {"generator": models, "faces": [], "judge": [], "metrics": []}.items():
            if models or name != "generator":
                folder = self.folder / f"worker-{name}"
                self.workers[name] = Service(folder, ["worker", name, *options], self.env)
        sweep = ["sweep", "--every", SWEEP_SECONDS]
        self.workers["sweep"] = Service(self.folder / "sweep", sweep, self.env)


def _stop_together(daemons: Iterable[Daemon]) -> None:
    for daemon in (daemons := list(daemons)):
        daemon.ask_to_stop()
    for daemon in daemons:
        daemon.stop()
