"""A worker for the tasks that pages hand over."""

from jobs import tasks
from planara_eval.jobs import JOBS


def do_tasks():
    JOBS[tasks.JOB]()


def finished(client, started):
    """The task that a page led to, once a worker has done it."""
    assert "Waiting for a worker" in client.get(started.url).text
    do_tasks()
    return client.get(started.url).context["task"]
