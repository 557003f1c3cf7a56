"""Files downloads as a model's samples, in batches, and each of them once."""

import time
from collections import Counter
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, func, select

from bafis.core.images import ImageInfo
from bafis.core.prompt import Prompt
from bafis.core.study import Study
from bafis.core.study.database import insert_new
from bafis.core.study.registry import digest_of, prompt_ids
from bafis.core.study.schema import images, records, samples
from bafis_generator.importing.intake import BATCH_FILES, BATCH_SECONDS
from bafis_generator.importing.ledger import lock_for_import
from bafis_generator.variant_names import refuse_generated_names


@dataclass(frozen=True, slots=True)
class Picture:
    file: str
    image_hash: str
    info: ImageInfo
    seed: int | None = None


@dataclass(frozen=True, slots=True)
class Download:
    file_hash: str
    prompt: Prompt
    pictures: list[Picture]  # itself, or a grid's four


class Filing:
    """A download is known by its bytes: through its sample, or the record of a split grid."""

    def __init__(self, study: Study, model: str) -> None:
        self.added = 0
        self.already_there = 0
        self._study, self._model = study, model
        self._grid_prefix = f"grid:{digest_of(model)}:"
        self._batch: list[Download] = []
        self._due = time.monotonic() + BATCH_SECONDS
        with study.engine.connect() as connection:
            refuse_generated_names(connection, [model])
            self._held = self._samples_by_file(connection)

    def samples_of(self, file_hash: str) -> int:
        """How many of the model's samples have come from this file."""
        return self._held.get(file_hash, 0)

    def add(self, download: Download) -> None:
        self._held[download.file_hash] = len(download.pictures)
        self._batch.append(download)
        if len(self._batch) >= BATCH_FILES or time.monotonic() > self._due:
            self.commit()

    def commit(self) -> None:
        batch, self._batch = self._batch, []
        if batch:
            with self._study.engine.begin() as connection:
                lock_for_import(connection)
                # Another import may have filed some of them in the meantime.
                held = self._samples_by_file(connection, [one.file_hash for one in batch])
                fresh = [one for one in batch if one.file_hash not in held]
                if fresh:
                    self._insert(connection, fresh)
            self.added += sum(len(one.pictures) for one in fresh)
            self.already_there += sum(held.values())
        self._due = time.monotonic() + BATCH_SECONDS

    def _samples_by_file(
        self, connection: Connection, among: list[str] | None = None
    ) -> dict[str, int]:
        whole = select(samples.c.image_hash, samples.c.model)
        grids = select(records).where(records.c.kind.startswith(self._grid_prefix))
        if among is not None:
            whole = whole.where(samples.c.image_hash.in_(among))
            grids = grids.where(records.c.kind.in_([self._grid_prefix + one for one in among]))
        held = {digest: 1 for digest, model in connection.execute(whole) if model == self._model}
        for kind, tiles in connection.execute(grids):
            held[kind.removeprefix(self._grid_prefix)] = len(tiles)
        return held

    def _insert(self, connection: Connection, downloads: list[Download]) -> None:
        ids = prompt_ids(connection, (download.prompt for download in downloads))
        query = (
            select(samples.c.prompt_id, func.max(samples.c.number) + 1)
            .where(samples.c.model == self._model, samples.c.prompt_id.in_(list(ids.values())))
            .group_by(samples.c.prompt_id)
        )
        free_number = Counter(dict(connection.execute(query).all()))
        placed = [(ids[one.prompt], picture) for one in downloads for picture in one.pictures]
        insert_new(
            connection, images, [{"hash": p.image_hash, **asdict(p.info)} for _, p in placed]
        )
        rows = []
        for prompt_id, picture in placed:
            place = {"model": self._model, "prompt_id": prompt_id, "number": free_number[prompt_id]}
            content = {"image_hash": picture.image_hash, "file": picture.file, "seed": picture.seed}
            rows.append(place | content | {"outcome": "image"})
            free_number[prompt_id] += 1
        connection.execute(samples.insert(), rows)
        grids = [
            {
                "kind": self._grid_prefix + one.file_hash,
                "body": [p.image_hash for p in one.pictures],
            }
            for one in downloads
            if len(one.pictures) > 1
        ]
        insert_new(connection, records, grids)
