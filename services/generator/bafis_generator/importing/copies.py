"""Recognises a source as a moved, copied or zipped form of an earlier one."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from bafis_generator.importing.holdings import Holdings


def find_originals(holdings: Holdings, arriving: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    """For each source, itself and the earlier ones that it shares most of its pictures with.

    `arriving` pairs each image's source with its hash. One shared picture proves nothing:
    safety filters give every model the same black square.
    """
    now = _pictures(arriving)
    before = _pictures(
        (record.source, record.sample.image_hash)
        for record in holdings.records.values()
        if record.sample
    )
    holders: dict[str, list[str]] = defaultdict(list)
    for source, pictures in before.items():
        for digest in pictures:
            holders[digest].append(source)
    originals = {}
    for source, pictures in now.items():
        shared = Counter(holder for digest in pictures for holder in holders.get(digest, ()))
        originals[source] = {source} | {
            holder
            for holder, count in shared.items()
            if 2 * count > min(len(pictures), len(before[holder]))
        }
    return originals


def _pictures(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    pictures: dict[str, set[str]] = defaultdict(set)
    for source, digest in pairs:
        pictures[source].add(digest)
    return pictures
