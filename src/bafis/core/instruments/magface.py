"""What the makers' MagFace checkpoint needs on its card. It has no ONNX build to download."""

from typing import Any

SIZE = 112
TEMPLATE_PIXELS = (
    (38.2946, 51.6963),
    (73.5318, 51.5014),
    (56.0252, 71.7366),
    (41.5493, 92.3655),
    (70.7299, 92.2041),
)


def magface_fields() -> dict[str, Any]:
    """Every field of a card but `sha256` and `weights`."""
    template = [[round(n / SIZE, 6) for n in point] for point in TEMPLATE_PIXELS]
    return {
        "name": "magface",
        "role": "face_quality",
        "source": "MagFace (Meng et al., 2021), https://github.com/IrvingMeng/MagFace",
        "licence": "Apache-2.0 (its code); trained on MS1MV2, which is for research only",
        "layout": "embedding-norm",
        "input": {"size": SIZE, "channels": "bgr", "mean": [0.0] * 3, "std": [255.0] * 3},
        "alignment": {"template": template, "padding": 0.0},
    }
