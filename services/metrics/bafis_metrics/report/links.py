"""Where a figure leads in the explorer: the query that names the images behind a result row."""

from collections.abc import Mapping
from urllib.parse import urlencode

from bafis.core.results import SPLIT_KEYS
from bafis_metrics.measures import bias, second, skin

SHARE = "share"
# The other measures rest on votes, pairs or subsamples, or their images' scores are not kept.
LINKED = frozenset(
    {
        *(one.name for one in (*bias.MEASURES, *skin.MEASURES)),
        *(second.PREFIX + name for name in second.REPEATED),
        *(second.KAPPA, "unanswered", "outcome", "face_quality", "alignment"),
        *("share_corrected", "accuracy", "confusion", "cant_tell", "not_a_face"),
    }
)
BY_VALUE = ("compliance", "female_share", "confusion")  # elsewhere all values count the same images
BY_INSTRUMENT = ("face_quality", "alignment")


def query_of(row: Mapping[str, str | None]) -> str:
    """Empty for a figure that leads nowhere. It holds only the keys that decide what counts."""
    measure, attribute = row.get("measure"), row.get("attribute")
    if measure not in LINKED:
        return ""
    if measure == "joint_share" and attribute:
        attribute = attribute.removeprefix("gender_")
    keys = {
        "counted": "1",
        "measure": None if measure == SHARE else measure,
        "attribute": attribute,
        "value": row.get("value") if measure in BY_VALUE else None,
        "instrument": row.get("instrument") if measure in BY_INSTRUMENT else None,
        "reference": row.get("reference"),
        **{key: row.get(key) for key in SPLIT_KEYS},
    }
    return urlencode({key: text for key, text in keys.items() if text is not None})
