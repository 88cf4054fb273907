from evals.models import Query
from tenants.roles import Role
from tests.support.forms import errors_in, submit
from tests.support.scenarios import OVERHEATING, Diagnostician

ADD = "/admin/evals/query/add/"


def test_a_scenario_is_edited_tried_and_its_result_read(rig, serve, browser):
    assistant = Diagnostician(rig, serve)
    rig.lock()
    assistant.fault = "wasted check"
    result = rig.result(OVERHEATING["query"])
    browser.log_in(rig.namespace)
    page = browser.visit(f"/admin/evals/result/{result.pk}/change/")
    assert "Is the paint scratched?" in page.locator(".ev-first-fault").first.inner_text()

    page = browser.visit(f"/admin/evals/query/{assistant.query.pk}/change/")
    page.get_by_role("button", name="Add a step").click()
    added = page.locator(".pl-steps li").last
    added.get_by_label("Check").fill("Is the paint scratched?\nAny <b>scratches</b>?")
    added.get_by_label("What the technician finds").fill("No.")
    page.get_by_role("button", name="Move up").last.click()
    page.get_by_role("button", name="Remove").first.click()
    page.get_by_role("button", name="Try it now").click()
    page.get_by_text("It first went wrong in turn 2").wait_for()
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_text("Saved “").wait_for()
    new = {"check": ["Is the paint scratched?", "Any <b>scratches</b>?"], "finding": "No.", "rules_out": []}
    scenario = OVERHEATING["scenario"]
    assert Query.objects.get().content["scenario"] == {**scenario, "steps": [new, scenario["steps"][1]]}
    assert (
        "Is pilot water flowing? → No water" in browser.visit(f"/admin/evals/query/{result.query_id}/change/").content()
    )


def test_a_conversation_in_plain_words_is_shown(rig, client_as):
    rig.add(OVERHEATING["query"], expected_facts=[], scenario=OVERHEATING["scenario"])
    rig.assistant.default = "| Cause |\n|---|\n| Worn impeller |"
    page = client_as(Role.VIEWER).get(f"/admin/evals/result/{rig.result(OVERHEATING['query']).pk}/change/")
    assert "Technician:" in page.text and "<td>Worn impeller</td>" in page.text


def test_a_half_filled_scenario_is_refused_and_kept(client_as):
    client = client_as(Role.REVIEWER)
    step = {"scenario.steps.check": "Is it lit?", "scenario.steps.finding": "", "scenario.steps.rules_out": ""}
    page = submit(client, ADD, query="Dark", **step)
    assert errors_in(page) == {"scenario.steps": "The finding of step 1 is empty. Fill it in."}
    assert "Is it lit?" in page.text
    page = submit(client, ADD, query="Dark", **step | {"scenario.steps.finding": "No"})
    assert list(errors_in(page)) == ["scenario.diagnosis"]
