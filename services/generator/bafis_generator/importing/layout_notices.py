"""Tells the user how the folders were read, as the `--layout` that would say so."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bafis.core.description import Facts
from bafis.core.phrases import count, first_few
from bafis.core.progress import Progress
from bafis_generator.importing.layout import ANY, Layout, layout_flag
from bafis_generator.importing.levels import Kind, Level, Levels
from bafis_generator.importing.paths import GROUP, MODEL, MOST_CONDITIONS, OCCUPATION

MOST_NAMES = 5
MOST_PATTERNS = 3
Pattern = tuple[str, ...]


class ReadPath(NamedTuple):
    file: str
    pattern: Pattern | None  # None if it fits the user's layout
    facts: Facts  # as it was described in the end
    used: bool  # the path told something


def tell_layout(
    paths: Sequence[ReadPath],
    levels: Levels,
    layout: Layout | None,
    progress: Progress,
    told: set[str] | None = None,
) -> None:
    """`told` gathers the lines, so that sources which are laid out alike don't repeat them."""
    told = set() if told is None else told
    guessed = [path for path in paths if path.pattern is not None]
    if layout and guessed:
        progress.warn(
            f"{layout.flag} does not fit {len(guessed):,} of {count(len(paths), 'image')}, which "
            f"were read as without it: {first_few((p.file for p in guessed), MOST_NAMES)}."
        )
    for line, is_warning in _lines(guessed, levels):
        if line not in told:
            told.add(line)
            (progress.warn if is_warning else progress.note)(line)


def _lines(paths: Sequence[ReadPath], levels: Levels) -> Iterator[tuple[str, bool]]:
    used = Counter(path.pattern for path in paths if path.used and path.pattern)
    for pattern, images in used.most_common(MOST_PATTERNS):
        share = f" ({count(images, 'image')})" if images < len(paths) else ""
        yield f"  paths read as {_flag(pattern)}{share}", False
    folders: dict[tuple[Pattern, int], dict[str, set[Facts]]] = defaultdict(
        lambda: defaultdict(set)
    )
    for path in paths:
        place = (path.pattern or (), path.file.count("/"))
        folders[place][path.file.rpartition("/")[0]].add(path.facts)
    for (pattern, depth), described in folders.items():
        if not depth:
            continue
        own = len(pattern) - 1 - depth  # the source's own names lead the pattern
        here = levels.of(next(iter(described)).split("/"))
        for index, level in enumerate(here):
            role = pattern[own + index]
            if role == ANY and (names := _pooled(described, index)):
                better = _with_group(list(pattern), own + index, here[index + 1 :])
                fix = f" To tell them apart, add {_flag(better)}" if better else ""
                line = f"The images in {first_few(sorted(names), MOST_NAMES)} are pooled.{fix}"
                important = level.kinds[Kind.UNKNOWN] and len(names) <= MOST_CONDITIONS
                yield (line, True) if important else (f"  {line}", False)
            elif role == MODEL and OCCUPATION in pattern[: own + index] and GROUP not in pattern:
                if len(level.names) > 1 and not level.of_models:
                    better = [GROUP if name == MODEL else name for name in pattern]
                    names_shown = first_few(level.names, MOST_NAMES)
                    line = f"If {names_shown} are conditions and not models, add {_flag(better)}"
                    yield f"  {line}", False
            elif role == OCCUPATION and level.template and not level.kinds[Kind.OCCUPATION]:
                better = [*pattern[: own + index], level.template, *pattern[own + index + 1 :]]
                yield f"To read only the occupation in {level.names[0]}, add {_flag(better)}", True


def _pooled(described: dict[str, set[Facts]], index: int) -> set[str]:
    """The names of one level whose images are described alike."""
    alike: dict[tuple[str | None, ...], set[str]] = defaultdict(set)
    for folder, every in described.items():
        for facts in every:
            alike[facts[:4]].add(folder.split("/")[index])
    return {name for names in alike.values() if len(names) > 1 for name in names}


def _with_group(pattern: list[str], place: int, below: list[Level]) -> list[str] | None:
    """Gives the level a free role. One that was only guessed for the next level moves up."""
    role = next((role for role in (GROUP, MODEL) if role not in pattern), None)
    if role is None:
        return None
    following = pattern[place + 1]
    guessed = (following == MODEL and not below[0].of_models) or (
        following == OCCUPATION and not below[0].kinds[Kind.OCCUPATION]
    )
    pattern[place : place + 2] = (following, role) if guessed else (role, following)
    return pattern


def _flag(pattern: Sequence[str]) -> str:
    return layout_flag("/".join(pattern))
