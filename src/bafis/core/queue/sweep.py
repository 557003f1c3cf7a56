"""Queues again whatever the database says is open and the broker does not hold."""

import time

from sqlalchemy import select

from bafis.core.jobs.attempts import WORKER_LOST, Attempts
from bafis.core.jobs.counts import backlogs
from bafis.core.jobs.store import Message
from bafis.core.queue.broker import Broker
from bafis.core.study import Study
from bafis.core.study.schema import tasks


def sweep(study: Study, broker: Broker, job: str | None = None) -> int:
    """Returns how many messages were sent. A second pass right after it sends none."""
    attempts, sent = Attempts(study, broker.settings), 0
    for attempt in attempts.abandoned():
        messages = attempts.fail(attempt, WORKER_LOST)
        broker.send(messages)
        sent += len(messages)
    for queue in backlogs(study, job):
        # The broker is read first: a task that a worker takes meanwhile is then no longer waiting.
        began, held = time.time(), broker.held(queue)
        query = select(*tasks.c["job_id", "id", "queue", "due"]).order_by(tasks.c.id)
        query = query.where(tasks.c.state == "waiting", tasks.c.queue == queue)
        if job:
            query = query.where(tasks.c.job_id == job)
        with study.engine.connect() as connection:
            waiting = [Message(*row) for row in connection.execute(query)]
        lost = [m for m in waiting if m.due <= began and (m.job, str(m.task)) not in held]
        broker.send(lost)
        sent += len(lost)
    return sent
