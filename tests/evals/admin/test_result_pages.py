import re

import pytest
from django.contrib import admin
from django.utils.html import format_html

from evals.admin.results import ResultAdmin
from evals.grading.reviews import answer_digest
from evals.models import Baseline
from evals.reviews import review_answer
from tenants.roles import Role
from tests.support.assistant import RIGHT, WRONG
from tests.support.forms import submit
from tests.support.pages import words


def address(result, action="change"):
    return f"/admin/evals/result/{result.pk}/{action}/?show=unsorted"


def panel(request, result):
    return format_html("<p>A panel on {}</p>", result.query)


@pytest.fixture
def failures(rig):
    rig.add("first", "second", "third", expected_facts=["gasket"])
    rig.assistant.default = "Fit a new seal."
    return list(rig.run().results.all())


def test_a_table_in_an_answer_or_a_source_is_shown_as_a_table(rig, client_as):
    rig.add("q")
    table = "| Part | Remove |\n|---|---|\n| <i>Cover</i> | 3 bolts |"
    rig.assistant.default = {"answer": table, "sources": [{"text": table}]}
    page = client_as(Role.VIEWER).get(address(rig.result("q"))).text
    assert '<td>&lt;i&gt;Cover&lt;/i&gt;</td><td><mark class="pl-mark good" title="Met: 3 bolts">3 bolts</mark>' in page
    assert "<td>&lt;i&gt;Cover&lt;/i&gt;</td><td>3 bolts</td>" in page
    assert "|---|" not in page


def test_a_regression_shows_both_answers_with_the_deciding_words_and_every_attempt(rig, client_as, monkeypatch):
    admin.autodiscover()  # The first one sets the panels, and would undo the patch.
    monkeypatch.setattr(ResultAdmin, "panels", [panel])
    rig.add("q")
    rig.lock()
    rig.assistant.default = {"answer": f"{WRONG} <b>", "sources": [{"title": "Cooling manual", "page": 4}]}
    page = client_as(Role.VIEWER).get(address(rig.result("q")))
    marks = re.findall(r'<mark class="pl-mark (\w+)"[^>]*>(.*?)</mark>', page.text)
    assert marks[:2] == [("good", "3 bolts"), ("bad", "4 bolts")]
    text = words(page)
    assert text.index(RIGHT) < text.index(f"{WRONG} <b>")
    assert "Cooling manual, page 4" in text and "A panel on q" in text
    assert len(page.context["attempts"]) == 4
    assert "Accept" not in text


def test_each_way_of_settling_a_failure_leads_to_the_next(rig, failures, client_as):
    admin, (first, second, third) = client_as(Role.ADMIN), failures
    wording = {"field": "expected_facts", "fact": "gasket", "words": "seal"}
    assert admin.post(address(first, "wording"), wording).url == address(second)
    assert rig.query("first").content["expected_facts"] == [["gasket", "seal"]]
    assert admin.post(address(second, "retire")).url == address(third)
    assert rig.query("second").status == "retired"
    assert "No failure is left to sort" in words(admin.post(address(third, "accept"), follow=True))
    assert [entry.query.text for entry in Baseline.current().entries.all()] == ["third"]
    assert "This answer meets today's checks" in words(admin.get(address(first)))


def test_editing_the_query_comes_back_to_the_result(failures, client_as):
    reviewer = client_as(Role.REVIEWER)
    edit = re.search(r'href="([^"]+)" data-key="e"', reviewer.get(address(failures[0])).text)[1]
    assert submit(reviewer, edit, expected_facts="seal").redirect_chain == [(address(failures[0]), 302)]


def test_a_list_gives_a_reviewers_reason_in_place_of_the_graders(failures, client_as):
    for result, verdict in zip(failures, ("pass", "fail"), strict=False):
        review_answer(result=result, digest=answer_digest(result.first), verdict=verdict, reason="Read", reviewer="kim")
    page = words(client_as(Role.VIEWER).get(f"/admin/evals/run/{failures[0].run_id}/change/"))
    assert "secondFailed by kim: Read" in page and page.count("Expected gasket") == 1
    assert "agrees with reviewers on 1 of 2" in words(client_as(Role.VIEWER).get("/admin/"))


def test_refused_words_stay_in_their_box(rig, failures, client_as):
    wording = {"field": "expected_facts", "fact": "gasket", "words": "washer"}
    page = client_as(Role.REVIEWER).post(address(failures[0], "wording"), wording)
    assert "Use the answer's own words" in words(page) and 'value="washer"' in page.text
    assert rig.query("first").version == 1


@pytest.mark.parametrize(
    ("role", "action"), [(Role.VIEWER, "wording"), (Role.VIEWER, "retire"), (Role.REVIEWER, "accept")]
)
def test_settling_takes_a_role(failures, client_as, role, action):
    assert client_as(role).post(address(failures[0], action)).status_code == 403


def test_only_a_result_of_the_same_query_can_stand_beside_one(failures, client_as):
    page = client_as(Role.VIEWER).get(f"{address(failures[0])}&against={failures[1].pk}&against=x")
    assert page.context["reference"] is None
