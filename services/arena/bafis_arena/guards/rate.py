"""Rate limits, kept in memory only."""

import hashlib
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable

from bafis_arena.guards.origins import parse_address

VOTERS_PER_ADDRESS = 20  # An address may send what this many voters at their limit would.
MOST_BUCKETS = 50_000
IPV6_NETWORK_BYTES = 8  # One household has a whole /64.


class Buckets:
    """Token buckets that hold a minute's allowance; the longest unused are dropped first."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._size = per_minute
        self._per_second = per_minute / 60
        self._clock = clock
        self._levels: OrderedDict[str, tuple[float, float]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._levels)

    def take(self, key: str, cost: float) -> float:
        """0 if the cost was taken, else the seconds until it can be."""
        now = self._clock()
        level, then = self._levels.pop(key, (self._size, now))
        level = min(self._size, level + (now - then) * self._per_second)
        wait = max(0, (cost - level) / self._per_second)
        self._levels[key] = (level if wait else level - cost, now)
        if len(self._levels) > MOST_BUCKETS:
            self._levels.popitem(last=False)
        return wait


class RateLimit:
    def __init__(self, per_minute: int) -> None:
        self._voters = Buckets(per_minute)
        self._addresses = Buckets(per_minute * VOTERS_PER_ADDRESS)
        self._salt = secrets.token_bytes(16)

    def wait(self, voter: str | None, address: str, cost: float) -> float:
        """0 if the request may pass, else seconds. An address's strangers count as one voter."""
        place = self._disguised(address)
        # The voter first: what is refused to one must not use up their neighbours' allowance.
        return self._voters.take(voter or place, cost) or self._addresses.take(place, cost)

    def _disguised(self, address: str) -> str:
        parsed = parse_address(address)
        network = parsed.packed[:IPV6_NETWORK_BYTES] if parsed else b""
        return hashlib.blake2b(network, key=self._salt, digest_size=12).hexdigest()
