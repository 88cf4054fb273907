from django_q.models import OrmQ

from evals.models import Run
from evals.runs.requests import JOB, RunRequest, queue_run
from evals.runs.worker import carry_out_runs
from jobs import queue
from tests.support.assistant import HANG, RIGHT


def waiting():
    return [row.task["args"][0] for row in OrmQ.objects.all()]


def test_queued_runs_wake_one_worker_once_they_are_committed(rig, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        for label in ("one", "two"):
            queue_run(namespace=rig.namespace, request=RunRequest(label=label), actor="test")
        assert waiting() == []
    assert waiting() == [JOB.name]


def test_a_stopping_worker_leaves_its_run_to_the_next(rig, monkeypatch, django_capture_on_commit_callbacks):
    rig.add("How many bolts?")
    rig.assistant.script("How many bolts?", HANG, RIGHT)
    queue_run(namespace=rig.namespace, request=RunRequest(), actor="test")
    with monkeypatch.context() as patch, django_capture_on_commit_callbacks(execute=True):
        patch.setattr(queue, "stopping", lambda: bool(rig.assistant.calls))
        carry_out_runs()
    assert Run.objects.get().state == Run.State.RUNNING and JOB.name in waiting()
    carry_out_runs()
    run = Run.objects.get()
    assert (run.state, run.deaths, run.summary.golden.passed) == (Run.State.COMPLETE, 0, 1)
