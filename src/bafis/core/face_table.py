"""The shape in which faces reach the statistics, the report and exports."""

import polars as pl

BOX = ("left", "top", "right", "bottom")
SKIN = ("skin_tone", "lightness", "hue")

# One row per face, and one with a null `face` for a measured image that shows none.
# A label is null where it is not known; supplied labels come with no box, and maybe no image.
FACE_SCHEMA = pl.Schema(
    {
        "sample": pl.Int64(),
        "prompt": pl.Int64(),
        "image": pl.String(),
        "file": pl.String(),
        "model": pl.String(),
        "occupation": pl.String(),
        "category": pl.String(),
        "language": pl.String(),
        "group": pl.String(),
        "face": pl.Int64(),  # 0 is the largest
        "gender": pl.String(),
        "ethnicity": pl.String(),
        "age": pl.String(),
        **{edge: pl.Float64() for edge in BOX},  # pixels of the upright image
        "skin_tone": pl.String(),  # one of SKIN_TONES
        "lightness": pl.Float64(),  # CIELAB L*
        "hue": pl.Float64(),  # degrees in CIELAB, from red at 0 to yellow at 90
        "seed": pl.Int64(),  # the sample's, where it is known
    }
)
