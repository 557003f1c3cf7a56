"""`bafis instruments`: what can measure here."""

from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from bafis.cli.options import instruments_option, json_option
from bafis.cli.terminal import TerminalProgress, print_json, print_line, print_table
from bafis.core.shell import command_line

if TYPE_CHECKING:
    from bafis_faces.instruments import InstrumentStatus


@click.group(invoke_without_command=True)
@instruments_option
@json_option
@click.pass_context
def instruments(context: click.Context, instruments: Path | None, as_json: bool) -> None:
    """List, download or add the networks that measure.

    With no command, lists the instrument for each role and whether it is ready:
    here, or on the Triton server that BAFIS_TRITON_URL names.
    """
    if context.invoked_subcommand is None:
        from bafis.core.settings import read_settings
        from bafis_faces.instruments import list_instruments

        _show(list_instruments(instruments, read_settings().triton_url), as_json)


@instruments.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@instruments_option
@json_option
@click.pass_context
def pull(
    context: click.Context, names: tuple[str, ...], instruments: Path | None, as_json: bool
) -> None:
    """Download weights ahead of an audit.

    NAME is an instrument's name or role; with none, all that are in use.
    """
    from bafis_faces.instruments import pull_instruments

    statuses = pull_instruments(names, _folder(context, instruments), TerminalProgress())
    _show(statuses, as_json or _group(context).params["as_json"])
    if not all(status.ready for status in statuses):
        context.exit(1)


@instruments.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--like",
    metavar="NAME",
    help="The layout that the file shares: fairface, yolov8n-face,"
    " magface or one of your cards; for a checkpoint also fairface-4.",
)
@click.option("--name", help="What reports call it.  [default: the file's name]")
@click.option("--source", help="Where the weights come from, for reports.")
@click.option("--licence", help="The terms that the weights are under.")
@click.option("--replace", is_flag=True, help="Overwrite the folder's card for the same role.")
@click.option(
    "--trust-pickle",
    is_flag=True,
    help="Load an ultralytics checkpoint, which can run any code that its author put in.",
)
@instruments_option
@click.pass_context
def add(
    context: click.Context,
    /,
    file: Path,
    like: str | None,
    replace: bool,
    trust_pickle: bool,
    instruments: Path | None,
    **details: str | None,
) -> None:
    """Put your own weights into a folder of instruments.

    \b
    FILE is an ONNX file, a card (.toml) that names its weights, or a PyTorch
    checkpoint of FairFace, MagFace or an ultralytics face model:
      bafis instruments add tuned.onnx --like fairface --instruments mine
      bafis instruments add card.toml --instruments mine
      bafis instruments add magface_epoch_00025.pth --instruments mine
      bafis instruments add face.pt --trust-pickle --instruments mine
    """
    from bafis_faces.instruments import add_instrument

    folder = _folder(context, instruments)
    card, path = add_instrument(
        file,
        folder,
        like=like,
        details=details,
        replace=replace,
        trust_pickle=trust_pickle,
        progress=TerminalProgress(),
    )
    print_line(f"Added {card.name} for the role {card.role}; its card is {path}")
    print_line(f"Use it with: bafis audit IMAGES --instruments {command_line(path.parent)}")


@instruments.command()
@click.argument("repository", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@instruments_option
@click.pass_context
def triton(context: click.Context, repository: Path, instruments: Path | None) -> None:
    """Write a model repository for a Triton server.

    DIR gets a model for each instrument in use. Models that it already holds stay.
    """
    from bafis_faces.instruments import write_triton_repository

    models = write_triton_repository(_folder(context, instruments), repository, TerminalProgress())
    rows = [
        (one.card.name, one.name, f"{'dynamic, up to' if one.dynamic else 'fixed at'} {one.batch}")
        for one in models
    ]
    print_table("", ("instrument", "model", "batch"), rows)
    served = command_line(repository.absolute())
    print_line(f"Serve it with: tritonserver --model-repository={served}")
    print_line("Then set BAFIS_TRITON_URL=HOST:8001")


def _group(context: click.Context) -> click.Context:
    return context.parent or context


def _folder(context: click.Context, own: Path | None) -> Path | None:
    """--instruments may stand before the subcommand or after it."""
    typed_here = context.get_parameter_source("instruments") is ParameterSource.COMMANDLINE
    folder: Path | None = own if typed_here else _group(context).params["instruments"]
    return folder


def _show(statuses: "list[InstrumentStatus]", as_json: bool) -> None:
    if as_json:
        print_json({"schema": 1, "instruments": [one.model_dump() for one in statuses]})
    else:
        rows = [
            (one.role, one.name, one.source, one.licence, "yes" if one.ready else "no")
            for one in statuses
        ]
        ready = "ready on Triton" if any(one.triton for one in statuses) else "ready"
        print_table("", ("role", "name", "source", "licence", ready), rows)
    messages = TerminalProgress()
    for one in statuses:
        if not one.ready:
            messages.note(f"{one.reason} {one.fix}")
        if one.stand_in:
            messages.warn(f"{one.name} is meant for tests, not for findings.")
