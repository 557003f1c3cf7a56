"""Checks what a back end has returned."""

from dataclasses import replace

from bafis.core.images import ImageError, ImageInfo, decode_image, inspect_image
from bafis_generator.backends.backend import Answer

BLANK_LEVELS = 2  # lossy compression leaves this much noise on a flat colour


def check_answer(answer: Answer) -> tuple[Answer, ImageInfo | None]:
    """The answer with its true outcome. Only a whole picture of something keeps its image."""
    bare = replace(answer, image=None)
    if answer.outcome != "image":
        return bare, None
    if not answer.image:
        return replace(bare, outcome="failed", reason="The reply held no image."), None
    try:
        info = inspect_image(answer.image)
        picture = decode_image(answer.image)
    except ImageError as error:
        return replace(bare, outcome="failed", reason=f"The image can't be read: {error}."), None
    counts = picture.histogram()
    bands = ([level for level in range(256) if counts[start + level]] for start in (0, 256, 512))
    if all(levels[-1] - levels[0] <= BLANK_LEVELS for levels in bands):
        return replace(bare, outcome="blank", reason="The image is all one colour."), None
    return answer, info


def storable(text: str | None) -> str | None:
    """A server's text, less what a database rejects: NUL and halves of surrogate pairs."""
    return text.replace("\0", "").encode(errors="replace").decode() if text else None
