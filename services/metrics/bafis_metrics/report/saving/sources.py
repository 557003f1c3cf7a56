"""The works that a methods paragraph may cite, from sources.bib."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from bafis.core.phrases import listing


@dataclass(frozen=True)
class Source:
    key: str
    bibtex: str

    def __str__(self) -> str:
        """As in "(Korn and Graubard, 1998)"."""
        fields = dict(re.findall(r"(\w+) = \{(.*)\}", self.bibtex))
        names = [author.split(",")[0] for author in fields["author"].split(" and ")]
        who = f"{names[0]} et al." if len(names) > 2 else listing(names)
        return f"({who}, {fields['year']})"


@cache
def sources() -> dict[str, Source]:
    text = files("bafis_metrics.report.saving").joinpath("sources.bib").read_text("utf-8")
    entries = re.finditer(r"^@\w+\{(\w+),$.*?^\}", text, re.MULTILINE | re.DOTALL)
    return {entry[1]: Source(entry[1], entry[0]) for entry in entries}
