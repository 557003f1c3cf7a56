"""Which faces and images a spot check asks about, and what is still open.

All that changes is in the study, so it resumes after a restart.
"""

import hmac
import random
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from bafis.core.attributes import Attributes
from bafis.core.draw import askable, image_order
from bafis.core.face_table import BOX
from bafis.core.study import Study
from bafis.core.study.schema import WHOLE_IMAGE, truth
from bafis.core.study.truth_answers import Face, current_answers, faces_of, place_answers, wording
from bafis_arena.cookie import study_secret

TOKEN_LENGTH = 32


@dataclass(frozen=True)
class DrawnFace:
    face: Face
    image: str
    occupation: str | None
    attributes: Sequence[str]  # those whose sample holds its image

    @property
    def is_whole_image(self) -> bool:
        return self.face.number == WHOLE_IMAGE


def draw_faces(
    subjects: pl.DataFrame, images: int, seed: int, attributes: Attributes
) -> list[DrawnFace]:
    """For each attribute, up to `images` images a model, with the models mixed at random.

    An image is shown whole only after its faces, which are to be judged without their scene.
    """
    at_hand = subjects.drop_nulls("image")
    orders = image_order(at_hand, seed)
    asked = defaultdict(list)
    for name, attribute in attributes.items():
        able = set(askable(at_hand, attribute)["sample"])
        for order in orders.values():
            for sample in [sample for sample in order if sample in able][:images]:
                asked[sample].append(name)
    turns = [model for model, order in orders.items() for sample in order if sample in asked]
    random.Random(seed).shuffle(turns)
    waiting = {model: filter(asked.__contains__, order) for model, order in orders.items()}
    samples = [next(waiting[model]) for model in turns]

    found = defaultdict(list)
    for face in faces_of(at_hand, samples):
        found[face.sample].append(face)
    details = {row[0]: row[1:] for row in at_hand.select("sample", "image", "occupation").rows()}
    drawn = []
    for sample in samples:
        image, occupation = details[sample]
        for of, shown in (("face", found[sample]), ("image", [Face(sample, WHOLE_IMAGE, None)])):
            if names := [name for name in asked[sample] if attributes[name].of == of]:
                drawn += [DrawnFace(face, image, occupation, names) for face in shown]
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
        attributes: Attributes,
        seed: int,
    ) -> None:
        """`neighbours` are all faces of the drawn images, counted or not."""
        self.study = study
        self.secret = study_secret(study)
        self.faces = {self._token(one): one for one in drawn}
        self._neighbours = neighbours
        self.attributes = attributes
        self._seed = seed
        self._writing = threading.Lock()

    def remaining(self) -> OpenQuestions:
        answers = current_answers(self.study, self.attributes)
        placed = place_answers([one for one in answers if one.seed is not None], self._neighbours)
        wanted, ids = {}, []
        for token, one in self.faces.items():
            given = placed.get(one.face, [])
            ids += [answer.id for answer in given]
            missing = [name for name in one.attributes if all(name not in a.labels for a in given)]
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
            "wordings": {name: wording(self.attributes[name]) for name in labels},
        }
        with self._writing:
            wanted = self.remaining().open.get(token)
            if wanted and labels.keys() <= set(wanted):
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
