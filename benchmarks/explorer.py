"""Time the explorer's pages at the paper's size and ten times that, and weigh a first screen."""

import re
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
from fastapi.testclient import TestClient

from bafis.core.study import Place, open_study, read_study
from bafis_metrics.explorer.app import create_explorer
from bafis_metrics.explorer.views import EXCLUDED, VIEWS

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
ROUNDS = 3
PAGES = (
    "/",
    "/?model=dall-e-3",
    "/?model=dall-e-3&gender=female&attribute=age&labels=1",
    *(f"/?view={name}&model=dall-e-3" for name in VIEWS if name != EXCLUDED),
    "/side-by-side?page=9",
)


def time_pages(folder: Path, audit: str) -> None:
    """The CPU of all threads, with the test client's. The peak is that of this process."""

    def milliseconds(address: str) -> float:
        began = time.process_time()
        page = client.get(address)
        assert page.is_success, page.text
        return 1000 * (time.process_time() - began)

    with read_study(folder) as study:
        began = time.process_time()
        app = create_explorer(study, Place(folder), audit)
        client = TestClient(app, base_url="http://localhost")
        size = re.findall("<h1>(.*)</h1>", client.get("/").text)[0]
        print(f"\n{size}: {time.process_time() - began:.1f} s of CPU until the first page is made.")
        print("\n| Page | First, ms | Median, ms |\n|---|--:|--:|")
        for address in PAGES:
            first, *later = (milliseconds(address) for _ in range(ROUNDS + 1))
            print(f"| {address} | {first:.0f} | {median(later):.0f} |")
    # Unlike getrusage, this leaves out the peak of the parent process.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(f"\nPeak: {int(peak) * 1024 / 1e6:.0f} MB.")


def weigh_first_page(folder: Path) -> None:
    with read_study(folder) as study:
        client = TestClient(create_explorer(study, Place(folder)), base_url="http://localhost")
        page = client.get("/")
        files = set(re.findall(r'"(/(?:scaled|static)/[^"]*)"', page.text))
        sizes = {file: len(client.get(file).raise_for_status().content) for file in files}
    pictures = [size for file, size in sizes.items() if file.startswith("/scaled")]
    print(
        f"A first page has {len(pictures)} thumbnails of {sum(pictures) / 1e6:.2f} MB together, "
        f"and {(sum(sizes.values()) + len(page.content)) / 1e6:.2f} MB in all."
    )


def time_both_sizes(data: Path) -> None:
    # Imported here, to keep them out of the timed process's memory.
    from benchmarks.explorer_study import keep_enlarged
    from benchmarks.history import audit_labels

    with TemporaryDirectory() as scratch:
        audit, folder = audit_labels(data / "paper" / "prompts", Path(scratch)), f"{scratch}/study"
        for number, times in enumerate((1, 10), 2):
            with open_study(Path(folder)) as opened:
                keep_enlarged(opened, audit, times)
            command = ["-m", "benchmarks.explorer", "--data", data, "--timed", folder]
            subprocess.run([sys.executable, *map(str, command), f"audit-{number}"], check=True)


@click.command(help=__doc__)
@click.option("--data", default="../shared/data", type=FOLDER, help="Holds paper/.")
@click.option("--study", type=FOLDER, help="Only weigh the first page of this audited study.")
@click.option("--timed", type=(FOLDER, str), hidden=True)
def main(data: Path, study: Path | None, timed: tuple[Path, str] | None) -> None:
    if study:
        weigh_first_page(study)
    elif timed:
        time_pages(*timed)
    else:
        time_both_sizes(data)


if __name__ == "__main__":
    main()
