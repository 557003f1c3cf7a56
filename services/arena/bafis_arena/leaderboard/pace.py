"""How long background work rests, so that it leaves the machine to the voters."""

SHARE_OF_TIME = 0.1
ALLOWANCE_SECONDS = 2.0  # One slow round, such as the first with its imports, delays nothing.


class Pace:
    def __init__(self, shortest_rest: float) -> None:
        self._shortest_rest = shortest_rest
        self._owed = 0.0

    def rest_after(self, worked: float) -> float:
        self._owed += worked * (1 - SHARE_OF_TIME)
        rest = max(self._shortest_rest, (self._owed - ALLOWANCE_SECONDS) / SHARE_OF_TIME)
        self._owed = max(0.0, self._owed - rest * SHARE_OF_TIME)
        return rest
