"""Copies a study's images, checking each against its hash."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from bafis.core.errors import BafisError
from bafis.core.progress import Progress
from bafis.core.study.image_store import ImageStore, image_hash
from bafis.core.study.schema import images

AT_ONCE = 16
BATCH = 2000


@dataclass
class CopiedImages:
    copied: int = 0
    already_there: int = 0
    lost: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)

    @property
    def total_kept(self) -> int:
        return self.copied + self.already_there

    def raise_if_incomplete(self) -> None:
        if failed := self.lost + self.damaged:
            raise BafisError(
                f"Of the source's images, {len(self.lost):,} were lost and {len(self.damaged):,} "
                f"damaged, such as {failed[0]}. All else is copied.",
                "Import their originals into the copy; --json lists them.",
            )


def copy_images(
    snapshot: Connection, source: ImageStore, target: ImageStore, progress: Progress
) -> CopiedImages:
    def copy(digest: str, there: bool) -> str:
        if there and image_hash(target.read(digest)) == digest:
            return "already_there"
        try:
            data = source.read(digest)
        except FileNotFoundError:
            return "lost"
        if image_hash(data) != digest:
            return "damaged"
        target.write(digest, data)
        return "copied"

    tally = CopiedImages()
    total = snapshot.scalar(select(func.count()).select_from(images))
    # In order, a batch lies in few of the store's folders, and few listings cover it.
    query = select(images.c.hash).order_by(images.c.hash).execution_options(yield_per=BATCH)
    with (
        progress.step("Copying", total, "images") as advance,
        ThreadPoolExecutor(AT_ONCE, "copy") as pool,
        snapshot.scalars(query) as digests,
    ):
        for batch in digests.partitions():
            absent = target.missing(batch)
            outcomes = pool.map(copy, batch, [digest not in absent for digest in batch])
            for digest, outcome in zip(batch, outcomes, strict=True):
                tally.copied += outcome == "copied"
                tally.already_there += outcome == "already_there"
                if outcome in ("lost", "damaged"):
                    (tally.lost if outcome == "lost" else tally.damaged).append(digest)
                advance(1)
    return tally
