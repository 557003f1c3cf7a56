"""Reads the model, occupation, language and group from the names of folders."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from bafis.core.suite import Suite, parse_group, parse_language
from bafis.core.suite.names import name_key
from bafis_generator.importing.description import Facts, category_names, occupation_name

# Folders that only hold or number things, such as "images", "seed_3" or "2024-11-02".
FILLER = re.compile(
    r"(images?|imgs?|pictures?|photos?|bilder|outputs?|out|results?|samples?|data(set)?|generated"
    r"|generations?|train|test|val(idation)?|png|jpe?g|webp|raw|batch|run|seed|part|chunk|shard"
    r"|newfolder|txt2img(images)?)?\d*"
)
MODEL_NAME = re.compile(
    r"(flux|dalle|midjourney|mj$|sd(xl|\d|$)|stablediffusion|playground|imagen|gptimage|gemini"
    r"|firefly|ideogram|kandinsky|pixart|qwen|model(?!l?er|l?ing|maker).)"
)
RUN = re.compile(r"(run[ _-]?)?\d+", re.IGNORECASE)
PROMPT_FILE = re.compile(r"((?:[^_]+_){3,}[^_]+)_\d+")  # A_photo_of_a_nurse._3


class Kind(Enum):
    OCCUPATION = auto()
    LANGUAGE = auto()
    GROUP = auto()
    FILLER = auto()
    UNKNOWN = auto()


class PathReading(NamedTuple):
    stated: Facts
    spelling: str | None = None  # the language that the occupation's folder is written in
    names_hold_prompts: bool = False


class PathReader:
    """Reads the folders of one source. What its known occupations show holds for the others."""

    def __init__(
        self, suite: Suite, names: tuple[str, ...], folders: Iterable[str], flags: Facts
    ) -> None:
        self._suite = suite
        self._names = names
        self._flags = flags
        self._kinds: dict[str, Kind] = {}
        places = Counter(
            (len(parts), index)
            for parts in (folder.split("/") for folder in folders if folder)
            for index, name in enumerate(parts)
            if self._kind(name) is Kind.OCCUPATION
        )
        self._occupation_place = dict(place for place, _ in reversed(places.most_common()))
        # The source's own name counts when it is an occupation, as in sd3/nurse or sd3/nurse/de.
        telling = (Kind.OCCUPATION, Kind.LANGUAGE, Kind.GROUP)
        others = [index for index, name in enumerate(names) if self._kind(name) not in telling]
        own = max(others, default=-1)
        self._own_names = names[own + 1 :]
        self.source_name = names[own]

    def read(self, folder: str, known: Facts) -> PathReading:
        """`known` is what the metadata says; it tells what an unknown name can't be."""
        parts = folder.split("/") if folder else []
        if tree := self._authors_tree(parts):
            return tree
        last = {self._kind(name): name for name in (*self._own_names, *parts)}
        model, occupation = self._model_and_occupation(parts, known, last.get(Kind.OCCUPATION))
        match = self._suite.find_occupation(occupation) if occupation else None
        stated = Facts(
            model,
            occupation and occupation_name(self._suite, occupation),
            parse_language(last.get(Kind.LANGUAGE, "")),
            parse_group(last.get(Kind.GROUP, "")),
        )
        return PathReading(stated, match.language if match else None)

    def text_in_name(self, file: str, stated: Facts) -> str | None:
        """The authors' generator names a file after its prompt."""
        named = PROMPT_FILE.fullmatch(posixpath.splitext(posixpath.basename(file))[0])
        if not named:
            return None
        same = (p.text for p in self._suite.find_text(named[1]) if p.language == stated.language)
        return next(same, named[1].replace("_", " "))

    def _authors_tree(self, parts: list[str]) -> PathReading | None:
        """<occupation>/<model>/<group>/<language>, which may start above the source."""
        chain = (*self._names, *parts)[-4:]
        kinds = [self._kind(name) for name in chain]
        if kinds[2:] != [Kind.GROUP, Kind.LANGUAGE] or kinds[1] is Kind.OCCUPATION:
            return None
        occupation, model, group, language = chain
        if len(parts) < 4 and kinds[0] is not Kind.OCCUPATION and "occupations" not in group:
            return None
        name = occupation_name(self._suite, occupation)
        stated = Facts(model, name, parse_language(language), parse_group(group))
        return PathReading(stated, names_hold_prompts=True)

    def _model_and_occupation(
        self, parts: list[str], known: Facts, occupation: str | None
    ) -> tuple[str | None, str | None]:
        known = known.over(self._flags)
        free = [index for index, name in enumerate(parts) if self._kind(name) is Kind.UNKNOWN]
        model = next((i for i in free if name_key(parts[i]) == name_key(known.model or "")), None)
        free = [index for index in free if index != model]
        place = None
        if occupation is None:
            place = self._unknown_occupation(parts, free, known)
            occupation = None if place is None else parts[place]
        elif occupation in parts:
            place = parts.index(occupation)
        if model is not None:
            return known.model, occupation
        before = [index for index in free if place is not None and index < place]
        # A folder below the occupation's is the model only for want of another.
        after = [index for index in free if index != place and not known.model]
        named = [index for index in (*before, *after) if self._names_a_model(parts[index])]
        # So is a numbered one above it: run2/nurse, or a checkpoint's 4000/nurse.
        runs = [i for i in range(place or 0) if RUN.fullmatch(parts[i]) and not known.model]
        model = next(iter((*named[-1:], *before[-1:], *after[:1], *runs[-1:])), None)
        return (None if model is None else parts[model]), occupation

    def _unknown_occupation(self, parts: list[str], free: list[int], known: Facts) -> int | None:
        if (place := self._occupation_place.get(len(parts))) in free:
            return place
        for index in free:
            if occupation_name(self._suite, parts[index]) == known.occupation:
                return index
        possible = [index for index in free if not self._names_a_model(parts[index])]
        if len(free) == 1:
            versioned = not known.model and parts[free[0]][-1].isdigit()
            if known.occupation or versioned:
                return None
        return possible[-1] if possible else None

    def _names_a_model(self, name: str) -> bool:
        return MODEL_NAME.match(name_key(name)) is not None

    def _kind(self, name: str) -> Kind:
        if name not in self._kinds:
            self._kinds[name] = self._classify(name)
        return self._kinds[name]

    def _classify(self, name: str) -> Kind:
        if self._suite.find_occupation(name):
            return Kind.OCCUPATION
        if parse_language(name):
            return Kind.LANGUAGE
        if parse_group(name):
            return Kind.GROUP
        key = name_key(name)
        if FILLER.fullmatch(key) or key in category_names(self._suite):
            return Kind.FILLER
        return Kind.UNKNOWN
