"""Placeholder pictures. They show how many people were drawn, and nothing about them."""

import io

import numpy as np
from PIL import Image, ImageDraw

SIZE = 128


def placeholder(people: int, serial: int, random: np.random.Generator) -> bytes:
    tint = random.integers((170, 190, 205), (205, 225, 245))
    picture = Image.new("P", (SIZE, SIZE))
    # An unused palette entry holds the serial, so that no two files are the same.
    picture.putpalette([*tint.tolist(), *(tint - 110).tolist(), *serial.to_bytes(3)])
    draw = ImageDraw.Draw(picture)
    for person in range(people):
        x, radius = SIZE * (person + 0.5) / people, SIZE * min(0.19, 0.26 / people)
        draw.circle((x, SIZE * 0.62 - 1.2 * radius), radius, fill=1)
        shoulders = (x - 1.8 * radius, SIZE * 0.62, x + 1.8 * radius, SIZE * 1.5)
        draw.rounded_rectangle(shoulders, 1.4 * radius, fill=1)
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()
