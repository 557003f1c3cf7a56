"""The manual links only to what is there, and its command reference is up to date."""

import re
import subprocess
import sys
from pathlib import Path

from scripts.command_reference import PAGE

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for pattern in ("README.md", "docs/*.md", "benchmarks/README.md", "services/*/README.md")
    for page in sorted(ROOT.glob(pattern))
]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def links(page):
    """Each local link's file and anchor."""
    for target in re.findall(r'(?:\]\(|src=")([^)"\s]+)', prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(ROOT)}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_that_the_source_names_exists():
    files = [
        file
        for folder in ("src", "services", "proto", "deploy", "scripts", "benchmarks", "examples")
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and file.suffix != ".pyc"
    ]
    named = {
        (file.relative_to(ROOT).as_posix(), page.decode())
        for file in files
        for page in re.findall(rb"docs/[\w-]+\.md", file.read_bytes())
    }
    assert named
    assert sorted((file, page) for file, page in named if not (ROOT / page).exists()) == []


def test_the_command_reference_is_what_help_prints():
    # In a new process, since click keeps the help option of a command's first call.
    code = "from scripts.command_reference import reference; print(reference(), end='')"
    printed = subprocess.check_output([sys.executable, "-Xutf8", "-c", code], cwd=ROOT)
    assert PAGE.read_text("utf-8").splitlines() == printed.decode().splitlines(), (
        "Run: python -m scripts.command_reference"
    )
