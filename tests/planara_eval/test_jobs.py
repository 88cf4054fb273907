"""Every job of the tick, on what a night leaves behind."""

from django.utils.module_loading import import_string
from django_q.models import OrmQ

from diagnosis.models import Diagnosis, Proposal
from evals.runs.requests import JOB, RunRequest, queue_run
from jobs import queue
from tenants.scoping import within
from tests.support.assistant import WRONG, Rig


def test_every_job_finds_its_work_with_no_namespace_in_scope(outsider, serve, receiver, embeddings, settings, caplog):
    with within(outsider):
        rig = Rig.connect(outsider, serve)
        rig.add("How many bolts?")
        rig.lock()
        receiver.channel(outsider)
        rig.assistant.default = WRONG
        rig.run()
    for job in settings.PLANARA_JOBS:
        import_string(job)()
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
    with within(outsider):
        assert (receiver.events[0], Diagnosis.objects.get().state) == ("eval_regression_detected", "done")


def test_a_regression_is_diagnosed_and_a_fix_sought_with_no_tick(
    rig, embeddings, monkeypatch, django_capture_on_commit_callbacks
):
    monkeypatch.setattr(queue.connection, "close", lambda: None)
    rig.add("How many bolts?")
    rig.lock()
    rig.assistant.default = WRONG
    queue_run(namespace=rig.namespace, request=RunRequest(), actor="test")
    done, due = set(), {JOB}
    while due:
        with django_capture_on_commit_callbacks(execute=True):
            queue.perform(job := due.pop())
        done.add(job)
        due = {row.task["args"][0] for row in OrmQ.objects.all()} - done
    assert (Diagnosis.objects.get().state, Proposal.objects.get().state) == ("done", "done")


def test_follow_ups_are_jobs(settings):
    for job, follow_ups in settings.PLANARA_FOLLOW_UPS.items():
        assert {job, *follow_ups} <= set(settings.PLANARA_JOBS)
