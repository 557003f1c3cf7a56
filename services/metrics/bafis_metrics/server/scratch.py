"""Studies that last for one call."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock

from bafis.core.study import Study
from bafis.core.study.place import Place
from bafis.core.study.study import open_place
from bafis_metrics.server.equipment import servers_fault

PREFIX = "bafis-call-"
IN_USE = "in-use"


@contextmanager
def scratch_study() -> Iterator[Study]:
    """On this machine's disk, wherever the served study is."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix=PREFIX)))
        stack.enter_context(FileLock(folder / IN_USE))
        with servers_fault():
            study = stack.enter_context(open_place(Place(folder / "study"), create=True))
        yield study


def remove_abandoned() -> None:
    """Deletes the studies of a server that was killed in mid-call."""
    for study in Path(gettempdir()).glob(f"{PREFIX}*/study"):
        # The lock's Timeout is an OSError, as is the error for another user's folder.
        with suppress(OSError):
            with FileLock(study.parent / IN_USE, timeout=0):
                pass
            shutil.rmtree(study.parent)
