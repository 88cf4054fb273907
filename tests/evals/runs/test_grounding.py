"""The test over a whole run: do more answers say what their sources don't?"""

from xml.etree.ElementTree import fromstring

import pytest

from evals.models import Alert, Entry
from tests.evals.runs.test_references import nights
from tests.evals.test_reviews import open_alerts
from tests.support.assistant import BROKEN, RIGHT, WRONG, command

INVENTION = "Wait 45 minutes."
SOURCES = [{"title": "Cooling", "text": "Remove the 3 bolts. Lift the thermostat cover off, and keep the gasket."}]
GROUNDED = {"answer": RIGHT, "sources": SOURCES}
INVENTED = {"answer": f"{RIGHT} {INVENTION}", "sources": SOURCES}
SNIPPETS = [{"title": "Cooling", "snippet": "Remove the"}]


def invent(rig, numbers):
    rig.assistant.scripts = {f"q{number}": [INVENTED] for number in numbers}


@pytest.fixture
def locked(rig):
    """Ten queries, of which the last held an unsupported sentence in the baseline."""
    rig.add_many(10)
    rig.assistant.default = GROUNDED
    invent(rig, [9])
    rig.lock()
    return rig


@pytest.mark.parametrize(("inventing", "code"), [([*range(6), 9], 0), (range(7), 0), ([*range(7), 9], 3)])
def test_it_takes_a_rise_beyond_chance(locked, inventing, code):
    invent(locked, inventing)
    ran = command("nightly_eval")
    assert (ran.code, "Unsupported:" in ran.out) == (code, bool(code))
    assert f"{len(inventing)} of 10 answers hold an unsupported sentence (baseline: 1)." in ran.out


def test_every_report_and_the_channels_give_the_new_sentences(locked, receiver, tmp_path):
    receiver.channel(locked.namespace, severity="critical")
    invent(locked, range(10))
    ran = command("nightly_eval", "--junit", tmp_path / "j.xml", "--markdown", tmp_path / "c.md")
    assert ran.out.count(f"Unsupported: {INVENTION}") == 9
    assert (tmp_path / "c.md").read_text().count(f"Unsupported: `{INVENTION}`") == 9
    assert fromstring((tmp_path / "j.xml").read_text()).get("failures") == "1"
    [got] = receiver.got
    assert got.json["type"] == "eval_unsupported_claims_detected"
    assert got.json["data"]["queries"][0]["reason"] == f"Unsupported: {INVENTION}"
    [run] = command("nightly_eval", "--json").json["runs"]
    assert [(alert["type"], alert["severity"]) for alert in run["alerts"]] == [("unsupported_claims", "critical")]
    assert (run["grounding"]["unsupported"], run["results"][0]["unsupported_sentences"]) == (10, [INVENTION])


def test_the_alert_outlasts_runs_that_do_not_measure_its_queries(locked):
    invent(locked, range(10))
    locked.run()
    locked.assistant.scripts = {}
    locked.assistant.default = f"{RIGHT} {INVENTION}"
    assert "measured in the baseline but not now for 10 answers" in command("nightly_eval").out
    locked.assistant.default = BROKEN
    locked.run()
    assert open_alerts()["unsupported_claims"] == 9
    locked.assistant.default = GROUNDED
    invent(locked, [0, 9])
    locked.assistant.script("q1", RIGHT)
    locked.run()
    assert open_alerts() == {"unsupported_claims": 2}
    invent(locked, [0, 9])
    locked.run()
    assert open_alerts() == {}


def test_a_lock_accepts_the_rise(locked):
    invent(locked, range(10))
    locked.run()
    locked.lock()
    assert (locked.run().exit_code, Alert.objects.get().resolution) == (0, "Baseline 2 was locked.")


def test_an_older_baseline_is_measured_from_its_stored_answers(locked):
    Entry.objects.update(grader="facts 1, checks 1, of old", unsupported=None)
    invent(locked, range(10))
    run = locked.run()
    assert (run.exit_code, run.summary.grounding.baseline_unsupported) == (3, 1)


def test_a_baseline_file_carries_the_figure_only_for_its_own_grader(locked, tmp_path):
    command("export_baseline", "--namespace", "acme", path := tmp_path / "b.json")
    invent(locked, range(10))
    assert command("nightly_eval", "--namespace", "acme", "--baseline", path).code == 3
    path.write_text(path.read_text().replace('"grader": "', '"grader": "older '))
    ran = command("nightly_eval", "--namespace", "acme", "--baseline", path)
    assert (ran.code, "(baseline: not measured)" in ran.out) == (0, True)


def test_a_grounding_check_that_fell_is_not_mended_by_sources_without_text(rig):
    rig.add("q", check_citations=True)
    rig.assistant.default = GROUNDED
    rig.lock()
    assert nights(rig, {**GROUNDED, "sources": SNIPPETS}, INVENTED) == ["unchanged", "regression"]
    rig.assistant.script("q", {**INVENTED, "sources": SNIPPETS})
    ran = command("nightly_eval")
    assert (ran.code, open_alerts()) == (3, {"regression": 1})
    assert "passed 5 of 5 before, 0 of 4 since then, and could not be measured in this run" in ran.out
    assert (nights(rig, GROUNDED), open_alerts()) == (["unchanged"], {})


@pytest.mark.parametrize("sources_at_lock", [SOURCES, SNIPPETS])
def test_an_unmeasured_check_does_not_hold_a_query_that_fell_for_another(rig, sources_at_lock):
    rig.add("q", check_citations=True)
    rig.assistant.default = {"answer": RIGHT, "sources": sources_at_lock}
    rig.lock()
    wrong, right = ({"answer": answer, "sources": SNIPPETS} for answer in (WRONG, RIGHT))
    assert (nights(rig, wrong, right), open_alerts()) == (["regression", "unchanged"], {})
