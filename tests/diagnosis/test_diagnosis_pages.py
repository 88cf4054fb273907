import csv
import io

import pytest
from django.urls import reverse

from diagnosis.diagnoses import diagnose_due
from diagnosis.gaps import gaps
from diagnosis.models import Diagnosis
from evals.models import Run
from tenants.roles import Role
from tests.support.assistant import BROKEN, RIGHT, WRONG, command
from tests.support.manuals import shelve
from tests.support.outboard import SECTIONS, diagnosed, reply
from tests.support.tasks import finished

START = "admin:diagnosis_diagnosis_start"


@pytest.fixture
def regressed(rig):
    """One query regresses, and one has always failed."""
    rig.add("regresses", "never passed")
    rig.assistant.script("never passed", WRONG)
    rig.lock()
    rig.assistant.default = reply(WRONG, "thermostat")
    return rig.run()


def test_a_regression_is_flagged_and_diagnosed_once_by_itself(rig, regressed, client_as):
    client, flagged = (
        client_as(Role.VIEWER),
        reverse("admin:evals_query_changelist") + "?outcome=flagged",
    )
    page = client.get(flagged).text
    assert "regresses" in page and ">Investigate<" in page and "never passed" not in page
    diagnose_due()
    diagnosis = Diagnosis.objects.get()
    assert (diagnosis.query.text, diagnosis.root_cause, diagnosis.state) == ("regresses", "generation", "done")
    diagnose_due()
    assert Diagnosis.objects.get().finished_at == diagnosis.finished_at
    page = client.get(reverse("admin:diagnosis_diagnosis_change", args=[diagnosis.pk]), follow=True).text
    assert "own source “Cooling &gt; Thermostat” states it" in page and "Diagnose again" not in page
    rig.assistant.default = RIGHT
    rig.run()
    assert "regresses" not in client.get(flagged).text


def test_many_failures_are_queued_by_a_worker(regressed, client_as, monkeypatch):
    monkeypatch.setattr("diagnosis.admin.diagnoses.QUICK_FAILURES", 1)
    client = client_as(Role.REVIEWER)
    task = finished(client, client.post(reverse(START), {"run": regressed.pk}))
    assert (task.summary, Diagnosis.objects.count()) == ("A worker will diagnose 2 failures.", 2)


def test_a_reviewer_has_a_result_or_a_run_diagnosed(rig, regressed, client_as):
    client, result = client_as(Role.REVIEWER), regressed.results.get(query__text="never passed")
    assert client_as(Role.VIEWER).post(reverse(START), {"run": regressed.pk}).status_code == 403
    assert "Waiting for a worker" in client.post(reverse(START), {"result": result.pk}, follow=True).text
    assert Diagnosis.objects.get().result == result
    diagnose_due()
    assert "2 waiting" in client.post(reverse(START), {"run": regressed.pk}, follow=True).text
    diagnose_due()
    page = client.get(reverse("admin:evals_run_change", args=[regressed.pk])).text
    assert "Generation 1" in page and "Unknown 1" in page
    assert client.post(reverse(START), {"run": "x"}).status_code == 404


def test_the_list_offers_the_run_that_ended_last(rig, client_as):
    client, address = client_as(Role.REVIEWER), reverse("admin:diagnosis_diagnosis_changelist")
    assert client.get(address).context["failures"] == 0
    rig.add("fails")
    rig.assistant.default = WRONG
    first, last = rig.run(), rig.run()
    Run.objects.filter(pk=first.pk).update(created_at=last.finished_at)
    assert client.get(address).context["run"] == last


def test_another_tenant_cannot_have_a_run_diagnosed(regressed, outsider, client_as):
    assert client_as(Role.ADMIN, outsider).post(reverse(START), {"run": regressed.pk}).status_code == 404
    assert not Diagnosis.objects.exists()


def test_gaps_reach_the_writers_as_text_until_their_query_passes(rig, embeddings, client_as, tmp_path):
    shelve(rig.namespace, SECTIONS)
    query = '=HYPERLINK("x") steering'
    diagnosed(rig, query, "open the bleed valve", reply("No idea.", "battery"))
    client = client_as(Role.VIEWER)
    assert "open the bleed valve" in client.get(reverse("admin:diagnosis_diagnosis_gaps")).text
    data = client.get(reverse("admin:diagnosis_diagnosis_download")).content
    [row] = csv.DictReader(io.StringIO(data.decode("utf-8-sig")))
    assert (row["Gap"], row["Missing"], row["Question"]) == ("Content", "open the bleed valve", f"'{query}")

    rig.assistant.script(query, BROKEN)
    rig.run()
    assert "Content: open the bleed valve" in command("documentation_gaps", "--namespace", "acme").out
    command("documentation_gaps", "--namespace", "acme", "--csv", tmp_path / "gaps.csv")
    assert (tmp_path / "gaps.csv").read_bytes() == data
    rig.assistant.script(query, "Open the bleed valve.")
    rig.run()
    assert gaps() == []
