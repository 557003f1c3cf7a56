"""Runs the tasks of jobs. Only `broker` and `worker` need the queue extra: Celery on Redis."""
