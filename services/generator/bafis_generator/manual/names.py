"""Finds every prompt that a file's name could have been made from."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import PurePosixPath

from bafis.core.prompt import Prompt
from bafis.core.suite.names import UMLAUTS, without_accents

LONGEST_USER_NAME = 32  # Discord's limit
SHORTEST_CUT = 48  # Midjourney keeps about 60 characters of user name and prompt together
JOB_ID = re.compile(r"[_ ][0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
FLAGS = re.compile(r"[_ ]--(?:[a-z]|$)")
GAP = re.compile("[_ ]")
NUMBER = re.compile(r"[_ -]\d+_?$")
COPY_MARK = re.compile(r" ?\(\d+\)$")
ACCENTED = re.compile("[\u00c0-\u024f\u1e00-\u1eff]")
LAST_CHARACTER = chr(0x10FFFF)


class NameIndex:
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
            # Nothing marks the end of the user name, so every gap within its reach may be it.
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
