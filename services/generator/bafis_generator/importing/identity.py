"""Decides which sample each imported image is, so that nothing is counted twice.

The surest evidence is used first, for all images, and a sample is taken only once.
"""

import posixpath
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice

from bafis.core.description import FLAGS, NOTHING, Facts, completed
from bafis.core.suite import Suite
from bafis_generator.importing.copies import find_originals
from bafis_generator.importing.entries import Entry
from bafis_generator.importing.holdings import FileRecord, Holdings, Sample
from bafis_generator.importing.statements import Statement

MOST_CANDIDATES = 32  # keeps the time linear when one picture is there many thousand times


@dataclass(eq=False, slots=True)
class Arrival:
    """A readable image of this import."""

    source: str
    entry: Entry
    statement: Statement
    image_hash: str
    record: FileRecord | None
    stated_seed: int | None = None
    own_seed: int | None = None  # as the image itself gives it
    sample: Sample | None = None
    added: bool = False
    tells_flags: bool = False  # its sample was described by an import of this very source

    @property
    def former(self) -> Sample | None:
        """The sample that the file in this place was before."""
        return self.record.sample if self.record else None

    def seed(self, earlier: int | None = None) -> int | None:
        if self.statement.pattern is None and str(earlier) in self.entry.file:
            earlier = None  # an earlier layout read it there
        return next((s for s in (self.stated_seed, earlier, self.own_seed) if s is not None), None)


class Matcher:
    def __init__(self, holdings: Holdings, arrivals: list[Arrival], suite: Suite) -> None:
        self._holdings = holdings
        self._arrivals = arrivals
        self._complete = cache(partial(completed, suite))
        self._facts = cache(self._merge)
        self.originals = find_originals(holdings, ((a.source, a.image_hash) for a in arrivals))

    def match(self) -> None:
        """Give every arrival its sample."""
        self._keep_unchanged()
        self._by_content(lambda facts, file: (facts.key, file), lambda arrival, sample: True)
        self._by_content(lambda facts, file: facts.key, lambda arrival, sample: True)
        for accept in (self._is_copy, self._has_moved):
            self._by_content(lambda facts, file: file, accept)
            self._by_content(lambda facts, file: posixpath.basename(file), accept)
            self._by_content(lambda facts, file: None, accept)
        self._replace_overwritten()
        self._add_the_rest()

    def _waiting(self) -> list[Arrival]:
        return [arrival for arrival in self._arrivals if arrival.sample is None]

    def _keep_unchanged(self) -> None:
        for arrival in self._arrivals:
            if not (sample := arrival.former) or sample.image_hash != arrival.image_hash:
                continue
            # A copy in another source shares the sample, for as long as they agree.
            if not sample.claimed_by or (
                arrival.source not in sample.claimed_by
                and arrival.statement.stated.allows(sample.facts)
            ):
                self._take(arrival, sample)

    def _replace_overwritten(self) -> None:
        """Another model's picture under an old name replaces nothing; nor does a changed copy."""
        overwritten = [
            (arrival, former)
            for arrival in self._arrivals
            if (former := arrival.former)
            and arrival.sample is not former
            and arrival.statement.stated.allows(former.facts)
            and not _says_otherwise(arrival.statement, former.facts)
        ]
        spare: dict[Hashable, list[Sample]] = defaultdict(list)
        for arrival, former in overwritten:
            if former.claimed_by or any(record.in_place for record in former.records):
                continue
            if arrival.sample:  # it has become another sample of its prompt
                spare[former.facts.key].append(former)
            else:
                self._take(arrival, former)
        for arrival, former in overwritten:
            if not arrival.sample and (samples := spare[former.facts.key]):
                self._take(arrival, samples.pop())
        for record in (r for samples in spare.values() for s in samples for r in s.records):
            record.written_over = True

    def _by_content(
        self, key: Callable[[Facts, str], Hashable], accept: Callable[[Arrival, Sample], bool]
    ) -> None:
        waiting = self._waiting()
        wanted = {arrival.image_hash for arrival in waiting}
        free: dict[Hashable, deque[Sample]] = defaultdict(deque)
        for sample in self._holdings.samples.values() if wanted else ():
            if sample.image_hash in wanted and not sample.claimed_by:
                free[sample.image_hash, key(sample.facts, sample.file or "")].append(sample)
        for arrival in waiting if free else ():
            former = arrival.former
            facts = self._facts(arrival.statement, former.facts if former else NOTHING)
            candidates = free.get((arrival.image_hash, key(facts, arrival.entry.file)), deque())
            for sample in islice(candidates, MOST_CANDIDATES):
                # A known file may trade places only with one of its own model and prompt.
                if accept(arrival, sample) and (not former or facts.key == sample.facts.key):
                    candidates.remove(sample)
                    self._take(arrival, sample)
                    break

    def _is_related(self, arrival: Arrival, sample: Sample) -> bool:
        originals = self.originals[arrival.source]
        return any(record.source in originals for record in sample.records)

    def _is_copy(self, arrival: Arrival, sample: Sample) -> bool:
        return self._is_related(arrival, sample) and arrival.statement.stated.allows(sample.facts)

    def _has_moved(self, arrival: Arrival, sample: Sample) -> bool:
        return self._is_related(arrival, sample) and not any(r.in_place for r in sample.records)

    def _take(self, arrival: Arrival, sample: Sample) -> None:
        if arrival.record and arrival.former:
            arrival.tells_flags = arrival.record.source == arrival.source
        else:
            arrival.tells_flags = self._is_related(arrival, sample)
        if not sample.claimed_by:
            facts = self._facts(arrival.statement, sample.facts)
            sample.described_anew = facts.key != sample.facts.key
            sample.replaced = arrival.image_hash != sample.image_hash
            seed = arrival.seed(None if sample.replaced else sample.seed)
            now = (facts, arrival.image_hash, arrival.entry.file, seed)
            sample.changed = now != (sample.facts, sample.image_hash, sample.file, sample.seed)
            sample.facts, sample.image_hash, sample.file, sample.seed = now
        sample.claimed_by += (arrival.source,)
        arrival.sample = sample

    def _add_the_rest(self) -> None:
        waiting = self._waiting()
        if not waiting:
            return
        earlier = _earlier_flags(self._arrivals)
        # A folder and its copy may be named in one call.
        twins = {
            (sample.image_hash, sample.facts.key, sample.file): sample
            for arrival in self._arrivals
            if (sample := arrival.sample)
        }
        for arrival in waiting:
            facts = self._facts(arrival.statement, earlier.get(arrival.source, NOTHING))
            key = (arrival.image_hash, facts.key, arrival.entry.file)
            sample = twins.get(key)
            if sample is None or arrival.source in sample.claimed_by:
                sample = twins[key] = Sample(facts, arrival.image_hash, arrival.entry.file)
                sample.seed, arrival.added = arrival.seed(), True
            sample.claimed_by += (arrival.source,)
            arrival.sample = sample

    def _merge(self, statement: Statement, earlier: Facts) -> Facts:
        """What is stated now, else what was stated before, else what can be guessed."""
        stated = statement.stated
        earlier = Facts(
            *(None if pair in statement.outdated else pair[1] for pair in earlier._asdict().items())
        )
        if not stated._replace(model=None, text=None).allows(earlier):
            earlier = earlier._replace(text=None)  # it was the text of another prompt
        facts = statement.filled(stated.over(earlier._replace(category=None)))
        facts = self._complete(facts)
        if facts.occupation == earlier.occupation != earlier.category:
            return facts._replace(category=facts.category or earlier.category)
        return facts


def _says_otherwise(statement: Statement, earlier: Facts) -> bool:
    """Whether a new picture names another model or prompt than the one in its place did."""
    told = Facts(
        *(v if (k, v) in statement.outdated else None for k, v in earlier._asdict().items())
    )
    return not statement.stated.over(statement.by_image).allows(told)


def _earlier_flags(arrivals: list[Arrival]) -> dict[str, Facts]:
    """What all of a source's known images agree on and none states; it holds for new ones too."""
    values: dict[str, dict[str, set[str | None]]] = defaultdict(lambda: defaultdict(set))
    guessed_otherwise: set[tuple[str, str]] = set()
    known = {
        (a.source, a.statement, a.sample.facts) for a in arrivals if a.tells_flags and a.sample
    }
    for source, statement, facts in known:
        unaided = statement.filled(statement.stated)
        for name in FLAGS:
            if getattr(statement.stated, name) is None:
                values[source][name].add(getattr(facts, name))
                if getattr(facts, name) != getattr(unaided, name):
                    guessed_otherwise.add((source, name))
    return {
        source: Facts(
            **{
                name: next(iter(seen))
                for name, seen in fields.items()
                if len(seen) == 1 and (source, name) in guessed_otherwise
            }
        )
        for source, fields in values.items()
    }
