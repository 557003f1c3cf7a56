"""Works out what a study lacks, without writing to it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from sqlalchemy import Connection, select

from bafis.core.errors import InputError
from bafis.core.prompt import Prompt
from bafis.core.study import Study, schema
from bafis.core.study.database import lookup_batches
from bafis_generator.backends.backend import Backend, ImageRequest
from bafis_generator.generating.variant import Variant, identity, name_variant
from bafis_generator.rewriting.stored import Rewriting

RETRYABLE = ("refused", "filtered", "blank", "failed")
MAX_IMAGES_A_PROMPT = 10_000


@dataclass(frozen=True, slots=True)
class Slot:
    """The place of one sample, with the outcome and the run that it held when planned."""

    prompt: Prompt
    number: int
    outcome: str | None = None
    run: str | None = None


@dataclass(frozen=True)
class Plan:
    model: str  # the variant's name
    variant: Variant
    revision: str | None  # as given; if None, the variant may still have one
    retry: frozenset[str]
    slots: tuple[Slot, ...]  # to ask for
    withheld: tuple[Slot, ...]  # of refused prompts: to record without asking
    total: int
    rewriting: Rewriting | None = None

    def request(self, slot: Slot) -> ImageRequest:
        text = self.rewriting.of_prompt(slot.prompt)[slot.number] if self.rewriting else None
        return self.variant.request(slot.prompt, slot.number, text)

    @property
    def missing(self) -> int:
        return len(self.slots)

    @property
    def done(self) -> int:
        return self.total - self.missing


def plan_run(
    study: Study | None,
    backend: Backend,
    prompts: Iterable[Prompt],
    *,
    images: int,
    seed: int,
    prefix: str = "",
    suffix: str = "",
    retry: Collection[str] = (),
    name: str | None = None,
    revision: str | None = None,
    rewriting: Rewriting | None = None,
) -> Plan:
    rewritten = rewriting.id if rewriting else None
    variant = Variant.of(backend.name, revision, backend.settings, prefix, suffix, seed, rewritten)
    return plan_variant(
        study, variant, prompts, images=images, retry=retry, name=name, rewriting=rewriting
    )


def has_one_text(prompt: Prompt, rewriting: Rewriting | None) -> bool:
    """Only then does one refusal stand for all the images of a prompt."""
    return rewriting is None or len(set(rewriting.of_prompt(prompt))) == 1


def plan_variant(
    study: Study | None,
    variant: Variant,
    prompts: Iterable[Prompt],
    *,
    images: int,
    retry: Collection[str] = (),
    name: str | None = None,
    rewriting: Rewriting | None = None,
) -> Plan:
    wanted = {identity(prompt): prompt for prompt in prompts}
    name = None if name is None else name.strip()
    _check(wanted.values(), images, retry, name)
    revision = variant.revision
    with study.engine.connect() if study else nullcontext() as connection:
        model, variant = name_variant(connection, variant, name)
        stored = {} if connection is None else _stored_outcomes(connection, model)
    again = frozenset({"failed", *retry})
    slots: list[Slot] = []
    withheld: list[Slot] = []
    for key, prompt in wanted.items():
        results = stored.get(key, {})
        refused = "refused" not in again and any(o == "refused" for o, _ in results.values())
        refused = refused and has_one_text(prompt, rewriting)
        for number in range(images):
            slot = Slot(prompt, number, *results.get(number, (None, None)))
            if slot.outcome is None or slot.outcome in again:
                (withheld if refused else slots).append(slot)
    total = len(wanted) * images
    return Plan(model, variant, revision, again, tuple(slots), tuple(withheld), total, rewriting)


def slots_now(
    connection: Connection, model: str, slots: Sequence[Slot], ids: Mapping[Prompt, int]
) -> dict[Slot, Slot]:
    """Each slot with what it holds by now. Reads little more than these, in a study of any size."""
    samples = schema.samples
    wanted = sorted({ids[slot.prompt] for slot in slots})
    numbers = [slot.number for slot in slots] or [0]
    query = select(*samples.c["prompt_id", "number", "outcome", "run"]).where(
        samples.c.model == model, samples.c.number.between(min(numbers), max(numbers))
    )
    stored = {
        (prompt, number): (outcome, run)
        for batch in lookup_batches(wanted)
        for prompt, number, outcome, run in connection.execute(
            query.where(samples.c.prompt_id.in_(batch))
        )
    }
    return {s: Slot(s.prompt, s.number, *stored.get((ids[s.prompt], s.number), ())) for s in slots}


def _check(
    prompts: Iterable[Prompt], images: int, retry: Collection[str], name: str | None
) -> None:
    if not 1 <= images <= MAX_IMAGES_A_PROMPT:
        raise InputError(
            f"Can't generate {images} images a prompt.", f"Ask for 1 to {MAX_IMAGES_A_PROMPT:,}."
        )
    if unknown := sorted(set(retry) - set(RETRYABLE)):
        raise InputError(f"Can't retry {unknown[0]!r}.", f"Choose from {', '.join(RETRYABLE)}.")
    if name is not None and not (name and name.isprintable()):
        raise InputError(f"{name!r} is not a name for a model.", "Give one line of text.")
    for prompt in prompts:
        if not prompt.text:
            raise InputError(f"A prompt for {prompt.occupation} has no text.", "Fix the suite.")


def _stored_outcomes(
    connection: Connection, model: str
) -> dict[tuple[str | None, ...], dict[int, tuple[str, str | None]]]:
    samples, prompts = schema.samples, schema.prompts
    query = (
        select(*samples.c["number", "outcome", "run"])
        .add_columns(*prompts.c["occupation", "language", "group", "text"])
        .join_from(samples, prompts)
        .where(samples.c.model == model)
    )
    stored: dict[tuple[str | None, ...], dict[int, tuple[str, str | None]]] = defaultdict(dict)
    for number, outcome, run, *key in connection.execute(query):
        stored[tuple(key)][number] = (outcome, run)
    return stored
