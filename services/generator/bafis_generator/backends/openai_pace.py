"""When the next request may start, across all threads."""

import random
import threading
import time

from bafis.core.errors import BafisError

FIRST_BACK_OFF = 0.5
LONGEST_BACK_OFF = 60.0


def back_off(attempt: int) -> float:
    """Seconds, doubling; the jitter keeps threads from coming back together."""
    return min(FIRST_BACK_OFF * 2.0 ** min(attempt, 10), LONGEST_BACK_OFF) * random.uniform(0.75, 1)


class Pace:
    def __init__(self, per_minute: float | None) -> None:
        self.stopped = threading.Event()
        self._gap = 60 / per_minute if per_minute else 0.0
        self._next = 0.0
        self._lock = threading.Lock()

    def take_turn(self) -> None:
        wait = 0.0
        while True:
            self.sleep(wait)
            with self._lock:
                now = time.monotonic()
                wait = self._next - now
                if wait <= 0:
                    self._next = now + self._gap
                    return

    def hold_all(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, time.monotonic() + seconds)

    def sleep(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise BafisError("The run was stopped.", "Run the same command again to go on.")
