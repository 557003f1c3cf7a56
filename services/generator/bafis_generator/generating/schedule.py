"""The order in which slots are asked for."""

from collections import deque
from collections.abc import Iterable

from bafis.core.prompt import Prompt
from bafis_generator.generating.plan import Slot


class Schedule:
    """Holds back a prompt's further slots until its first is answered, as it may be refused."""

    def __init__(self, slots: Iterable[Slot]) -> None:
        self._slots: dict[Prompt, deque[Slot]] = {}
        # What failed before comes last, or a few hopeless prompts would stop every run.
        for slot in sorted(slots, key=lambda slot: slot.outcome == "failed"):
            self._slots.setdefault(slot.prompt, deque()).append(slot)
        self._untried = deque(self._slots)
        self._accepted: deque[Prompt] = deque()
        self._waiting: dict[Prompt, None] = {}

    @property
    def left(self) -> int:
        return sum(map(len, self._slots.values()))

    def take(self) -> Slot | None:
        while self._accepted:
            if slots := self._slots[self._accepted[0]]:
                return slots.popleft()
            self._accepted.popleft()
        while self._untried:
            prompt = self._untried.popleft()
            if slots := self._slots[prompt]:
                self._waiting[prompt] = None
                return slots.popleft()
        # Nothing else is left, and waiting would idle a worker.
        return next((self._slots[p].popleft() for p in self._waiting if self._slots[p]), None)

    def accept(self, prompt: Prompt) -> None:
        self._move(prompt, self._accepted)

    def postpone(self, prompt: Prompt) -> None:
        """Nothing was learnt about this prompt."""
        self._move(prompt, self._untried)

    def withdraw(self, prompt: Prompt) -> list[Slot]:
        """Drop the slots of this prompt that are not taken yet, and return them."""
        self._waiting.pop(prompt, None)
        slots, self._slots[prompt] = self._slots[prompt], deque()
        return list(slots)

    def _move(self, prompt: Prompt, queue: deque[Prompt]) -> None:
        if prompt in self._waiting:
            del self._waiting[prompt]
            queue.append(prompt)
