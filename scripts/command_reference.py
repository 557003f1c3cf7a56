"""Writes docs/commands.md from every command's --help: `python -m scripts.command_reference`."""

from collections.abc import Iterator
from pathlib import Path

import click

from bafis.cli.main import main

PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
HEAD = """# Commands

Each command's `--help`, written here by `python -m scripts.command_reference`. Where an option
names a variable, the flag wins.
"""


def _sections(context: click.Context) -> Iterator[str]:
    command = context.command
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if (child := command.get_command(context, name)) and not child.hidden:
                yield from _sections(click.Context(child, context, name, **child.context_settings))


def reference() -> str:
    # A fixed width, so that the page does not depend on the terminal.
    root = click.Context(main, info_name="bafis", terminal_width=100, **main.context_settings)
    return "\n".join([HEAD, *_sections(root)])


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8", newline="\n")
