"""Finds the faces that count in an image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from bafis_faces.detect.layouts import Candidates, read_centerface, read_yolo, suppress_overlaps
from bafis_faces.runtime.network import CardMismatchError, Network, explain_mismatch

LAYOUTS = {"yolov8-face": read_yolo, "centerface": read_centerface}
# A box's longer side must be at least these pixels, and this share of the image's shorter side.
MIN_FACE_PIXELS = 10
MIN_FACE_SHARE = 0.05
# Detectors miss a face that fills the frame or, worse, find it and misplace its landmarks.
CLOSE_UP_SHARE = 0.65  # of the image's longer side
RETRY_BORDER = 0.5  # share of the image that the second look adds on each side
GREY = (114, 114, 114)  # what YOLO is padded with in training
DECIMALS = 2

Points = Sequence[Sequence[float]]


@dataclass(frozen=True)
class Face:
    """In pixels of the upright image. The box ends at its edges; landmarks may lie beyond."""

    score: float
    left: float
    top: float
    right: float
    bottom: float
    landmarks: Points  # eyes, nose tip, mouth corners; image-left first

    @property
    def size(self) -> float:
        return max(self.right - self.left, self.bottom - self.top)

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)


@dataclass(frozen=True)
class Letterbox:
    """Where an image lies in the detector's square input."""

    side: int
    corner: tuple[int, int]
    size: tuple[int, int]

    @classmethod
    def around(cls, image: Image.Image, side: int, border: float) -> "Letterbox":
        scale = side / (1 + 2 * border) / max(image.size)
        width, height = (max(1, round(length * scale)) for length in image.size)
        return cls(side, ((side - width) // 2, (side - height) // 2), (width, height))

    def draw(self, image: Image.Image) -> Image.Image:
        # Averaging takes half the time of the bilinear filter, but it can't enlarge smoothly.
        shrinks = max(self.size) < max(image.size)
        method = Image.Resampling.BOX if shrinks else Image.Resampling.BILINEAR
        picture = image.resize(self.size, method, reducing_gap=2.0)
        if self.size == (self.side, self.side):
            return picture
        canvas = Image.new("RGB", (self.side, self.side), GREY)
        canvas.paste(picture, self.corner)
        return canvas


def detect_faces(network: Network, images: Sequence[Image.Image]) -> list[list[Face]]:
    """Each image's faces, the largest first."""
    with explain_mismatch(network.card):
        found = _search(network, images, border=0)
        uncertain = [n for n, image in enumerate(images) if _needs_retry(found[n], image)]
        retried = _search(network, [images[n] for n in uncertain], RETRY_BORDER)
    for n, faces in zip(uncertain, retried, strict=True):
        found[n] = faces or found[n]
    return found


def _needs_retry(faces: Sequence[Face], image: Image.Image) -> bool:
    return not faces or max(face.size for face in faces) > CLOSE_UP_SHARE * max(image.size)


def _search(network: Network, images: Sequence[Image.Image], border: float) -> list[list[Face]]:
    card = network.card
    frames = [(Letterbox.around(image, card.input.size, border), image) for image in images]
    results = network.run(frame.draw(image) for frame, image in frames)
    found = []
    for (frame, image), outputs in zip(frames, results, strict=True):
        # Broken weights must not pass for an image with no face.
        if any(np.isnan(output).any() for output in outputs):
            raise CardMismatchError("the graph gives values that are not numbers")
        candidates = LAYOUTS[card.layout](outputs, card.input.size, card.min_score)
        kept = suppress_overlaps(candidates, card.nms_iou)
        faces = [_place(candidates, index, frame, image) for index in kept]
        found.append(sorted((f for f in faces if _counts(f, image)), key=lambda f: -f.area))
    return found


def _place(candidates: Candidates, index: int, frame: Letterbox, image: Image.Image) -> Face:
    points = np.vstack([candidates.boxes[index].reshape(2, 2), candidates.landmarks[index]])
    points = ((points - frame.corner) * image.size / frame.size).round(DECIMALS)
    left, top, right, bottom = points[:2].clip(0, image.size).ravel().tolist()
    return Face(float(candidates.scores[index]), left, top, right, bottom, points[2:].tolist())


def _counts(face: Face, image: Image.Image) -> bool:
    least = max(MIN_FACE_PIXELS, MIN_FACE_SHARE * min(image.size))
    # Landmarks that coincide or are infinite give no alignment.
    can_align = np.isfinite(face.landmarks).all() and np.ptp(face.landmarks, axis=0).max() >= 1
    return face.area > 0 and face.size >= least and bool(can_align)
