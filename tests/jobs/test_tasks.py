from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from core.errors import Refused
from diagnosis.models import Calibration, Proposal
from jobs import files, leases, queue
from jobs.models import FilePart, Task
from jobs.tasks import (
    all_or_nothing,
    cancel_task,
    carry_out_due,
    files_of,
    offer_file,
    report,
    request_task,
    start_saving,
)
from knowledge.models import QuestionRequest
from tenants.roles import Role
from tenants.scoping import within
from tests.support.pages import words
from tests.support.processes import wait_until
from tests.support.samples import populate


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


@pytest.mark.django_db(transaction=True)
def test_work_in_one_transaction_can_be_cancelled_to_the_last(ask, namespace):
    def cancel(task):
        with within(namespace), closing(connection):
            cancel_task(task=task, actor="ada")

    @all_or_nothing("Saving")
    def work(task):
        Calibration.objects.create(namespace=namespace)
        with ThreadPoolExecutor() as other:
            other.submit(cancel, task).result()
        return "Saved."

    ask()
    carry_out_due({"test": work})
    assert Task.objects.get().is_cancelled and not Calibration.objects.exists()


def test_files_come_back_whole_and_those_given_go_when_the_task_ends(namespace, client_as, monkeypatch):
    monkeypatch.setattr(files, "PART_BYTES", 4)
    given = [("a", bytes(range(250, 256)) * 2), ("empty", b""), ("b", b"xyz")]
    task = request_task(namespace=namespace, kind="test", subject="s", title="T", page="/", actor="ada", given=given)
    assert files_of(task) == given
    carry_out_due({"test": lambda task: offer_file(task, "all", (data for _, data in files_of(task)))})
    download = client_as(Role.VIEWER).get(f"/admin/jobs/task/{task.pk}/download/")
    assert download.getvalue() == given[0][1] + b"xyz"
    assert set(FilePart.objects.values_list("file", flat=True)) == {FilePart.OUTPUT}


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


@pytest.mark.parametrize(
    ("model", "page"),
    [
        (Calibration, "/admin/diagnosis/calibration/"),
        (QuestionRequest, "/admin/knowledge/question/"),
        (Proposal, "/admin/diagnosis/fix/"),
    ],
)
def test_other_queued_work_is_cancelled_on_its_own_page(namespace, client_as, model, page):
    populate(namespace, "ours")
    model.objects.update(state="waiting")
    admin = client_as(Role.ADMIN)
    assert ">Cancel</button>" in admin.get(page).text
    shown = admin.post(f"{page}cancel/" if model is Proposal else page, {"cancel": "1"}, follow=True).text
    assert "Cancelled by acme-admin." in shown and ">Cancel</button>" not in shown


@pytest.mark.django_db(transaction=True)
def test_a_worker_notices_that_its_row_was_cancelled(namespace, monkeypatch, caplog):
    def work(row):
        leases.stop_if_lost()
        leases.cancel(Calibration.objects.all(), actor="ada")
        wait_until(leases.is_lost)
        leases.stop_if_lost()
        pytest.fail("It went on.")

    monkeypatch.setattr(leases, "RENEW_EVERY_S", 0.01)
    Calibration.objects.create(namespace=namespace)
    leases.work_through(queue.Job("calibration"), Calibration, work)
    assert Calibration.objects.get().error == "Cancelled by ada." and not caplog.records and not leases.is_lost()
