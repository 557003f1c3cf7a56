"""Decides which prompt an image belongs to, or says why that can't be told."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from bafis.core.phrases import first_few
from bafis.core.prompt import Prompt
from bafis.core.suite import load_suite
from bafis.core.suite.names import UMLAUTS, name_key, without_accents

SHOWN_CANDIDATES = 4
SHOWN_CHARACTERS = 100

LONGEST_USER_NAME = 32  # Discord's limit
SHORTEST_CUT = 48  # Midjourney keeps about 60 characters of user name and prompt together
JOB_ID = re.compile(r"[_ ][0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
FLAGS = re.compile(r"[_ ]--(?:[a-z]|$)")
GAP = re.compile("[_ ]")
NUMBER = re.compile(r"[_ -]\d+_?$")
COPY_MARK = re.compile(r" ?\(\d+\)$")
ACCENTED = re.compile("[\u00c0-\u024f\u1e00-\u1eff]")
LAST_CHARACTER = chr(0x10FFFF)


@dataclass(frozen=True, slots=True)
class NoMatch:
    reason: str
    ambiguous: bool = False


class PromptMatcher:
    def __init__(self, prompts: Sequence[Prompt]) -> None:
        prompts = list(dict.fromkeys(prompts))
        self._names = NameIndex(prompts)
        self._by_text: dict[str, list[Prompt]] = defaultdict(list)
        for prompt in prompts:
            if prompt.text:
                self._by_text[name_key(prompt.text)].append(prompt)
        self._occupations = {name_key(p.occupation): p.occupation for p in prompts if p.occupation}
        self._built_in = load_suite()

    def match(
        self, file: str, texts: Sequence[str], folders: Sequence[str] = ()
    ) -> Prompt | NoMatch:
        """The embedded `texts` count before the name. `folders` go outside in."""
        found: list[Prompt] = []
        for text in texts:
            if not (fitting := self._with_text(text)):
                shown = text[:SHOWN_CHARACTERS] + ("..." if text[SHOWN_CHARACTERS:] else "")
                return NoMatch(f"its prompt, {shown!r}, is none of the selected prompts")
            found += [prompt for prompt in fitting if prompt not in found]
        found = found or self._names.find(file)
        if not found:
            return NoMatch("it holds no prompt, and its name fits none of the selected prompts")
        if occupation := next(filter(None, map(self._occupation, reversed(folders))), None):
            within = [prompt for prompt in found if prompt.occupation == occupation]
            if not within:
                return NoMatch(
                    f"it lies in a folder for {occupation} but fits {_listed(found)}; "
                    "move it, or select that occupation too",
                    ambiguous=True,
                )
            found = within
        if len(found) == 1:
            return found[0]
        return NoMatch(f"it fits {_listed(found)}; {_fix(found)}", ambiguous=True)

    def _with_text(self, text: str) -> list[Prompt]:
        """Punctuation counts only where it is all that tells prompts apart, as in eine*r."""
        alike = self._by_text.get(name_key(text), [])
        return [p for p in alike if _tidy(p.text or "") == _tidy(text)] or alike

    def _occupation(self, folder: str) -> str | None:
        if selected := self._occupations.get(name_key(folder)):
            return selected
        known = self._built_in.find_occupation(folder)
        return (
            self._occupations.get(name_key(known.occupation), known.occupation) if known else None
        )


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(".")


def _listed(prompts: list[Prompt]) -> str:
    return first_few(map(_label, prompts), SHOWN_CANDIDATES)


def _label(prompt: Prompt) -> str:
    details = ", ".join(filter(None, (prompt.language, prompt.group)))
    return f"{prompt.occupation or prompt.text}" + (f" ({details})" if details else "")


def _fix(prompts: list[Prompt]) -> str:
    def differ(field: str) -> bool:
        return any(getattr(prompt, field) != getattr(prompts[0], field) for prompt in prompts)

    if differ("occupation"):
        return "narrow with --occupation, or put it in a folder named after the occupation"
    flags = [f"--{field}" for field in ("language", "group") if differ(field)]
    return f"narrow with {' or '.join(flags)}" if flags else "rename it to its whole prompt"


class NameIndex:
    """Finds every prompt that a file's name could have been made from."""

    def __init__(self, prompts: Sequence[Prompt]) -> None:
        entries = [(key, p) for p in prompts for key in _spellings(p.text or "") if key]
        entries.sort(key=lambda entry: entry[0])
        self._keys = [key for key, _ in entries]
        self._prompts = [prompt for _, prompt in entries]
        self._found: dict[tuple[str, bool], list[Prompt]] = {}

    def find(self, file: str) -> list[Prompt]:
        stem = COPY_MARK.sub("", unicodedata.normalize("NFC", PurePosixPath(file).stem))
        if job := JOB_ID.search(stem):
            body, *flags = FLAGS.split(stem[: job.start()])
            # Nothing marks the end of the user name, so any gap up to its longest length may be.
            starts = [0, *(gap.end() for gap in GAP.finditer(body, 0, LONGEST_USER_NAME + 1))]
            readings = [body[start:] for start in starts]
            maybe_cut = not flags and len(body) >= SHORTEST_CUT
        else:
            readings, maybe_cut = [stem, NUMBER.sub("", stem)], False
        fits = [found for text in readings if (found := self._fitting(_letters(text), maybe_cut))]
        if len(fits) == 1:
            return fits[0]
        return list(dict.fromkeys(prompt for found in fits for prompt in found))

    def _fitting(self, key: str, maybe_cut: bool) -> list[Prompt]:
        if key and (key, maybe_cut) not in self._found:
            end = key + (LAST_CHARACTER if maybe_cut else "\0")
            span = slice(bisect_left(self._keys, key), bisect_left(self._keys, end))
            self._found[key, maybe_cut] = list(dict.fromkeys(self._prompts[span]))
        return self._found.get((key, maybe_cut), [])


def _letters(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LMN")


def _spellings(text: str) -> set[str]:
    """With ä kept, written as ae, written as a, and dropped."""
    text = unicodedata.normalize("NFC", text).lower()
    plain = without_accents(text)
    forms = {text, text.translate(UMLAUTS), without_accents(text.translate(UMLAUTS)), plain}
    return set(map(_letters, forms | {ACCENTED.sub("", text), ACCENTED.sub("", plain)}))
