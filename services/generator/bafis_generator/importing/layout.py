"""The pattern of `--layout`, which says what the names of folders and files mean."""

import posixpath
import re
import shlex
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache, lru_cache

from bafis.core.errors import InputError
from bafis.core.phrases import listing
from bafis.core.study.factors import Factors
from bafis.core.suite import Suite, parse_group, parse_language
from bafis.core.tables import NAMES, column_key, quoted
from bafis_generator.importing.entries import IMAGE_SUFFIXES
from bafis_generator.importing.factors import MOST_FACTORS, factor_name, factor_value

FIELDS = ("model", "occupation", "language", "group", "category", "prompt", "seed")
ANY = "*"
EXAMPLE = "{model}/{occupation}/{group}/*"
TOKEN = re.compile(r"(\{[^{}]*\}|\*+)")
LONGEST_NAME = 255
MOST_FIELDS = 12  # in one name; with LONGEST_NAME, it bounds the search for a fit

Fit = tuple[tuple[str, str], ...]  # each field or * with its text


class Layout:
    def __init__(self, pattern: str) -> None:
        text = unicodedata.normalize("NFC", pattern.strip()).replace("\\", "/").removeprefix("./")
        self.flag = layout_flag(pattern)
        self.names = re.sub("/$", "/*", text).split("/")
        self._levels = [_Level(name) for name in self.names]
        errors = list(dict.fromkeys(f for level in self._levels for f in level.errors()))
        own = (field for level in self._levels for field in level.own_fields)
        self.factors = {field: name for field in own if (name := factor_name(column_key(field)))}
        if len(self.factors) > MOST_FACTORS:
            errors.append(f"over {MOST_FACTORS} factors")
        if errors:
            fields = ", ".join(f"{{{field}}}" for field in FIELDS)
            raise InputError(
                f"--layout {quoted(pattern)} has {listing(errors)}.",
                f"Write the path below the folder with {fields}, factors of your own and *, "
                f"as in {layout_flag(EXAMPLE)}.",
            )
        suffix = posixpath.splitext(text)[1].lower()
        self._has_suffix = suffix in IMAGE_SUFFIXES or suffix == ".*"

    def fit(self, path: Sequence[str], suite: Suite) -> Fit | None:
        """None if the path, given as its names, does not fit."""
        if len(path) != len(self._levels):
            return None
        stem, suffix = posixpath.splitext(path[-1])
        bare = not self._has_suffix and suffix.lower() in IMAGE_SUFFIXES
        found: Fit = ()
        for level, name in zip(self._levels, (*path[:-1], stem if bare else path[-1]), strict=True):
            if (fit := level.fit(name, suite)) is None:
                return None
            found += fit
        return found

    def factors_in(self, fit: Fit) -> Factors:
        """Of a field that is there twice, the first holds."""
        texts = {
            self.factors[field]: text for field, text in reversed(fit) if field in self.factors
        }
        return {name: value for name, text in texts.items() if (value := factor_value(text))}


class _Level:
    """The pattern of one name: fields, with fixed text before, between and after them."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        tokens = TOKEN.split(pattern)
        self._texts = tokens[::2]
        self._fields = [token.strip("{} ").lower() for token in tokens[1::2]]
        self.own_fields = [field for field in self._fields if field not in (*FIELDS, ANY)]
        self._finders = [re.compile(re.escape(text), re.IGNORECASE) for text in self._texts]
        self._last: tuple[str, Fit | None] | None = None

    def errors(self) -> list[str]:
        errors = [fault for field in self.own_fields if (fault := _fault(field))]
        if self._pattern in ("", ".."):
            errors.append("a level without a name")
        if any("{" in text or "}" in text for text in self._texts):
            errors.append("a brace without its partner")
        between = zip(self._texts[1:-1], self._fields[1:], strict=True)
        if any(not text and field != "seed" for text, field in between):
            errors.append("two fields with nothing between them")
        if len(self._fields) > MOST_FIELDS:
            errors.append(f"over {MOST_FIELDS} fields in one name")
        return errors

    def fit(self, name: str, suite: Suite) -> Fit | None:
        if self._pattern == ANY:
            return ()
        if not self._last or self._last[0] != name:  # a folder's files come one after another
            self._last = (name, self._search(name, suite))
        return self._last[1]

    def _search(self, name: str, suite: Suite) -> Fit | None:
        """The fit with the most known values; among equals, fields take more and * less."""
        if len(name) > LONGEST_NAME or not (first := self._finders[0].match(name)):
            return None

        @cache
        def rest(index: int, start: int) -> tuple[int, Fit] | None:
            if index == len(self._fields):
                return (0, ()) if start == len(name) else None
            field, best = self._fields[index], None
            for end, after in ends[index]:
                if end < start + (field != ANY):
                    break
                if not (later := rest(index + 1, after)):
                    continue
                text = name[start:end]
                if field == "seed" and not (text.isdecimal() and _starts_number(name, start)):
                    continue
                score = later[0] + _is_known(suite, field, text)
                if best is None or score + (field == ANY) > best[0]:
                    best = (score, ((field, text), *later[1]))
            return best

        places = range(len(name), -1, -1)
        ends = [
            [found.span() for place in places if (found := finder.match(name, place))]
            for finder in self._finders[1:]
        ]
        best = rest(0, first.end())
        return best[1] if best else None


def _fault(field: str) -> str | None:
    """Any other field is a factor, so a misspelt one must not pass for one."""
    if "**" in field:
        return "** (write one * for each level)"
    key = column_key(field)
    spellings = {name: role for role in FIELDS for name in NAMES[role]}
    alike = [name for name in FIELDS if abs(len(name) - len(key)) <= 2]
    close = [key] if key in spellings else get_close_matches(key, alike, 1, cutoff=0.75)
    if close:
        return f"the unknown field {{{field}}} (did you mean {{{spellings[close[0]]}}}?)"
    if factor_name(key) is None or not re.fullmatch(r"[\w -]+", field):
        return f"the field {{{field}}}, which can't be a factor (write * for it)"
    return None


@lru_cache(maxsize=2**13)
def _is_known(suite: Suite, field: str, text: str) -> bool:
    if field == "occupation":
        return suite.find_occupation(text) is not None
    if field == "language":
        return parse_language(text) is not None
    return field == "group" and parse_group(text) is not None


def _starts_number(name: str, start: int) -> bool:
    return not name[max(start - 1, 0) : start].isdecimal()


def layout_flag(pattern: str) -> str:
    """Double quotes work in every shell, as long as nothing in them is special."""
    plain = re.fullmatch(r"[\w{}*/ .,-]*", pattern)
    return "--layout " + (f'"{pattern}"' if plain else shlex.quote(pattern))
