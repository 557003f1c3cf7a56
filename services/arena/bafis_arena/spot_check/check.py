"""Which faces a spot check asks about, and what is still open.

All that changes is in the study, so it resumes after a restart.
"""

import hmac
import random
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from bafis.core.attributes import ATTRIBUTES
from bafis.core.counting import draw_order
from bafis.core.face_table import BOX
from bafis.core.prompt import CROWD_GROUP, GROUPS
from bafis.core.study import Study
from bafis.core.study.schema import WHOLE_IMAGE, truth
from bafis.core.study.truth import Face, faces_of, place_answers, stored_answers
from bafis_arena.cookie import study_secret

TOKEN_LENGTH = 32


@dataclass(frozen=True)
class DrawnFace:
    face: Face
    image: str

    @property
    def is_whole_image(self) -> bool:
        return self.face.number == WHOLE_IMAGE


def draw_faces(
    faces: pl.DataFrame, images: int, seed: int, attributes: Sequence[str], *, passers_by: bool
) -> list[DrawnFace]:
    """The counted faces of up to `images` images a model, with the models mixed at random.

    An image is shown whole only after its faces, which are to be judged without their scene.
    """
    subjects = {ATTRIBUTES[name].of for name in attributes}
    at_hand = faces.drop_nulls(["image", "face"])
    orders = {model: iter(order) for model, order in draw_order(at_hand, seed).items()}
    sizes = at_hand.group_by("model").agg(pl.col("sample").n_unique()).sort("model")
    turns = [model for model, size in sizes.iter_rows() for _ in range(min(size, images))]
    random.Random(seed).shuffle(turns)
    samples = [next(orders[model]) for model in turns]

    found = defaultdict(list)
    for face in faces_of(at_hand, samples):
        found[face.sample].append(face)
    details = {row[0]: row[1:] for row in at_hand.select("sample", "image", "group").iter_rows()}
    drawn = []
    for sample in samples:
        image, group = details[sample]
        one_person = group in GROUPS and group != CROWD_GROUP
        counted = found[sample][:1] if one_person and not passers_by else found[sample]
        if "face" in subjects:
            drawn += [DrawnFace(face, image) for face in counted]
        if "image" in subjects:
            drawn.append(DrawnFace(Face(sample, WHOLE_IMAGE, None), image))
    return drawn


@dataclass(frozen=True)
class OpenQuestions:
    open: dict[str, list[str]]  # by token, in the order of asking: the attributes still wanted
    last_answer: int | None  # the one that undo takes back


class SpotCheck:
    """Blocking and thread-safe. The page knows a face only by a token that says nothing."""

    def __init__(
        self,
        study: Study,
        drawn: Sequence[DrawnFace],
        neighbours: Sequence[Face],
        attributes: Sequence[str],
        seed: int,
    ) -> None:
        """`neighbours` are all faces of the drawn images, counted or not."""
        self.study = study
        self.secret = study_secret(study)
        self.faces = {self._token(one): one for one in drawn}
        self._neighbours = neighbours
        self._attributes = {
            of: [name for name in attributes if ATTRIBUTES[name].of == of]
            for of in ("face", "image")
        }
        self._seed = seed
        self._writing = threading.Lock()

    def remaining(self) -> OpenQuestions:
        on_page = [answer for answer in stored_answers(self.study) if answer.seed is not None]
        of_faces = [answer for answer in on_page if answer.number != WHOLE_IMAGE]
        placed = place_answers(of_faces, self._neighbours)
        for answer in on_page:
            if answer.number == WHOLE_IMAGE:
                placed.setdefault(Face(answer.sample, WHOLE_IMAGE, None), []).append(answer)
        wanted, ids = {}, []
        for token, one in self.faces.items():
            given = placed.get(one.face, [])
            ids += [answer.id for answer in given]
            asked = self._attributes["image" if one.is_whole_image else "face"]
            missing = [name for name in asked if all(name not in a.labels for a in given)]
            if missing and not (given and given[-1].not_a_face):
                wanted[token] = missing
        return OpenQuestions(wanted, max(ids, default=None))

    def answer(self, token: str, labels: Mapping[str, str | None], *, not_a_face: bool) -> None:
        """A face that has its answers keeps them, so a form may be sent twice."""
        face = self.faces[token].face
        row = {
            "seed": self._seed,
            "sample_id": face.sample,
            "image_hash": self.faces[token].image,
            "face": face.number,
            **dict(zip(BOX, face.box or (), strict=False)),
            "answers": {} if not_a_face else dict(labels),
            "not_a_face": not_a_face,
            "drawn": True,
        }
        with self._writing:
            if token in self.remaining().open:
                with self.study.engine.begin() as connection:
                    connection.execute(truth.insert(), row)

    def undo(self, answer: int) -> None:
        """Only the latest can be taken back, so that the answered images stay a prefix."""
        with self._writing:
            if answer == self.remaining().last_answer:
                with self.study.engine.begin() as connection:
                    connection.execute(truth.delete().where(truth.c.id == answer))

    def _token(self, one: DrawnFace) -> str:
        named = f"spot check {one.image} {one.face.sample} {one.face.number} {one.face.box}"
        return hmac.new(self.secret, named.encode(), "sha256").hexdigest()[:TOKEN_LENGTH]
