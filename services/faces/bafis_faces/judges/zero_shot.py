"""`siglip2`: the class whose captions are nearest to the picture. It never reads the question."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bafis.core.attributes import Attribute
from bafis.core.errors import InputError
from bafis.core.extras import require_extra
from bafis.core.instruments.encoders import Embedder, find_encoder
from bafis.core.instruments.encoders.embedder import RECIPE, Vector
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.answers import Answer
from bafis.core.study.registry import digest_of
from bafis.core.summary import InstrumentUsed
from bafis_faces.judges.judge import ROLE, Answered, Picture
from bafis_faces.readers.captions import CLASSES, class_chances
from bafis_faces.readers.zero_shot import ENCODER, ON_CROPS

# Without the question, these say nothing that a picture could show.
EMPTY_WORDS = {"yes", "no", "true", "false", "ja", "nein", "none", "other", "unclear", "unknown"}


class ZeroShotJudge:
    paid = False
    uses_captions = True

    def __init__(self, study: Study, progress: Progress) -> None:
        self._progress = progress
        self._encoder = find_encoder(ENCODER)
        self._embedder = Embedder(study, self._encoder, progress)

    def describe(self) -> InstrumentUsed:
        used = {"name": ON_CROPS, "role": ROLE, "digest": self._weights()}
        return self._encoder.describe().model_copy(update=used)

    def details(self) -> Mapping[str, Any]:
        return {"source": self._encoder.source, "weights": self._weights(), "recipe": RECIPE}

    def answer(self, pictures: Sequence[Picture]) -> Iterator[Answered]:
        by_key = {_vector_key(picture): picture for picture in pictures}
        captions = (said for p in pictures for q in p.questions for said in q.captions.values())
        texts = self._embedder.texts(sorted({text for said in captions for text in said}))
        vectors = self._embedder.images(list(by_key), lambda key: self._read(by_key[key]))
        for warning in self._embedder.warnings:
            self._progress.note(warning)
        for key, vector in vectors.items():
            questions = by_key[key].questions
            yield by_key[key], [(one, _nearest(vector, one.captions, texts)) for one in questions]

    def _weights(self) -> str:
        if not self._encoder.weights:
            require_extra("torch", self._encoder.name)
            from bafis.core.instruments.encoders.hub import hub_file, revision_of

            config = hub_file(self._encoder.source, ["config.json"], None, self._progress)
            self._encoder.weights = revision_of(config)
        return self._encoder.weights

    def _read(self, picture: Picture) -> bytes:
        if (image := picture.load()) is None:
            raise OSError("The image can't be read.")
        image.save(file := io.BytesIO(), "PNG", compress_level=0)
        return file.getvalue()


def with_captions(attribute: Attribute) -> Attribute:
    """Its own, or else those of the face classes, or else one made of each class's words."""
    if attribute.captions:
        return attribute
    name, usual = attribute.name, CLASSES.get(attribute.name, {})
    if set(attribute.classes) <= set(usual):
        return replace(attribute, captions={c: tuple(usual[c]) for c in attribute.classes})
    words = {c: attribute.words.get(c, c.replace("_", " ")) for c in attribute.classes}
    if empty := [word for word in words.values() if word.lower() in EMPTY_WORDS]:
        example = ", ".join(f'{c} = "a photo of ..."' for c in attribute.classes[:2])
        raise InputError(
            f"siglip2 reads no question, so {empty[0]!r} tells it nothing about {name}.",
            f"Describe every class, as in captions = {{ {example} }}, or use another --judge.",
        )
    topic = attribute.title.lower()
    return replace(attribute, captions={c: (f"a photo. {topic}: {w}.",) for c, w in words.items()})


def _vector_key(picture: Picture) -> str:
    """A whole image's vector is the one that the other measures store."""
    return digest_of(["region", picture.image, picture.region]) if picture.region else picture.image


def _nearest(
    vector: Vector, captions: Mapping[str, Sequence[str]], texts: Mapping[str, Vector]
) -> Answer:
    [chances] = class_chances([vector], captions, texts)
    return Answer(max(chances, key=chances.__getitem__), chances)
