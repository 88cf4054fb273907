import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from integrations.channels.deliveries import send_now
from knowledge.models import DiagnosticTemplate
from knowledge.troubleshooting.ranking import ranked
from knowledge.troubleshooting.sessions import DeclineTest, Report, clear_flag, lower_bound, record
from tenants.roles import Role, Scope
from tenants.scoping import within
from tests.support.diagnostics import add_template

SESSIONS, TEMPLATES = "/api/v1/diagnostic-sessions", "/api/v1/diagnostic-templates"
STEPS = [{"check": "Is pilot water flowing?", "finding": "no"}, {"check": "Is the intake blocked?", "finding": "yes"}]


@pytest.fixture
def template(namespace, embeddings):
    return add_template(namespace)


@pytest.fixture
def post(api_client, template):
    return lambda id="s", **body: api_client.post(SESSIONS, {"id": id, "template": "Overheating", **body})


def test_repeated_and_late_reports_count_once(post, api_client):
    start, end = {"started_at": "2026-01-01T10:00:00Z"}, {"outcome": "confirmed", "ended_at": "2026-01-01T10:05:00Z"}
    assert [post(**body).status_code for body in (start, start, {"steps": STEPS}, end, end)] == [201] + [200] * 4
    assert post(steps=STEPS[:1]).json()["steps"] == STEPS
    post("end first", **end), post("end first", started_at="2026-01-01T10:04:00Z")
    post("untimed", outcome="confirmed"), post("w", outcome="Wrong"), post("a", outcome="abandoned"), post("open")
    [row] = api_client.get(TEMPLATES).json()["results"]
    assert (row["usage_count"], row["success_rate"], row["average_resolution_s"]) == (6, 0.75, 180)


def test_the_given_end_counts_in_whichever_report_it_comes(post, template, client_as):
    post("late", started_at="2026-01-02T10:00:00Z", outcome="confirmed", cause="second")
    post("late", ended_at="2026-01-02T10:01:00Z")
    post("early", started_at="2026-01-01T10:00:00Z", ended_at="2026-01-01T10:03:00Z")
    assert post("early", outcome="confirmed", cause="first").json()["ended_at"] == "2026-01-01T10:03:00Z"
    template.refresh_from_db()
    assert template.average_resolution_s == pytest.approx(120)
    page = client_as(Role.VIEWER).get(f"/admin/knowledge/diagnostictemplate/{template.pk}/")
    assert [session.cause for session in page.context["sessions"]] == ["second", "first"]


def test_old_failures_that_are_reported_late_are_no_fall(post, template):
    for number in range(20):
        post(f"new {number}", outcome="confirmed")
    for number in range(10):
        post(f"old {number}", outcome="wrong", ended_at="2020-01-01T00:00:00Z")
    template.refresh_from_db()
    assert (template.wrong, template.flagged_at) == (10, None)


def test_a_contradiction_is_refused_and_changes_nothing(post, namespace, template):
    add_template(namespace, name="other"), add_template(namespace, name="draft", draft=True)
    post(steps=STEPS, outcome="wrong")
    for body in ({"outcome": "confirmed"}, {"steps": STEPS[1:]}, {"template": "other"}):
        assert post(**body).status_code == 409
    backwards = {"outcome": "confirmed", "ended_at": "2020-01-01T00:00:00Z", "started_at": "2021-01-01T00:00:00Z"}
    for body in ({"template": None}, {"template": "draft"}, {"template": "9" * 30}, {"version": 7}, backwards):
        assert post("new", **body).status_code == 400
    template.refresh_from_db()
    assert (template.usage_count, template.confirmed, template.wrong) == (1, 0, 1)


def test_a_time_is_taken_in_any_zone_but_not_in_any_year(post):
    assert post(started_at="2026-01-02T00:00:00+23:00").json()["started_at"] == "2026-01-01T01:00:00Z"
    for time in ("0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-01:00", 0):
        assert "years 2000 to 2199" in post(ended_at=time).json()["fields"]["ended_at"]


def test_routes_need_the_scope_and_keep_to_the_namespace(template, api_as, outsider):
    body = {"id": "s", "template": template.pk}
    assert api_as(Scope.READ).post(SESSIONS, body).status_code == api_as(Scope.READ).get(TEMPLATES).status_code == 403
    assert api_as(where=outsider).post(SESSIONS, body).status_code == 400
    assert api_as(where=outsider).get(TEMPLATES).json()["results"] == []
    assert api_as(Scope.DIAGNOSTICS).post(SESSIONS, body).status_code == 201


@pytest.mark.django_db(transaction=True)
def test_reports_at_the_same_time_count_once(namespace, template):
    def send(number):
        with within(namespace):
            report = Report(id=number // 4, template="overheating", outcome="confirmed")
            try:
                return record(namespace=namespace, report=report)[1]
            finally:
                connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(send, range(20))) == 5
    template.refresh_from_db()
    assert (template.usage_count, template.confirmed, template.watch["completions"]) == (5, 5, 5)


def test_ranking_trusts_evidence_and_still_tries_the_new(namespace, embeddings, api_client):
    for name, confirmed, wrong in (("lucky", 1, 0), ("proven", 90, 10), ("poor", 50, 50), ("new", 0, 0)):
        row = DiagnosticTemplate.objects.filter(pk=add_template(namespace, name=name).pk)
        row.update(confirmed=confirmed, wrong=wrong, usage_count=confirmed + wrong)
    add_template(namespace, name="horn", symptoms=["The horn is silent"], telemetry=[])

    def names(**asked):
        return [row["name"] for row in api_client.get(TEMPLATES, asked).json()["results"]]

    assert names(symptom="engine overheating") == names(symptom="overheats") == ["proven", "lucky", "new", "poor"]
    assert names(telemetry='{"coolant_c": 60}') == ["horn"]
    firsts = [ranked("engine overheating", session_id=f"s{number}")[0].template.name for number in range(100)]
    assert set(firsts) == {"proven", "new"} and 5 <= firsts.count("new") <= 15
    assert lower_bound(90, 100) == pytest.approx(0.8256, abs=1e-4)


def test_a_fall_is_flagged_once_until_a_person_clears_it(namespace, template, receiver):
    receiver.channel(namespace, "webhook")

    def complete(batch, outcome, count):
        for number in range(count):
            record(namespace=namespace, report=Report(id=f"{batch}{number}", template="overheating", outcome=outcome))
        template.refresh_from_db()
        send_now(namespaces=[namespace])

    complete("a", "confirmed", 30), complete("b", "abandoned", 10)
    assert not template.flagged_at
    complete("c", "wrong", 12)
    assert "against 100% before" in template.flag_reason and len(receiver.got) == 1
    for _ in range(2):
        clear_flag(template=template, actor="ann")
    complete("d", "wrong", 3)
    assert not template.flagged_at and len(receiver.got) == 2


def test_the_test_for_a_decline_is_quick_and_quiet():
    dice = random.Random(1)

    def watched(test, sessions, rate):
        for _ in range(sessions):
            if (test := test.after(dice.random() < rate)).has_fallen:
                break
        return test

    steady = [test for _ in range(300) if not (test := watched(DeclineTest(), 300, 0.9)).has_fallen]
    caught = sum(watched(test, 40, 0.6).has_fallen for test in steady) / len(steady)
    false = sum(watched(test, 200, 0.9).has_fallen for test in steady) / len(steady)
    assert caught >= 0.85 and false <= 0.07


def test_a_start_that_comes_with_the_outcome_replaces_the_assumed_one(post, api_client):
    post(steps=STEPS)
    post(outcome="confirmed", started_at="2026-01-01T10:00:00Z", ended_at="2026-01-01T11:00:00Z")
    assert api_client.get(TEMPLATES).json()["results"][0]["average_resolution_s"] == 3600
    post(started_at="2026-01-01T09:00:00Z")
    assert api_client.get(TEMPLATES).json()["results"][0]["average_resolution_s"] == pytest.approx(7200)
