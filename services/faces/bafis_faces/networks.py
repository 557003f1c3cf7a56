"""Keeps networks loaded: on Triton if BAFIS_TRITON_URL names one, else in this process."""

from threading import Lock

from bafis.core.errors import InputError
from bafis.core.extras import require_extra
from bafis.core.instruments import Card, weights_path
from bafis.core.progress import Progress
from bafis_faces.network import Network, explained_misfit
from bafis_faces.pool import MAX_THREADS, usable_cores
from bafis_faces.session import Session


class Networks:
    """Uses `workers` cores, or all. Nothing is loaded or connected before its first use."""

    def __init__(
        self, progress: Progress, workers: int | None = None, triton_url: str | None = None
    ) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"Faces can't be measured with {workers} workers.", "Use at least 1.")
        self.progress = progress
        self._cores = workers or usable_cores()
        self.threads = min(self._cores, MAX_THREADS)  # that may call the networks at once
        self.triton_url = triton_url
        self._loaded: dict[Card, Network] = {}
        self._loading = Lock()

    def get(self, card: Card) -> Network:
        with self._loading, explained_misfit(card):
            if card not in self._loaded:
                self._loaded[card] = Network(card, self._open(card))
            return self._loaded[card]

    def _open(self, card: Card) -> Session:
        # Imported here, so that a run with nothing to do loads neither runtime.
        if self.triton_url:
            require_extra("triton", "BAFIS_TRITON_URL")
            from bafis_faces.triton.session import TritonSession

            return TritonSession(self.triton_url, card)

        from bafis_faces.onnx_session import OnnxSession

        # A session counts the calling thread as one of its own.
        own_threads = self._cores - self.threads + 1
        path = weights_path(card, self.progress)
        return OnnxSession(path, threads=own_threads, progress=self.progress)
