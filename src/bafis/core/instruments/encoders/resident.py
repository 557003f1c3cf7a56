"""Lets a server keep its encoders' networks loaded from one call to the next."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING, TypeVar

from bafis.core.instruments.encoders.catalogue import Encoder
from bafis.core.progress import Progress

if TYPE_CHECKING:
    from bafis.core.instruments.encoders.network import Network

Given = TypeVar("Given")
Result = TypeVar("Result")

_in_use: ContextVar["ResidentNetworks | None"] = ContextVar("resident networks", default=None)


class ResidentNetworks:
    def __init__(self) -> None:
        self._loading = Lock()
        self._networks: dict[tuple[str, str], Network] = {}  # by source and weights

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """This thread's embedders take their networks from here, and leave them loaded."""
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)

    def get(self, encoder: Encoder, progress: Progress) -> "Network":
        asked = (encoder.source, encoder.weights)
        with self._loading:
            if asked not in self._networks:
                network = _shareable(_load(encoder, progress))
                found = (encoder.source, network.weights)
                self._networks[asked] = self._networks.setdefault(found, network)
            return self._networks[asked]


def networks_are_resident() -> bool:
    return _in_use.get() is not None


def network_for(encoder: Encoder, progress: Progress) -> "Network":
    resident = _in_use.get()
    return resident.get(encoder, progress) if resident else _load(encoder, progress)


def _load(encoder: Encoder, progress: Progress) -> "Network":
    if encoder.library == "transformers" and encoder.path is None:
        from bafis.core.instruments.encoders.hub import hub_file

        # Importing torch takes seconds, which are wasted if the model is unavailable.
        hub_file(encoder.source, ["config.json"], encoder.weights or None, progress)

    from bafis.core.instruments.encoders.network import load_network

    return load_network(encoder, progress)


def _shareable(network: "Network") -> "Network":
    """A fast tokeniser changes its own settings with each call, so threads take turns."""
    if (tower := network.text) is None:
        return network
    turn = Lock()

    def alone(work: Callable[[Given], Result]) -> Callable[[Given], Result]:
        def locked(given: Given) -> Result:
            with turn:
                return work(given)

        return locked

    text = replace(tower, tokenise=alone(tower.tokenise), is_cut=alone(tower.is_cut))
    return replace(network, text=text)
