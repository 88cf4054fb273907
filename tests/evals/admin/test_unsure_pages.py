import re

import pytest

from evals.models import Alert, AnswerReview, Run
from tenants.roles import Role
from tests.evals.runs.test_grounding import INVENTED, INVENTION
from tests.evals.test_reviews import open_alerts
from tests.support.assistant import OFF, SURE, TORQUE, UNSURE
from tests.support.forms import submit
from tests.support.pages import words
from tests.support.people import logged_in, member

UNSURE_PAGE, SETTLE = "/admin/evals/answerreview/unsure/", "/admin/evals/answerreview/settle/"


@pytest.fixture
def run(rig):
    """Three queries that passed in the baseline, and are unsure now."""
    rig.add("first", "second", "third", **TORQUE)
    rig.assistant.default = SURE
    rig.lock()
    rig.assistant.default = UNSURE
    return rig.run()


def settle(client, page, verdict):
    form = {"result": page.context["result"].pk, "digest": page.context["digest"], "verdict": verdict}
    return client.post(SETTLE, form, follow=True)


def test_one_key_settles_each_answer_and_shows_the_next(browser, rig, run):
    page = browser.log_in(rig.namespace, Role.REVIEWER)
    page.get_by_text("3 unsure answers to review").click()
    # The keys work only once the page's script has run.
    page.wait_for_url(f"**{UNSURE_PAGE}*")
    assert page.inner_text("mark.warn") == "25"
    assert SURE in page.inner_text("#content")
    for query, key in [("first", "j"), ("second", "y"), ("third", "n"), ("first", "y")]:
        assert page.inner_text("h2.ev-title") == query
        with page.expect_navigation():
            page.keyboard.press(key)
    assert "Nothing is left to review" in page.inner_text("#content")
    assert [result.outcome for result in run.results.all()] == ["passed", "passed", "failed"]
    assert (Run.latest().exit_code, open_alerts()) == (3, {"regression": 1})


def test_the_run_the_result_and_the_alert_lead_to_it(run, client_as):
    viewer, result = client_as(Role.VIEWER), run.results.first()
    for kind, pk in [("run", run.pk), ("result", result.pk), ("alert", Alert.objects.get().pk)]:
        assert f"{UNSURE_PAGE}?result={result.pk}" in viewer.get(f"/admin/evals/{kind}/{pk}/change/").text


def test_only_a_reviewer_of_this_namespace_gives_a_verdict(run, client_as, outsider):
    viewer, rival = client_as(Role.VIEWER), logged_in(member(outsider, Role.ADMIN))
    page = viewer.get(UNSURE_PAGE)
    assert SETTLE not in page.text
    assert (settle(viewer, page, "pass").status_code, settle(rival, page, "pass").status_code) == (403, 404)
    assert rival.get(f"{UNSURE_PAGE}?result={page.context['result'].pk}").status_code == 404
    assert "Choose right or wrong" in words(settle(client_as(Role.REVIEWER), page, "needs_review"))
    assert not AnswerReview.objects.exists()


def test_each_unsure_wording_is_asked_about_once(rig, client_as):
    rig.add("q", **TORQUE)
    rig.assistant.script("q", OFF, UNSURE, "Turn it to 25.")
    earlier = rig.result("q")
    rig.assistant.script("q", UNSURE, "Turn it to 25.")
    rig.run()
    reviewer, asked = client_as(Role.REVIEWER), []
    page = reviewer.get(UNSURE_PAGE)
    while "result" in page.context:
        asked.append(page.context["today"]["reply"].answer)
        page = settle(reviewer, page, "fail")
    assert (asked, open_alerts()) == ([UNSURE, "Turn it to 25."], {"new_failure": 1})
    assert "Nothing is left" in words(reviewer.get(f"{UNSURE_PAGE}?result={earlier.pk}"))


def test_a_verdict_in_a_staging_run_settles_the_latest_run_too(rig, run, client_as):
    staged, reviewer = rig.result("second", url=rig.url), client_as(Role.REVIEWER)
    settle(reviewer, reviewer.get(f"{UNSURE_PAGE}?result={staged.pk}"), "pass")
    assert (open_alerts(), reviewer.get(UNSURE_PAGE).context["left"]) == ({"needs_review": 2}, 2)


def test_an_edited_or_retired_query_is_not_asked_about(rig, run, client_as):
    rig.edit("first", expected_facts=["25"])
    rig.edit("second", status="retired")
    page = client_as(Role.VIEWER).get(UNSURE_PAGE)
    assert (page.context["result"].query.text, page.context["left"]) == ("third", 1)


def test_a_result_marks_unsupported_sentences_and_names_each_reader(rig, client_as):
    rig.add("q")
    rig.assistant.default = INVENTED
    page = client_as(Role.VIEWER).get(f"/admin/evals/result/{rig.result('q').pk}/change/")
    assert re.findall(r'title="Unsupported[^>]*>(.*?)</mark>', page.text) == [INVENTION]
    assert "3 bolts · read by the rules" in words(page)


def test_a_claim_is_made_optional_and_the_form_keeps_that(rig, client_as):
    drain, bolts = "Drain the coolant, the oil and the fuel", "Remove the 3 bolts"
    [query] = rig.add("How do I open it?", expected_facts=[], reference_answer=f"{drain}. {bolts}.")
    reviewer, address = client_as(Role.REVIEWER), f"/admin/evals/query/{query.pk}/"

    def mark(claim, optional):
        return words(reviewer.post(f"{address}claim/", {"claim": claim, "optional": optional}, follow=True))

    assert "Make it needed" in mark(drain, "yes")
    submit(reviewer, f"{address}change/", tags="cooling")
    assert (rig.query(query.text).spec.optional_claims, rig.query(query.text).version) == ((drain,), 3)
    assert "last needed claim" in mark(bolts, "yes")
    assert "no longer makes this claim" in mark("Another", "yes")
    mark(drain, "")
    assert rig.query(query.text).fingerprint == query.fingerprint
