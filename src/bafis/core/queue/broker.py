"""Sends tasks through Redis, and looks at what it holds and who listens."""

import json
import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import redis
from celery import Celery
from kombu import Exchange, Queue
from kombu.exceptions import OperationalError

from bafis.core.errors import InputError, UnavailableError
from bafis.core.jobs.store import Message
from bafis.core.queue.names import FACES, METRICS, TASK
from bafis.core.settings import Settings

CONNECT_SECONDS = 5
PRESENCE_SECONDS = 15
WORKER_KEY = "bafis:worker:"
UNACKNOWLEDGED_KEY = "unacked"  # kombu's hash of the messages that workers hold
URL_FIX = "Write it as redis://HOST:PORT/NUMBER."


@dataclass(frozen=True)
class Listener:
    queues: list[str]
    study: str  # a digest of where its study is


class Broker:
    """Connects on first use. Every method raises UnavailableError while Redis is away."""

    def __init__(self, settings: Settings, listening: Sequence[str] = (FACES, METRICS)) -> None:
        address = settings.broker_url
        if address is None:
            raise InputError("BAFIS_BROKER_URL is not set.", URL_FIX)
        url = address.get_secret_value()
        self.settings = settings
        self._redis: Any = _client(url)
        self.app = _app(url, listening, self.settings)

    def check(self) -> None:
        with _explained():
            self._redis.ping()

    def send(self, messages: Iterable[Message]) -> None:
        with _explained(), self.app.producer_or_acquire() as producer:
            for message in messages:
                # A message that is held beyond the visibility timeout would be delivered twice.
                wait = min(message.due - time.time(), self.settings.visibility_seconds / 2)
                self.app.send_task(
                    TASK,
                    (message.job, message.task),
                    task_id=f"{message.job}-{message.task}-{secrets.token_hex(4)}",
                    queue=message.queue,
                    countdown=wait if wait > 0 else None,
                    producer=producer,
                )

    def depth(self, queue: str) -> int:
        with _explained():
            return int(self._redis.llen(queue))

    def held(self, queue: str) -> set[tuple[str, ...]]:
        """The job and task of every message that is in the queue or with a worker."""
        with _explained():
            snapshot = self._redis.pipeline().lrange(queue, 0, -1).hvals(UNACKNOWLEDGED_KEY)
            queued, taken = snapshot.execute()
        envelopes = [*map(json.loads, queued), *(json.loads(entry)[0] for entry in taken)]
        return {tuple(str(e["headers"].get("id")).split("-")[:2]) for e in envelopes}

    def announce(self, worker: str, listener: Listener) -> None:
        with _explained():
            self._redis.set(WORKER_KEY + worker, json.dumps(asdict(listener)), ex=PRESENCE_SECONDS)

    def withdraw(self, worker: str) -> None:
        with _explained():
            self._redis.delete(WORKER_KEY + worker)

    def listeners(self) -> list[Listener]:
        with _explained():
            keys = list(self._redis.scan_iter(WORKER_KEY + "*", count=1000))
            entries = self._redis.mget(keys) if keys else []
        return [Listener(**json.loads(entry)) for entry in entries if entry]

    def close(self) -> None:
        self._redis.close()
        self.app.close()


def _client(url: str) -> redis.Redis:
    try:
        if not url.startswith(("redis://", "rediss://")):
            raise ValueError(url)
        return redis.Redis.from_url(
            url, socket_connect_timeout=CONNECT_SECONDS, socket_timeout=CONNECT_SECONDS
        )
    except ValueError:
        raise InputError("BAFIS_BROKER_URL is no Redis address.", URL_FIX) from None


def _app(url: str, listening: Sequence[str], settings: Settings) -> Celery:
    app = Celery("bafis", broker=url, set_as_current=False, fixups=[])
    app.conf.update(
        task_queues=[Queue(name, Exchange(name), routing_key=name) for name in listening],
        task_default_queue=listening[0],
        accept_content=["json"],
        task_ignore_result=True,
        task_acks_late=True,
        task_reject_on_worker_lost=True,
        task_publish_retry_policy={"max_retries": 1},
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_prefetch_count_reduction=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "visibility_timeout": settings.visibility_seconds,
            # By default, messages of a dead worker are looked for only every 100 seconds.
            "unacked_restore_interval": 1,
            "unacked_restore_throttle": 1,
            "unacked_mutex_expire": CONNECT_SECONDS,
            "socket_connect_timeout": CONNECT_SECONDS,
            "socket_keepalive": True,
        },
    )
    return app


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OperationalError) as error:
        raise UnavailableError(
            f"Redis can't be used: {str(error).rstrip('.')}.",
            "Check the server and BAFIS_BROKER_URL.",
        ) from error
