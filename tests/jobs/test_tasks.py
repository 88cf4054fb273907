from datetime import timedelta

import pytest
from django.utils import timezone

from core.errors import Refused
from jobs import queue
from jobs.models import Task
from jobs.tasks import cancel_task, carry_out_due, report, request_task, start_saving
from tenants.roles import Role
from tests.support.pages import words


@pytest.fixture
def ask(namespace):
    def request(subject="one", actor="acme-reviewer"):
        return request_task(
            namespace=namespace, kind="test", subject=subject, title="Counting", page="/admin/", actor=actor
        )

    return request


def test_a_page_shows_progress_and_cancelling_stops_the_work_before_it_saves(ask, client_as):
    page, reviewer, saved = f"/admin/jobs/task/{ask().pk}/", client_as(Role.REVIEWER), []
    assert "Waiting for a worker" in words(reviewer.get(f"{page}change/"))

    def work(task):
        report("Queries", 3, 1200)
        saved.append(words(reviewer.get(f"{page}change/")))
        saved.append(client_as(Role.VIEWER).post(f"{page}cancel/").status_code)
        reviewer.post(f"{page}cancel/")
        start_saving()
        saved.append("saved")

    carry_out_due({"test": work})
    assert "Queries: 3 of 1,200" in saved[0] and saved[1:] == [403]
    assert "Counting: not done. Cancelled by acme-reviewer." in words(reviewer.get(f"{page}change/"))


def test_a_task_that_has_begun_to_save_cannot_be_cancelled(ask):
    def work(task):
        start_saving()
        with pytest.raises(Refused, match="begun to save"):
            cancel_task(task=task, actor="ada")
        return "Counted."

    ask()
    carry_out_due({"test": work})
    assert list(Task.objects.values_list("state", "summary")) == [("done", "Counted.")]


def test_a_subject_has_one_waiting_task_and_old_ones_go(ask):
    ask()
    with pytest.raises(Refused, match="under way already"):
        ask()
    Task.objects.update(state="done", finished_at=timezone.now() - timedelta(days=2))
    new = ask()
    carry_out_due({"test": lambda task: ""})
    assert list(Task.objects.all()) == [new]


def test_a_cluster_that_stops_leaves_the_task_to_the_next(ask, monkeypatch):
    def work(task):
        monkeypatch.setattr(queue, "stopping", lambda: True)
        report("Queries")

    ask()
    carry_out_due({"test": work})
    assert list(Task.objects.values_list("state", "attempts", "lease")) == [("waiting", 0, None)]
