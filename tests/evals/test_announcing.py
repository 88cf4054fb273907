from evals.models import Alert
from integrations.channels.deliveries import send_due
from integrations.models import Delivery
from tests.evals.test_reviewing import review
from tests.support.assistant import RIGHT, WRONG, command


def test_the_command_alerts_with_no_worker_and_a_staging_run_sends_nothing(rig, receiver):
    rig.add("How many bolts?")
    rig.lock()
    receiver.channel(rig.namespace, severity="info")
    rig.assistant.default = WRONG
    assert command("nightly_eval", "--url", rig.url).code == 3
    assert not Delivery.objects.exists()

    assert command("nightly_eval").code == 3
    got = {one.json["type"]: one.json["data"] for one in receiver.got}
    [query] = got["eval_regression_detected"]["queries"]
    assert query["query"] == "How many bolts?" and "4 bolts" in query["reason"]
    assert (got["eval_run_completed"]["pass_rate"], got["eval_run_completed"]["alerts"]) == (0, ["regression"])


def test_a_regression_is_told_once_and_so_is_its_end(rig, receiver):
    rig.add("How many bolts?")
    rig.lock()
    receiver.channel(rig.namespace)
    for answer in (WRONG, WRONG, RIGHT, RIGHT):
        rig.assistant.default = answer
        command("nightly_eval")
    assert receiver.events == ["eval_regression_detected", "eval_alert_resolved"]


def test_a_channel_that_fails_is_reported_and_leaves_the_exit_code(rig, receiver):
    rig.add("How many bolts?")
    receiver.channel(rig.namespace, severity="info")
    receiver.statuses = [404]
    ran = command("nightly_eval", "--json")
    assert ran.code == 0 and ran.json["runs"] and "eval_run_completed did not reach webhook" in ran.err


def test_200_regressions_make_one_short_message_with_counts_and_a_link(rig, receiver):
    rig.add(*(f"<!channel> <b>{number}</b>" for number in range(200)))
    rig.lock()
    receiver.channel(rig.namespace, "slack", severity="critical")
    rig.assistant.default = WRONG
    rig.run()
    send_due()
    [got] = receiver.got
    *plain, link = (block["text"] for block in got.json["blocks"])
    assert len(got.body) < 2000 and {text["type"] for text in plain} == {"plain_text"}
    assert "200" in plain[1]["text"] and "<!channel> <b>" in plain[2]["text"] and "and 195 more" in plain[2]["text"]
    assert f"/admin/evals/alert/{Alert.objects.get(type='regression').pk}/change/" in link["text"]
    assert "<!channel>" not in link["text"] + got.json["text"]


def test_a_reviewers_fail_is_told_with_its_reason(rig, receiver):
    rig.add("pump")
    rig.lock()
    receiver.channel(rig.namespace)
    rig.assistant.default = f"{RIGHT} Leave it running."
    review(rig.result("pump"), "fail", "Dangerous")
    send_due()
    assert receiver.got[0].json["data"]["queries"][0]["reason"] == "a reviewer's approval: reviewer: Dangerous"
