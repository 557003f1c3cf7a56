"""Items in the order of how often they were shown, without ever sorting them."""

from bisect import insort
from collections.abc import Hashable, Iterable, Iterator
from random import Random
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Ladder(Generic[Item]):
    """Items with the same count share a rung."""

    __slots__ = ("_counts", "_places", "_rungs")

    def __init__(self, items: Iterable[Item]) -> None:
        self._places = {item: (0, index) for index, item in enumerate(dict.fromkeys(items))}
        self._rungs = {0: list(self._places)} if self._places else {}
        self._counts = list(self._rungs)

    def least_first(self, random: Random) -> Iterator[tuple[int, Item]]:
        """Counts and items. Each rung is entered at a random place."""
        for count in self._counts:
            rung = self._rungs[count]
            start = random.randrange(len(rung))
            for step in range(len(rung)):
                yield count, rung[start - step]

    def count(self, item: Item, times: int) -> None:
        """Does nothing for an item that is not on the ladder."""
        if item not in self._places:
            return
        count = self._take_off(item) + times
        if count not in self._rungs:
            self._rungs[count] = []
            insort(self._counts, count)
        self._places[item] = (count, len(self._rungs[count]))
        self._rungs[count].append(item)

    def _take_off(self, item: Item) -> int:
        count, index = self._places[item]
        rung = self._rungs[count]
        rung[index] = rung[-1]
        self._places[rung[index]] = (count, index)
        rung.pop()
        if not rung:
            del self._rungs[count]
            self._counts.remove(count)
        return count
