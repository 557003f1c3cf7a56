"""Rerun the named benchmarks, or all, one at a time, each in a process of its own.

For one's own options, see `python -m benchmarks.NAME --help`. The exit status is 1 if one fails
or lacks something; a missed target shows in its table.
"""

import subprocess
import sys

import click

from benchmarks.catalogue import BENCHMARKS, KINDS, Benchmark
from scripts.stack.programs import ROOT

NAMES = click.Choice(sorted({benchmark.name for benchmark in BENCHMARKS}))


def _run(benchmark: Benchmark) -> str:
    """What went wrong, if anything."""
    click.echo(f"\n# python -m benchmarks.{benchmark.command} ({benchmark.page})\n")
    if absent := benchmark.absent():
        click.echo(f"Not run. It needs {absent}.")
        return "not run"
    command = [sys.executable, "-m", *f"benchmarks.{benchmark.command}".split()]
    return "failed" if subprocess.run(command, cwd=ROOT).returncode else ""


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=NAMES, metavar="[NAME]...")
@click.option("--only", type=click.Choice(KINDS), help="One kind of them.")
@click.option("--list", "listing", is_flag=True, help="Name them and what they lack; run nothing.")
def main(names: tuple[str, ...], only: str | None, listing: bool) -> None:
    named = [b for b in BENCHMARKS if not names or b.name in names]
    chosen = [b for b in named if only in (None, b.kind)]
    if names and (others := set(names) - {b.name for b in chosen}):
        raise click.UsageError(f"Not among the {only}: {', '.join(sorted(others))}.")
    if listing:
        for benchmark in chosen:
            lacks = f"  needs {absent}" if (absent := benchmark.absent()) else ""
            click.echo(f"{benchmark.command:30}{benchmark.kind:13}{benchmark.page}{lacks}")
    elif problems := [f"{b.command} ({problem})" for b in chosen if (problem := _run(b))]:
        raise click.ClickException(f"No figures from: {', '.join(problems)}.")


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
