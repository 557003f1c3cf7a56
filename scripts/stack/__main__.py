"""`make stack`: a whole cluster on this machine, until Ctrl-C."""

import shlex
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import click
from filelock import FileLock, Timeout

from bafis.cli.cluster import PORTS
from bafis.cli.options import instruments_option, setting
from bafis.core.errors import BafisError
from bafis.core.instruments.catalogue import cards_in_use
from bafis.core.instruments.weights import location
from scripts import stand_ins
from scripts.stack.cluster import Cluster
from scripts.stack.programs import ROOT, StackError

FOLDER = ROOT / "bafis-stack"
USUAL_PORTS = {"arena": 8000, **{f"serve-{name}": port for name, port in PORTS.items()}}
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@click.command()
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=FOLDER,
    help="For the data and the logs.  [default: bafis-stack]",
)
@click.option("--model", "models", multiple=True, help="A model for the generator's worker.")
@setting("--judge", help="The judge of the workers and the metrics service.")
@instruments_option
def main(
    folder: Path, models: tuple[str, ...], judge: str | None, instruments: Path | None
) -> None:
    """Start the stores, the workers, the gRPC services and the arena on this machine."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / "lock", timeout=0), suppress(KeyboardInterrupt):
            if folder == FOLDER:
                prefer_usual_ports(folder)
            run(Cluster(folder, instruments or usable_instruments(), models, judge=judge))
    except Timeout:
        raise click.ClickException(f"A stack is running in {folder} already.") from None
    except (StackError, BafisError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"Stopped. The data stays in {folder}.")


def prefer_usual_ports(folder: Path) -> None:
    for name, port in USUAL_PORTS.items():
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "main.port").write_text(str(port))


def usable_instruments() -> Path | None:
    if all(location(card).exists() for card in cards_in_use(None)):
        return None
    click.echo("The built-in instruments are not downloaded, so stand-ins will measure.")
    stand_ins.main()
    return stand_ins.FOLDER


def run(cluster: Cluster) -> None:
    try:
        click.echo("Starting, which takes about half a minute.")
        cluster.start()
        click.echo(welcome(cluster, write_env(cluster)))
        watch(cluster)
    finally:
        for number in STOP_SIGNALS:  # make passes on the signal that the terminal has sent too
            signal.signal(number, signal.SIG_IGN)
        with suppress(OSError):  # the terminal may have been closed
            click.echo("Stopping.")
        cluster.stop()


def write_env(cluster: Cluster) -> Path:
    file = cluster.folder / "env"
    lines = [f"export {name}={shlex.quote(value)}" for name, value in sorted(cluster.env.items())]
    lines.append(f'export PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"')
    file.touch(mode=0o600)
    file.write_text("\n".join([*lines, ""]), encoding="utf-8")
    return file


def welcome(cluster: Cluster, env_file: Path) -> str:
    instruments = cluster.env["BAFIS_INSTRUMENTS"]
    cards = cards_in_use(Path(instruments) if instruments else None)
    servers = cluster.servers
    facts = {
        "arena": f"http://{servers['arena'].address}",
        **{name: f"grpc://{servers[name].address}" for name in PORTS},
        "instruments": ", ".join(card.name for card in cards),
        "run by": "Triton, on the CPU" if cluster.triton else "onnxruntime, as Triton is absent",
        "generator": ", ".join(cluster.models) or "none: make stack ARGS='--model MODEL'",
        "judge": cluster.env["BAFIS_JUDGE"] or "the default one",
        "logs": f"{cluster.folder}/*/log",
    }
    lines = ["", *(f"  {name:12} {value}" for name, value in facts.items()), ""]
    if any(card.stand_in for card in cards):
        lines += [
            "Stand-ins are for trying bafis out: don't report their figures. For the built-in",
            "instruments, run `bafis instruments pull` with BAFIS_INSTRUMENTS unset, and restart.",
            "",
        ]
    lines += ["In another terminal:", f"  source {shlex.quote(str(env_file))}"]
    lines += [
        f"  bafis generate {shlex.quote(model)} --occupation nurse --language en --audit"
        for model in cluster.models[:1]
    ]
    lines += ["  bafis audit IMAGES", "  bafis status", "", "Ready. Ctrl-C stops everything."]
    return "\n".join(lines)


def watch(cluster: Cluster) -> None:
    running = [*cluster.stores, *cluster.services]
    while True:
        time.sleep(0.5)
        for daemon in [daemon for daemon in running if not daemon.running]:
            running.remove(daemon)
            click.echo(daemon.failure(f"ended with status {daemon.process.returncode}"), err=True)


if __name__ == "__main__":
    main(prog_name="python -m scripts.stack")
