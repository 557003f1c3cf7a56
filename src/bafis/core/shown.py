"""Results that are plain dicts to a program, and a few lines or a table to a reader."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

MOST_ROWS = 40
NO_MATH = "tex2jax_ignore mathjax_ignore"  # keeps MathJax from typesetting users' dollar signs


class ShownDict(dict[str, Any]):
    """A subclass gives `_headline`, and may give `_caveats`, `_tables` and `_notes`."""

    def _headline(self) -> str:
        raise NotImplementedError

    def _caveats(self) -> Sequence[str]:
        """What must be read before any figure, such as that it is simulated."""
        return ()

    def _tables(self) -> Iterable[str]:
        """Each from `html_table`."""
        return ()

    def _notes(self) -> Sequence[str]:
        return ()

    def __repr__(self) -> str:
        said = " ".join([self._headline(), *self._caveats()])
        return f"<{type(self).__name__}: {said} Keys: {', '.join(self)}>"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return html_block(self._headline(), self._caveats(), self._tables(), self._notes())


def html_block(
    headline: str, caveats: Iterable[str], tables: Iterable[str], notes: Iterable[str]
) -> str:
    parts = [
        f"<p><strong>{escape(headline)}</strong></p>",
        *(
            f'<p style="border-left:4px solid #e69f00;padding-left:.6em">{escape(caveat)}</p>'
            for caveat in caveats
        ),
        *tables,
        *(f'<p style="font-size:90%;opacity:.8;margin:.3em 0">{escape(n)}</p>' for n in notes),
    ]
    return f'<div class="{NO_MATH}">{"".join(parts)}</div>'


def html_table(header: Sequence[str], rows: Sequence[Sequence[object]], title: str = "") -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        opened = f'<{tag} style="text-align:left">'
        return f"<tr>{''.join(f'{opened}{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in rows[:MOST_ROWS])
    more = f"<p>and {len(rows) - MOST_ROWS:,} more rows</p>" if len(rows) > MOST_ROWS else ""
    heading = f"<p>{escape(title)}</p>" if title else ""
    return f"{heading}<table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table>{more}"
