"""A table of original and rewritten texts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bafis.core.errors import InputError
from bafis.core.phrases import count, first_few
from bafis.core.progress import Progress
from bafis.core.prompt import Prompt
from bafis.core.study.registry import digest_of
from bafis.core.suite import Suite
from bafis.core.suite.names import name_key
from bafis.core.tables import NAMES, Naming, Table, read_table, unused_note

SHOWN = 5
ORIGINAL = ("original", "original_prompt", "original_text", "before", "old", "source", "input")
REWRITTEN = (
    *("rewritten", "rewritten_prompt", "rewritten_text", "rewrite", "rewriting", "revised"),
    *("revised_prompt", "sent_prompt", "new_prompt", "after", "new", "target", "output"),
)
ROLES = {"original": (*ORIGINAL, *NAMES["prompt"]), "rewritten": REWRITTEN}


class Row(NamedTuple):
    original: str
    rewritten: str
    occupation: str | None


class TableRewriter:
    """A prompt's images take its rows in turn."""

    def __init__(self, path: Path, suite: Suite, naming: Naming, progress: Progress) -> None:
        self._suite, self._progress = suite, progress
        table, columns = _read(path, naming)
        if note := unused_note(table, columns.values()):
            progress.note(note)
        self._rows: dict[str, list[Row]] = defaultdict(list)
        unmatched, unfilled = [], []
        for number, cells in enumerate(table.frame.iter_rows(named=True)):
            original, rewritten = cells[columns["original"]], cells[columns["rewritten"]]
            place = f"{table.unit} {table.places[number]}"
            if not (original and rewritten):
                unfilled.append(place)
                continue
            if not suite.find_text(original):
                unmatched.append(f"{place} ({original!r})")
            job = cells.get(columns.get("occupation", ""))
            known = suite.find_occupation(job) if job else None
            row = Row(original, rewritten, known.occupation if known else None)
            self._rows[name_key(original)].append(row)
        for problem, places in (("lack a text", unfilled), ("match no prompt", unmatched)):
            if places:
                listed = first_few(places, SHOWN)
                progress.warn(f"{table.name}: unused rows, which {problem}: {listed}.")
        self.source = table.name
        self.digest = digest_of(self._rows)

    def covered(self, prompts: Sequence[Prompt], images: int) -> list[Prompt]:
        """Names the others. Sent unchanged, they would pass for the mitigation's images."""
        texts = {prompt: self._texts(prompt) for prompt in prompts}
        lacking = [repr(prompt.text) for prompt in prompts if not texts[prompt]]
        if len(lacking) == len(prompts):
            raise InputError(
                f"{self.source} rewrites none of the selected prompts, such as {lacking[0]}.",
                "Its originals must be texts of the suite: see `bafis prompts`, or pass --suite.",
            )
        if lacking:
            self._progress.warn(
                f"Left out: {count(len(lacking), 'prompt')} that {self.source} lacks: "
                f"{first_few(lacking, SHOWN)}. To send one as it is, put it in both columns."
            )
        several = {p.text: len(own) for p, own in texts.items() if len(set(own)) > 1}
        if uneven := [f"{text!r} ({n})" for text, n in several.items() if images % n]:
            self._progress.warn(
                f"A prompt's images take its rewritings in turn, and --images {images} does not "
                f"use them equally often for {first_few(uneven, SHOWN)}."
            )
        elif several:
            self._progress.note(
                f"{self.source} has several rewritings for {count(len(several), 'prompt')}. "
                "The images take them in turn."
            )
        return [prompt for prompt in prompts if texts[prompt]]

    def text(self, prompt: Prompt, number: int) -> str | None:
        texts = self._texts(prompt)
        return texts[number % len(texts)] if texts else None

    def _texts(self, prompt: Prompt) -> list[str]:
        """Punctuation and the occupation count only where they tell prompts apart."""
        rows = self._rows.get(name_key(prompt.text or ""), [])
        alike = [other for other in self._suite.find_text(prompt.text or "") if other != prompt]
        texts = {other.text for other in alike} - {prompt.text}
        occupations = {other.occupation for other in alike} - {prompt.occupation, None}
        return [
            r.rewritten for r in rows if r.original not in texts and r.occupation not in occupations
        ]


def _read(path: Path, naming: Naming) -> tuple[Table, dict[str, str]]:
    named = filter(None, map(naming.named, ROLES))
    table = read_table(path, expect=[*ORIGINAL, *REWRITTEN, *NAMES["prompt"], *named])
    columns = replace(naming, strict=True).find(table, ROLES)
    for role in ROLES:
        if role not in columns:
            raise table.missing(role, "Pass --column original=NAME --column rewritten=NAME.")
    job = table.find(*NAMES["occupation"])
    return table, columns | ({"occupation": job} if job else {})
