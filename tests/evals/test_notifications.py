from datetime import timedelta

import pytest
from django.utils import timezone

from core.errors import Refused
from evals.models import Alert
from integrations.channels.deliveries import send_again, send_due
from integrations.models import Channel, Delivery
from planara_eval.operations.retention import prune
from tests.evals.test_reviews import review
from tests.support.assistant import RIGHT, WRONG, command
from tests.support.receiver import Receiver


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


def told(receiver):
    messages = [one.json["data"] for one in receiver.got]
    return [(one["status"], sorted(query["query"] for query in one["queries"])) for one in messages]


def night(rig, *wrong):
    rig.assistant.scripts = {query: [WRONG] for query in wrong}
    rig.run()
    send_due()


@pytest.fixture
def guarded(rig):
    # Enough steady queries that the pass rate raises no alert of its own.
    rig.add("a", "b", "c")
    rig.add_many(40)
    rig.lock()
    return rig


@pytest.mark.parametrize("absence", ["404", "added later", "switched off"])
@pytest.mark.parametrize("then", [("a",), ("a", "c")])
def test_a_channel_that_missed_an_alert_hears_of_it_once_as_it_stands(guarded, receiver, serve, absence, then):
    steady = Receiver(serve)
    steady.channel(guarded.namespace, name="steady")
    if absence != "added later":
        receiver.channel(guarded.namespace, enabled=absence != "switched off")
    receiver.statuses = [404] * 9
    night(guarded, "a", "b")
    receiver.statuses, receiver.got = [], []
    Channel.objects.update(enabled=True)
    if absence == "added later":
        receiver.channel(guarded.namespace)
    for wrong in (then, then, ()):
        night(guarded, *wrong)
    assert told(receiver) == [("opened", list(then)), ("resolved", [])]
    assert told(steady) == [("opened", ["a", "b"]), *[("worsened", ["c"])] * ("c" in then), ("resolved", [])]


def test_a_channel_that_missed_only_a_worsening_hears_of_that(guarded, receiver):
    receiver.channel(guarded.namespace)
    night(guarded, "a")
    receiver.statuses = [404]
    for _ in range(3):
        night(guarded, "a", "b")
    assert told(receiver) == [("opened", ["a"]), ("worsened", ["b"]), ("worsened", ["a", "b"])]


def test_no_channel_hears_the_end_of_an_alert_that_it_never_heard_of(guarded, receiver):
    receiver.channel(guarded.namespace)
    receiver.statuses = [404]
    night(guarded, "a")
    receiver.channel(guarded.namespace, name="late")
    guarded.assistant.scripts = {}
    assert command("nightly_eval").err.count("did not reach") == 0
    assert told(receiver) == [("opened", ["a"])]
    for delivery in Delivery.objects.all():
        with pytest.raises(Refused, match=r"later news|never heard"):
            send_again(delivery=delivery, actor="ann")


def test_a_message_that_still_waits_or_is_old_is_not_repeated(guarded, receiver):
    receiver.channel(guarded.namespace)
    guarded.assistant.scripts = {"a": [WRONG]}
    guarded.run()
    night(guarded, "a")
    Delivery.objects.update(finished_at=timezone.now() - timedelta(days=9))
    prune(days=5)
    night(guarded, "a")
    night(guarded)
    assert told(receiver) == [("opened", ["a"]), ("resolved", [])]
