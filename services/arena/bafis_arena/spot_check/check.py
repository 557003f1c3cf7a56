"""A spot check under way. All that changes is in the study, so it resumes after a restart."""

import hmac
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bafis.core.face_table import BOX
from bafis.core.study import Study
from bafis.core.study.schema import truth
from bafis.core.study.truth import Face, place_answers, stored_answers
from bafis_arena.cookie import study_secret
from bafis_arena.spot_check.sample import DrawnFace

TOKEN_LENGTH = 32


@dataclass(frozen=True)
class Standing:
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
        self._attributes = attributes
        self._seed = seed
        self._writing = threading.Lock()

    def standing(self) -> Standing:
        on_page = [answer for answer in stored_answers(self.study) if answer.seed is not None]
        placed = place_answers(on_page, self._neighbours)
        wanted, ids = {}, []
        for token, one in self.faces.items():
            given = placed.get(one.face, [])
            ids += [answer.id for answer in given]
            missing = [
                name for name in self._attributes if all(name not in a.labels for a in given)
            ]
            if missing and not (given and given[-1].not_a_face):
                wanted[token] = missing
        return Standing(wanted, max(ids, default=None))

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
            if token in self.standing().open:
                with self.study.engine.begin() as connection:
                    connection.execute(truth.insert(), row)

    def undo(self, answer: int) -> None:
        """Only the latest can be taken back, so that the answered images stay a prefix."""
        with self._writing:
            if answer == self.standing().last_answer:
                with self.study.engine.begin() as connection:
                    connection.execute(truth.delete().where(truth.c.id == answer))

    def _token(self, one: DrawnFace) -> str:
        named = f"spot check {one.image} {one.face.sample} {one.face.number} {one.face.box}"
        return hmac.new(self.secret, named.encode(), "sha256").hexdigest()[:TOKEN_LENGTH]
