"""A run's writes to the study: its leases and its samples."""

import secrets
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any, Literal

from filelock import FileLock, Timeout
from sqlalchemy import ColumnElement, Connection, Table, and_, select
from sqlalchemy.exc import OperationalError

from bafis.core.errors import BafisError, UnavailableError
from bafis.core.images import ImageInfo
from bafis.core.study import Study
from bafis.core.study.database import insert_into, insert_new
from bafis.core.study.registry import digest_of, prompt_ids
from bafis.core.study.schema import images, leases, samples
from bafis_generator.generating.plan import Plan, Slot, has_one_text, slots_now
from bafis_generator.generating.variant import register

LOCK_FOLDER = "runs"
Claim = Literal["leased", "refused", "taken"]

RESUME = "and run the command again: it goes on where it stopped."


class SampleWriter:
    """Thread-safe. A run holds a file lock while it lives, which the system frees at its death."""

    def __init__(
        self, study: Study, plan: Plan, lease_seconds: float, run_prefix: str = ""
    ) -> None:
        """`run_prefix` begins the name of the run, by which its samples can be found."""
        self.lease_seconds = lease_seconds
        self._study = study
        self._plan = plan
        self._run = run_prefix + secrets.token_hex(8)
        self._host_key = digest_of([socket.gethostname(), str(study.folder.resolve())])
        self._write_lock = threading.Lock()  # SQLite makes a second writer sleep for far too long
        with self._transaction() as connection:
            wanted = (slot.prompt for slot in (*plan.slots, *plan.withheld))
            # In one order everywhere, so that two runs can't deadlock on PostgreSQL.
            self.prompt_ids = prompt_ids(connection, sorted(set(wanted), key=repr))

    @contextmanager
    def alive(self) -> Iterator[None]:
        (self._study.folder / LOCK_FOLDER).mkdir(exist_ok=True)
        with self._lock_of(self._run):
            try:
                yield
            finally:
                # Leases that can't be given back are taken over by the next run.
                with suppress(OperationalError), self._transaction() as connection:
                    connection.execute(leases.delete().where(leases.c.run == self._run))

    def claim(self, slot: Slot) -> Claim:
        """Lease the slot, unless another run has "taken" it.

        "refused" means that it is leased, but the model has refused its prompt before.
        """
        lease = {
            "run": self._run,
            "place": self._host_key,
            "expires": time.time() + self.lease_seconds,
        }
        here = self._at(leases, slot)
        with self._transaction() as connection:
            register(connection, self._plan.model, self._plan.variant)
            holder = connection.execute(select(leases).where(here)).first()
            if holder and (holder.expires < time.time() or self._died(holder.run, holder.place)):
                connection.execute(leases.delete().where(here, leases.c.run == holder.run))
            insert_new(connection, leases, [self._key(slot) | lease])
            if connection.scalar(select(leases.c.run).where(here)) != self._run:
                return "taken"
            # Read only now: whoever held the lease before has committed their result.
            query = select(*samples.c["number", "outcome", "run"]).where(
                samples.c.model == self._plan.model,
                samples.c.prompt_id == self.prompt_ids[slot.prompt],
                (samples.c.number == slot.number) | (samples.c.outcome == "refused"),
            )
            stored = {number: (outcome, run) for number, outcome, run in connection.execute(query)}
            if stored.get(slot.number, (None, None)) != (slot.outcome, slot.run):
                connection.execute(leases.delete().where(here))
                return "taken"
        refused = any(outcome == "refused" for outcome, _ in stored.values())
        refused = refused and has_one_text(slot.prompt, self._plan.rewriting)
        return "refused" if refused and "refused" not in self._plan.retry else "leased"

    def renew(self) -> None:
        with self._transaction() as connection:
            mine = leases.update().where(leases.c.run == self._run)
            connection.execute(mine.values(expires=time.time() + self.lease_seconds))

    def record(self, slot: Slot, sample: Mapping[str, Any], image: ImageInfo | None) -> None:
        file = self._study.images.name_in_study(sample["image_hash"]) if image else None
        values = {**sample, "run": self._run, "file": file}
        with self._transaction() as connection:
            mine = leases.c.run == self._run
            connection.execute(leases.delete().where(self._at(leases, slot), mine))
            if image:
                insert_new(connection, images, [{"hash": sample["image_hash"], **asdict(image)}])
            adding = insert_into(connection, samples).values(self._key(slot) | values)
            # A run that slept past its lease must not replace its successor's image.
            connection.execute(
                adding.on_conflict_do_update(
                    index_elements=list(self._key(slot)),
                    set_=values,
                    where=samples.c.outcome.in_(sorted(self._plan.retry)),
                )
            )

    def open_slots(self) -> int:
        """How many of the plan's slots have failed or still lack their result, from any run."""
        return sum(now.outcome == "failed" or now == slot for slot, now in self.slots_now().items())

    def slots_now(self) -> dict[Slot, Slot]:
        with self._transaction() as connection:
            return slots_now(connection, self._plan.model, self._plan.slots, self.prompt_ids)

    def _died(self, run: str, place: str) -> bool:
        if place != self._host_key:
            return False
        try:
            with self._lock_of(run):
                return True
        except Timeout:
            return False

    @contextmanager
    def _lock_of(self, run: str) -> Iterator[None]:
        path = self._study.folder / LOCK_FOLDER / f"{run}.lock"
        with FileLock(path, timeout=0):
            yield
        with suppress(OSError):
            path.unlink()

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._write_lock, self._study.engine.begin() as connection:
            yield connection

    def _key(self, slot: Slot) -> dict[str, Any]:
        prompt_id = self.prompt_ids[slot.prompt]
        return {"model": self._plan.model, "prompt_id": prompt_id, "number": slot.number}

    def _at(self, table: Table, slot: Slot) -> ColumnElement[bool]:
        return and_(*(table.c[name] == value for name, value in self._key(slot).items()))


def write_error(study: Study, error: OSError | OperationalError) -> BafisError:
    cause = (error.strerror or error) if isinstance(error, OSError) else error.orig
    line = str(cause).partition("\n")[0].rstrip(".")
    if any(words in line.lower() for words in ("space", "is full", "quota")):
        return BafisError(
            f"The disk of the study {study.where} is full.", f"Free some space {RESUME}"
        )
    return UnavailableError(
        f"The study {study.where} can't be written: {line}.", f"Fix that {RESUME}"
    )


@contextmanager
def writing(study: Study) -> Iterator[None]:
    try:
        yield
    except (OSError, OperationalError) as error:
        raise write_error(study, error) from error
