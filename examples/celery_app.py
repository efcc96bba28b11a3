"""Celery tasks that report clicks without waiting for the server.

    CELERY_BROKER_URL=redis://127.0.0.1 celery --app celery_app worker

Each worker process makes its own client, on its first task, since gRPC does not survive a fork.
What is in its buffer is sent before it exits, also when Celery recycles it.
"""

import functools
import os

from celery import Celery

from betabucket import Client, UpdateBuffer

app = Celery("clicks", broker=os.environ["CELERY_BROKER_URL"])


@functools.cache
def clicks() -> UpdateBuffer:
    client = Client(os.environ.get("BETABUCKET_ADDRESS", "127.0.0.1:50051"))
    return client.bandit("feed").buffered()


@app.task(name="report_click")
def report_click(decision_id: str, clicked_at: float) -> None:
    """`clicked_at` keeps the time spent in the queue from making the click late."""
    clicks().update(decision_id, 1, occurred_at=clicked_at)
