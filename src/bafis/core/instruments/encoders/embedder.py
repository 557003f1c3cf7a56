"""Gives the vectors of images and texts, running the network only for those the study lacks."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import dropwhile, islice
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sqlalchemy import select

from bafis.core.errors import InputError, UnavailableError
from bafis.core.extras import require_extra
from bafis.core.images import ImageError, decode_image
from bafis.core.instruments.encoders.catalogue import Encoder
from bafis.core.instruments.encoders.resident import network_for, networks_are_resident
from bafis.core.progress import Progress
from bafis.core.study import Study
from bafis.core.study.database import insert_new, lookup_batches
from bafis.core.study.registry import digest_of, method_id
from bafis.core.study.schema import embeddings, methods

if TYPE_CHECKING:
    import torch

    from bafis.core.instruments.encoders.network import Network

ROLE = "encoder"
RECIPE = 1  # raise it when a change to decoding, resizing or tokenising changes the vectors
STORED_TYPE = "<f4"
MAX_DECODERS = 16
BATCHES_AHEAD = 2
TEXT_BATCH = 32
EXAMPLE_LENGTH = 40

Vector = NDArray[np.float32]
Read = Callable[[str], bytes]
Result = TypeVar("Result")


class Embedder:
    def __init__(self, study: Study, encoder: Encoder, progress: Progress) -> None:
        self._study = study
        self._encoder = encoder
        self._progress = progress
        self._store = VectorStore(study, encoder)
        self._network: Network | None = None
        self._cut: dict[str, int] = {}  # each text that was cut, and at how many tokens
        # A study stays with the hub revision that it began with.
        encoder.weights = encoder.local_digest() or self._store.latest_weights()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._network and not networks_are_resident():
            from bafis.core.instruments.encoders.network import release_memory

            self._network = None
            release_memory()

    @property
    def warnings(self) -> list[str]:
        name, found = self._encoder.name, []
        if self._cut:
            text, limit = min(self._cut.items())
            texts = "1 text was" if len(self._cut) == 1 else f"{len(self._cut):,} texts were"
            example = " ".join(text.split())[:EXAMPLE_LENGTH]
            found.append(f'{name} reads {limit} tokens, so {texts} cut, such as "{example}...".')
        if len(self._store.precisions) > 1:
            found.append(f"{name} ran partly in half precision on a GPU, and partly in full.")
        return found

    def images(
        self, hashes: Sequence[str], read: Read | None = None, unit: str = "images"
    ) -> dict[str, Vector]:
        """Images that are lost or can't be decoded are absent from the answer."""
        source = read or self._study.images.read
        wanted = list(dict.fromkeys(hashes))
        found = self._store.read(wanted)
        if self._encoder.stored_only:
            return {image: found[image] for image in wanted if image in found}
        # An unreadable image is always lacking, and must not load the network on every run.
        lacking = (image for image in wanted if image not in found)
        if work := list(dropwhile(lambda image: _picture(source, image) is None, lacking)):
            if self._load_changes_weights():
                return self.images(hashes, read, unit)
            found |= self._embed_images(work, source, unit)
        return {image: found[image] for image in wanted if image in found}

    def texts(self, texts: Sequence[str]) -> dict[str, Vector]:
        if not self._encoder.reads_text:
            raise self._reads_no_text()
        subjects = {text: text_subject(text) for text in texts}
        found = self._store.read(subjects.values())
        if work := [text for text, subject in subjects.items() if subject not in found]:
            found |= self._embed_texts(work)
        marks = {_cut_mark(text): text for text in subjects}
        self._cut |= {marks[mark]: int(limit[0]) for mark, limit in self._store.read(marks).items()}
        return {text: found[subject] for text, subject in subjects.items()}

    def _loaded(self) -> "Network":
        if self._encoder.stored_only:
            raise UnavailableError(f"Some vectors of {self._encoder.name} are missing.")
        if self._network is None:
            require_extra("torch", self._encoder.name)
            self._network = network_for(self._encoder, self._progress)
            self._encoder.weights = self._network.weights
        return self._network

    def _load_changes_weights(self) -> bool:
        """A file downloaded anew may differ from the one that made the study's vectors."""
        expected = self._encoder.weights
        return self._loaded().weights != expected and bool(expected)

    def _embed_images(self, hashes: Sequence[str], read: Read, unit: str) -> dict[str, Vector]:
        network = self._loaded()

        def prepare(image: str) -> "torch.Tensor | None":
            picture = _picture(read, image)
            return None if picture is None else network.prepare(picture)

        found: dict[str, Vector] = {}
        title = f"Embedding {unit} with {self._encoder.name}"
        with (
            self._progress.step(title, len(hashes), unit) as advance,
            closing(_in_parallel(prepare, hashes, BATCHES_AHEAD * network.batch_size)) as prepared,
        ):
            while batch := list(islice(prepared, network.batch_size)):
                if ready := {image: pixels for image, pixels in batch if pixels is not None}:
                    rows = network.embed_images(list(ready.values()))
                    vectors = dict(zip(ready, rows, strict=True))
                    self._store.write(vectors, network.precision)
                    found |= vectors
                advance(len(batch))
        return found

    def _embed_texts(self, texts: Sequence[str]) -> dict[str, Vector]:
        network = self._loaded()
        if (tower := network.text) is None:
            raise self._reads_no_text()
        found: dict[str, Vector] = {}
        limit = np.array([tower.limit], np.float32)
        title = f"Embedding texts with {self._encoder.name}"
        with self._progress.step(title, len(texts), "texts") as advance:
            for start in range(0, len(texts), TEXT_BATCH):
                batch = texts[start : start + TEXT_BATCH]
                rows = network.run(tower.forward, tower.tokenise(batch))
                vectors = {text_subject(t): row for t, row in zip(batch, rows, strict=True)}
                marks = {_cut_mark(text): limit for text in batch if tower.is_cut(text)}
                self._store.write(vectors | marks, network.precision)
                found |= vectors
                advance(len(batch))
        return found

    def _reads_no_text(self) -> InputError:
        return InputError(f"{self._encoder.name} does not read text.", "Use clip or siglip2.")


def text_subject(text: str) -> str:
    return digest_of(["text", text])


def _cut_mark(text: str) -> str:
    """The subject under which a cut is stored, so that later runs warn without a tokeniser."""
    return digest_of(["cut", text])


def _picture(read: Read, image: str) -> Image.Image | None:
    try:
        return decode_image(read(image))
    except (ImageError, OSError):
        return None


def _in_parallel(
    work: Callable[[str], Result], keys: Sequence[str], ahead: int
) -> Generator[tuple[str, Result], None, None]:
    """In order, with at most `ahead` results waiting."""
    waiting: deque[tuple[str, Future[Result]]] = deque()
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_DECODERS))
    submitted = ((key, pool.submit(work, key)) for key in keys)
    try:
        waiting.extend(islice(submitted, ahead))
        while waiting:
            key, future = waiting.popleft()
            waiting.extend(islice(submitted, 1))
            yield key, future.result()
    finally:
        pool.shutdown(cancel_futures=True)


class VectorStore:
    """The vectors that a study holds for one encoder."""

    def __init__(self, study: Study, encoder: Encoder) -> None:
        self._engine = study.engine
        self._encoder = encoder
        self._recipe = {"library": encoder.library, "source": encoder.source, "recipe": RECIPE}
        self.precisions: set[str] = set()  # of all the vectors read or written so far

    def latest_weights(self) -> str:
        known = self._methods()
        return known[max(known)]["weights"] if known else ""

    def read(self, subjects: Iterable[str]) -> dict[str, Vector]:
        """Either precision serves, the higher first: a change of machine costs no new pass."""
        precisions = {
            method: details["precision"]
            for method, details in self._methods().items()
            if details["weights"] == self._encoder.weights
        }
        wanted = list(subjects)
        found: dict[str, Vector] = {}
        with self._engine.connect() as connection:
            for method in sorted(precisions, key=precisions.__getitem__, reverse=True):
                for batch in lookup_batches(wanted):
                    query = select(embeddings.c.subject, embeddings.c.vector).where(
                        embeddings.c.method_id == method,
                        embeddings.c.subject.in_(batch),
                    )
                    for subject, data in connection.execute(query):
                        found[subject] = np.frombuffer(data, STORED_TYPE).astype(np.float32)
                        self.precisions.add(precisions[method])
                wanted = [subject for subject in wanted if subject not in found]
        return found

    def write(self, vectors: Mapping[str, Vector], precision: str) -> None:
        details = {**self._recipe, "weights": self._encoder.weights, "precision": precision}
        with self._engine.begin() as connection:
            method = method_id(connection, ROLE, self._encoder.name, details)
            rows = [
                {"method_id": method, "subject": key, "vector": row.astype(STORED_TYPE).tobytes()}
                for key, row in vectors.items()
            ]
            insert_new(connection, embeddings, rows)
        self.precisions.add(precision)

    def _methods(self) -> dict[int, dict[str, str]]:
        query = select(methods.c.id, methods.c.details).where(methods.c.role == ROLE)
        with self._engine.connect() as connection:
            return {
                method: details
                for method, details in connection.execute(query)
                if self._recipe.items() <= details.items()
            }
