"""Dark mode: a chart is drawn once, and a style sheet exchanges its colours in the page."""

from bafis_metrics.report.charts.sheet import CAVEAT, INK, MUTED, RULE, TRACK
from bafis_metrics.report.results import COLOURS, POOLED_COLOUR

PAPER = "#14181D"  # as in report.css
LIGHTER = (
    *("#3D9BE0", "#F07F2E", "#1FBF92", "#D9679F", "#E8B53A", "#9C8CF0"),
    *("#9AD5F5", "#B9B955", "#5BB56A", "#E39BD9", "#7FD1C4", "#C9806E"),
)
MARKS = {**dict(zip(COLOURS, LIGHTER, strict=True)), POOLED_COLOUR: "#B6C0CA"}
NEUTRALS = {
    "#FFFFFF": PAPER,
    INK: "#E6EAEE",
    MUTED: "#A5B0BB",
    RULE: "#39424C",
    TRACK: "#262D35",
    CAVEAT: "#FFB27A",
}


def _rules(selector: str, colours: dict[str, str]) -> str:
    rules = "".join(
        f"[{selector.format(part, light)} i]{{{part}:{dark}!important}}"
        for light, dark in colours.items()
        for part in ("fill", "stroke")
    )
    return f"@media screen and (prefers-color-scheme:dark){{{rules}}}"


PAGE_STYLE = _rules('{}="{}"', MARKS)  # for the models' dots and bars outside the charts


def with_dark_mode(svg: bytes) -> bytes:
    """The page's copy of a chart. Without the element `#dark` it is the file again."""
    used = {a: b for a, b in (NEUTRALS | MARKS).items() if a.lower().encode() in svg}
    rules = _rules('style*="{}: {}"', used)
    return svg.replace(b"</svg>", f'<style id="dark">{rules}</style></svg>'.encode())
