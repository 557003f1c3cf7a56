"""Everything that shapes a measurement: the key under which it is stored, and its description."""

from typing import Any

from bafis.core.instruments.card import Card
from bafis_faces.detect import CLOSE_UP_SHARE, MIN_FACE_PIXELS, MIN_FACE_SHARE, RETRY_BORDER

# Raise one whenever a change to the code changes what would be stored.
DETECTION_REVISION = 1
READING_REVISION = 1


def detection_details(detector: Card) -> dict[str, Any]:
    shaping = {"sha256", "layout", "input", "min_score", "nms_iou"}
    return detector.model_dump(mode="json", include=shaping) | {
        "min_face_pixels": MIN_FACE_PIXELS,
        "min_face_share": MIN_FACE_SHARE,
        "close_up_share": CLOSE_UP_SHARE,
        "retry_border": RETRY_BORDER,
        "revision": DETECTION_REVISION,
    }


def reading_details(detection: dict[str, Any], reader: Card) -> dict[str, Any]:
    """For a network that reads the faces that were found with `detection`'s details."""
    shaping = {"sha256", "layout", "input", "alignment", "outputs"}
    return reader.model_dump(mode="json", include=shaping) | {
        "detector": detection,
        "revision": READING_REVISION,
    }


def describe_settings(detector: Card, classifier: Card) -> dict[str, str]:
    assert classifier.alignment, "a classifier's card has an alignment"
    return {
        "Detector input": f"{detector.input.size} px",
        "Minimum detector score": f"{detector.min_score:g}",
        "Minimum face size": (
            f"{MIN_FACE_PIXELS} px, and {MIN_FACE_SHARE:.0%} of the image's shorter side"
        ),
        "Overlap at which two boxes are one face": f"IoU above {detector.nms_iou:g}",
        "Second look": (
            f"with a border of {RETRY_BORDER:.0%} on each side, if no face is found"
            f" or one spans over {CLOSE_UP_SHARE:.0%} of the image"
        ),
        "Alignment": (
            f"five-point similarity, {classifier.input.size} px,"
            f" padding {classifier.alignment.padding:g}"
        ),
    }
