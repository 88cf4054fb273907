"""Every job of the tick, on what a night leaves behind."""

import sys
from importlib import import_module

from django.apps import apps
from django.utils.module_loading import import_string
from django_q.models import OrmQ, Schedule

from diagnosis.models import Diagnosis, Proposal
from evals.runs.requests import JOB, RunRequest, queue_run
from jobs import queue
from planara_eval.jobs import JOBS, perform, tick
from tenants.scoping import within
from tests.support.assistant import WRONG, Rig


def test_every_job_finds_its_work_with_no_namespace_in_scope(outsider, serve, receiver, embeddings, caplog):
    with within(outsider):
        rig = Rig.connect(outsider, serve)
        rig.add("How many bolts?")
        rig.lock()
        receiver.channel(outsider)
        rig.assistant.default = WRONG
        rig.run()
    for work in JOBS.values():
        work()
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
    done, due = set(), {JOB.name}
    while due:
        with django_capture_on_commit_callbacks(execute=True):
            perform(job := due.pop())
        done.add(job)
        due = {row.task["args"][0] for row in OrmQ.objects.all()} - done
    assert (Diagnosis.objects.get().state, Proposal.objects.get().state) == ("done", "done")


def test_every_job_is_in_the_table_so_that_the_tick_finds_its_work_after_a_crash():
    names = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    assert {job for found in names for job in list(found.values()) if type(job) is queue.Job} == set(JOBS)


def test_the_schedule_and_tasks_of_an_earlier_release_name_no_function_that_is_gone(db):
    Schedule.objects.create(name="tick", func="planara_eval.tick.tick")
    OrmQ.objects.create(key="planara", payload="a task for tenants.work.perform")
    import_module("planara_eval.migrations.0001_job_names").rename_functions(apps, None)
    assert import_string(Schedule.objects.get().func) is tick
    assert not OrmQ.objects.exists()
