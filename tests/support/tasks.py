"""A worker for the tasks that pages hand over."""

from jobs import tasks
from planara_eval.jobs import JOBS


def do_tasks():
    JOBS[tasks.JOB]()
