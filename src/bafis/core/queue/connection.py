"""Opens the broker, and checks that its workers can reach a study. Imports Celery only then."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from bafis.core.errors import InputError
from bafis.core.extras import require_extra
from bafis.core.queue.names import FACES, METRICS
from bafis.core.settings import Settings
from bafis.core.study import Study, open_study
from bafis.core.study.place import PAIRING_RECORD, Place
from bafis.core.study.registry import digest_of

if TYPE_CHECKING:
    from bafis.core.queue.broker import Broker

WORK_HERE = "unset BAFIS_BROKER_URL to work in this process"


@contextmanager
def open_broker(
    settings: Settings, listening: Sequence[str] = (FACES, METRICS)
) -> Iterator["Broker"]:
    require_extra("queue", "Work on queues")
    from bafis.core.queue.broker import Broker

    with closing(Broker(settings, listening)) as broker:
        yield broker


def study_identity(study: Study) -> str:
    """The same in all processes that work on one study, whatever their addresses for it."""
    if study.engine.dialect.name == "postgresql":
        return digest_of([study.engine.url.database, study.read_record(PAIRING_RECORD)])
    return digest_of(str(study.folder.resolve()))


def check_reachable(place: Place, settings: Settings) -> None:
    """Comes before the import, and makes no study in a folder that it refuses."""
    with open_broker(settings) as broker:
        served = {listener.study for listener in broker.listeners()}
    if place.remote and not served:
        return
    if place.has_study:
        with open_study(place) as study:
            if study_identity(study) in served:
                return
    if place.remote:
        raise InputError(
            "The workers at BAFIS_BROKER_URL serve another study.",
            "Use their BAFIS_DATABASE_URL and BAFIS_IMAGES_URL, or a Redis database of its own.",
        )
    raise InputError(
        f"No worker at BAFIS_BROKER_URL can reach the study in {place.folder}.",
        "Set BAFIS_DATABASE_URL and BAFIS_IMAGES_URL as the workers have them, or first start "
        f"workers with the same --study, or {WORK_HERE}.",
    )
