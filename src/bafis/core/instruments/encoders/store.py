"""The vectors that a study holds for one encoder."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import select

from bafis.core.instruments.encoders.catalogue import Encoder
from bafis.core.study import Study
from bafis.core.study.database import insert_new, lookup_batches
from bafis.core.study.registry import method_id
from bafis.core.study.schema import embeddings, methods

ROLE = "encoder"
RECIPE = 1  # raise it when a change to decoding, resizing or tokenising changes the vectors
STORED_TYPE = "<f4"

Vector = NDArray[np.float32]


class VectorStore:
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
