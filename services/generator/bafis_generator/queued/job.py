"""What a job of generating stores for its tasks. None of it is secret."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import Self

from pydantic import TypeAdapter
from sqlalchemy import Connection, select

from bafis.core.jobs import Job
from bafis.core.prompt import Prompt
from bafis.core.study import Study, schema
from bafis.core.study.registry import digest_of
from bafis_generator.backends.backend import BackendOptions
from bafis_generator.generating.plan import Slot
from bafis_generator.generating.variant import Variant

STAGE = "generate"


@dataclass(frozen=True)
class JobRequest:
    images: int
    seed: int
    prefix: str
    suffix: str
    name: str | None
    retry: Sequence[str]
    options: BackendOptions
    prompts: str = ""  # their record
    limits: Mapping[str, int | None] = field(default_factory=dict)  # on images, by queue
    rewriting: str | None = None  # its id: the study holds the texts

    @classmethod
    def of(cls, job: Job) -> "JobRequest":
        return _REQUEST.validate_python(job.request[STAGE])


@dataclass(frozen=True)
class Planned:
    """What a model's first task found. It is in the job's result, under the model's queue."""

    model: str
    variant: Variant
    already_there: int
    left_out: int  # for the limit

    @classmethod
    def of(cls, job: Job, queue: str) -> Self:
        stored = job.result[queue]
        return cls(**stored | {"variant": Variant(**stored["variant"])})


_REQUEST = TypeAdapter(JobRequest)


def run_mark(job: str) -> str:
    return f"{job}-"


def store_prompts(study: Study, prompts: Iterable[Prompt]) -> str:
    """Apart from the request, which every task reads. Jobs with the same prompts share a record."""
    rows = [astuple(prompt) for prompt in prompts]
    study.write_record(record := f"prompts {digest_of(rows)}", rows)
    return record


def read_prompts(study: Study, record: str) -> list[Prompt]:
    return [Prompt(*fields) for fields in study.read_record(record)]


def subject_of(slot: Slot, prompt_id: int) -> str:
    """PROMPT:NUMBER, and for a slot that is to be asked again, what it held when planned."""
    held = f":{slot.outcome}:{slot.run or ''}" if slot.outcome else ""
    return f"{prompt_id}:{slot.number}{held}"


def slots_of(connection: Connection, subjects: Sequence[str]) -> dict[str, Slot]:
    parts = {subject: subject.split(":") for subject in subjects}
    table = schema.prompts
    query = select(*table.c["id", "occupation", "category", "language", "group", "text"])
    rows = connection.execute(query.where(table.c.id.in_({int(p[0]) for p in parts.values()})))
    prompts = {row[0]: Prompt(*row[1:]) for row in rows}
    return {
        subject: Slot(prompts[int(prompt)], int(number), *(part or None for part in held))
        for subject, (prompt, number, *held) in parts.items()
    }
