"""What an address asks for, and the address of a selection."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlencode

from bafis.core.errors import InputError
from bafis.core.results import SPLIT_KEYS
from bafis.core.tables.names import quoted
from bafis_metrics.explorer.counted import ROW_KEYS
from bafis_metrics.explorer.explored import Explored
from bafis_metrics.splitting.factors import Factor, Filter

RESERVED = (*ROW_KEYS, "counted", "view", "labels", "page", "audit")
FACTOR_PREFIX = "f."


def query_key(factor: str) -> str:
    taken = factor in RESERVED or factor.startswith(FACTOR_PREFIX)
    return FACTOR_PREFIX * taken + factor


@dataclass(frozen=True)
class Selection:
    filters: Sequence[Filter] = field(default_factory=tuple)
    attribute: Factor | None = None  # as the address names it
    counted: bool = False
    figure: Mapping[str, str] = field(default_factory=dict)  # if `counted`: its row's keys
    view: str = ""
    labels: bool = False  # whether boxes and labels are drawn in the grid
    page: int = 1
    audit: str = ""

    def values(self, factor: Factor) -> Sequence[str]:
        return next((one.values for one in self.filters if one.factor.name == factor.name), ())

    def with_values(self, factor: Factor, values: Sequence[str]) -> "Selection":
        others = [one for one in self.filters if one.factor.name != factor.name]
        counted = self.counted and factor.name not in SPLIT_KEYS  # Else it is another figure.
        filters = others + [Filter(factor, values)] * bool(values)
        return replace(self, filters=filters, counted=counted)

    def without(self, factor: Factor, value: str) -> "Selection":
        return self.with_values(factor, [one for one in self.values(factor) if one != value])

    def pairs(self) -> list[tuple[str, str]]:
        state = {
            "attribute": self.attribute.name if self.attribute else "",
            "counted": "1" * self.counted,
            "view": self.view,
            "labels": "1" * self.labels,
            "page": str(self.page) * (self.page > 1),
            "audit": self.audit,
        }
        chosen = [(query_key(one.factor.name), v) for one in self.filters for v in one.values]
        if self.counted:
            chosen = [*self.figure.items(), *(pair for pair in chosen if pair[0] not in SPLIT_KEYS)]
            del state["attribute"]
        return chosen + [(key, value) for key, value in state.items() if value]

    def address(self, path: str = "/", **changes: Any) -> str:
        """Of its first page, unless `page` is among the changes."""
        query = urlencode(replace(self, **{"page": 1, **changes}).pairs())
        return f"{path}?{query}" if query else path


def read_selection(explored: Explored, query: Iterable[tuple[str, str]]) -> Selection:
    pairs = [(key, value) for key, value in query if value]
    state = {key: value for key, value in pairs if key in RESERVED}
    where = [(key.removeprefix(FACTOR_PREFIX), v) for key, v in pairs if key not in RESERVED]
    filters = [
        # A name for several groups may hold some that the study lacks.
        Filter(one.factor, [v for v in dict.fromkeys(one.values) if v in one.factor.values])
        for one in explored.labels.filters(where)
    ]
    if empty := next((one.factor for one in filters if not one.values), None):
        raise InputError(f"The study has no such {empty.name}.", f"It has {empty.choices('')}.")
    page = state.get("page", "1")
    if not (page.isdecimal() and len(page) < 10 and int(page) > 0):
        raise InputError(f"{quoted(page)} is not a page.", "Pages are numbered from 1.")
    counted = _switch("counted", state.get("counted", "0"))
    figure = [pair for pair in pairs if counted and pair[0] in (*ROW_KEYS, *SPLIT_KEYS)]
    if len(dict(figure)) < len(figure):
        raise InputError("A figure has one value of each key.", "Leave out counted=1.")
    attribute = explored.attributes.get(state.get("attribute", ""))
    if "attribute" in state and not counted:  # A figure's need not be a factor.
        attribute = explored.labels.attribute(state["attribute"])
    return Selection(
        filters,
        attribute,
        counted,
        dict(figure),
        state.get("view", ""),
        _switch("labels", state.get("labels", "0")),
        int(page),
        state.get("audit", ""),
    )


def shown_attribute(explored: Explored, selection: Selection) -> Factor | None:
    """The one that the address names, or else the audit's first."""
    return selection.attribute or next(iter(explored.attributes.values()), None)


def _switch(key: str, text: str) -> bool:
    if text not in ("0", "1"):
        raise InputError(f"{key} can't be {quoted(text)}.", f"Write {key}=1, or leave it out.")
    return text == "1"
