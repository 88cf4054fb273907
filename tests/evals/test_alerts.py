import pytest

from evals import results
from evals.baselines import accept_results
from evals.models import Alert, AlertEvent
from evals.runs.leases import fail_run
from evals.runs.requests import RunRequest, queue_run
from tests.support.assistant import BROKEN, RIGHT, WRONG, command


def raised(run):
    return [(alert.type, alert.severity) for alert in run.alerts]


def events(kind="regression"):
    return list(AlertEvent.objects.filter(alert__type=kind).values_list("kind", flat=True))


@pytest.fixture
def locked(rig):
    rig.add_many(20)
    rig.lock()
    return rig


def test_one_alert_names_every_regression_and_pages_again_only_when_one_joins(locked):
    locked.assistant.script("q0", WRONG)
    locked.assistant.script("q1", WRONG)
    assert raised(locked.run()) == raised(locked.run()) == [("regression", "critical")]
    assert events() == ["opened"]
    locked.assistant.script("q2", WRONG)
    locked.run()
    assert events() == ["opened", "worsened"]
    assert Alert.objects.get().query_ids == [locked.query(text).pk for text in ("q0", "q1", "q2")]


def test_a_query_leaves_by_passing_but_not_by_an_error_or_a_flaky_night(locked):
    for replies in ([WRONG], [BROKEN], [WRONG, RIGHT, WRONG], [RIGHT, RIGHT, WRONG], [WRONG]):
        locked.assistant.script("q0", *replies)
        locked.run()
        assert events() == ["opened"]
    locked.assistant.script("q0", RIGHT)
    locked.run()
    assert events() == ["opened", "resolved"]


@pytest.mark.parametrize("settle", [lambda rig: rig.edit("q0", status="retired"), lambda rig: rig.lock()])
def test_retiring_or_locking_empties_an_alert(locked, settle):
    locked.assistant.script("q0", WRONG)
    locked.run()
    settle(locked)
    assert events() == ["opened", "resolved"]


def test_regressions_are_named_though_the_pass_rate_is_level(rig):
    rig.add_many(10)
    rig.assistant.default = lambda query: WRONG if query in ("q0", "q1", "q2") else RIGHT
    rig.lock()
    rig.assistant.default = lambda query: WRONG if query in ("q3", "q4", "q5") else RIGHT
    run = rig.run()
    assert run.summary.golden.pass_rate == run.summary.baseline_pass_rate == 0.7
    assert [result.query.text for result in run.results.filter(change="regression")] == ["q3", "q4", "q5"]
    assert (run.summary.changes["improvement"], run.exit_code) == (3, 3)


@pytest.mark.parametrize(("flips", "expected"), [(6, []), (7, [("pass_rate_drop", "warning")])])
def test_a_pass_rate_drop_takes_seven_flips_of_first_answers(locked, flips, expected):
    for number in range(flips):
        locked.assistant.script(f"q{number}", WRONG, RIGHT)
    run = locked.run()
    assert (raised(run), run.exit_code) == (expected, 3 if expected else 0)


def test_a_significant_drop_of_five_points_or_less_is_no_alert(rig):
    rig.add_many(160)
    rig.lock()
    for number in range(8):
        rig.assistant.script(f"q{number}", WRONG, RIGHT)
    assert raised(rig.run()) == []


def test_errors_are_no_regression_and_no_drop_in_the_pass_rate(locked):
    locked.assistant.default = lambda query: BROKEN if int(query[1:]) % 2 else RIGHT
    run = locked.run()
    assert (raised(run), run.exit_code) == ([("run_failed", "critical")], 4)


def test_run_failed_is_a_warning_up_to_five_percent_and_ends_when_answers_return(locked):
    locked.assistant.script("q0", BROKEN)
    assert raised(locked.run()) == [("run_failed", "warning")]
    locked.assistant.script("q1", BROKEN)
    assert raised(locked.run()) == [("run_failed", "critical")]
    locked.assistant.scripts.clear()
    locked.run()
    assert events("run_failed") == ["opened", "worsened", "resolved"]


def test_worse_wins_over_could_not_tell(locked):
    locked.assistant.script("q0", BROKEN)
    locked.assistant.script("q1", WRONG)
    assert locked.run().exit_code == 3


def test_a_confidence_drop_warns_with_exit_0_until_confidence_returns(locked):
    locked.assistant.script("q0", {"answer": RIGHT, "confidence": 0.3})
    run = locked.run()
    assert (raised(run), run.exit_code) == ([("confidence_drop", "warning")], 0)
    locked.run()
    assert events("confidence_drop") == ["opened"]
    locked.assistant.scripts.clear()
    locked.run()
    assert events("confidence_drop") == ["opened", "resolved"]


def test_nothing_to_run_pages_once_and_ends_with_the_first_query(rig):
    rig.run(), rig.run()
    rig.add("q")
    rig.run()
    assert events("run_failed") == ["opened", "resolved"]


def test_a_dead_target_is_no_pass_even_with_no_golden_query(rig):
    rig.add("q", status="trial")
    rig.assistant.default = BROKEN
    assert rig.run().exit_code == 4


@pytest.mark.parametrize("then", ["passes", "is accepted"])
def test_a_lock_that_leaves_a_query_out_leaves_its_regression_open(locked, then):
    locked.assistant.script("q0", WRONG)
    locked.run()
    locked.assistant.script("q0", BROKEN)
    locked.run()
    locked.lock(leave_out_errors=True)
    assert (events(), events("run_failed")) == (["opened"], ["opened", "resolved"])
    locked.assistant.script("q0", RIGHT if then == "passes" else WRONG)
    locked.run() if then == "passes" else locked.lock()
    assert events() == ["opened", "resolved"]


@pytest.mark.parametrize("which", ["older", "staging"])
def test_locking_another_run_than_the_latest_resolves_nothing(locked, which):
    older = locked.run()
    locked.assistant.script("q0", WRONG)
    locked.run()
    locked.assistant.script("q0", RIGHT)
    named = older if which == "older" else locked.run(url=locked.url)
    assert "open alerts stay as they are" in command("lock_baseline", "--namespace", "acme", "--run", named.pk).out
    locked.assistant.script("q0", WRONG)
    assert (locked.run().exit_code, events()) == (3, ["opened"])


def test_accepting_an_old_failure_leaves_todays_alert_to_the_next_run(locked):
    runs = []
    for reply in (WRONG, RIGHT, WRONG):
        locked.assistant.script("q0", reply)
        runs.append(locked.run())
    accept_results(run=runs[0], query_ids=[locked.query("q0").pk], actor="ann")
    assert events() == ["opened", "resolved", "opened"]
    assert results.listed(runs[2], results.ResultSelection("unsorted")).count() == 1
    assert locked.run().exit_code == 0
    assert "fails as the baseline accepts" in Alert.objects.first().resolution


def test_a_lock_does_not_resolve_the_crash_of_a_later_run(locked):
    locked.assistant.script("q0", BROKEN)
    locked.run()
    fail_run(run=queue_run(namespace=locked.namespace, request=RunRequest(), actor="ann"), reason="It crashed.")
    assert command("lock_baseline", "--namespace", "acme", "--leave-out-errors").code == 0
    assert Alert.objects.get(resolved_at=None).message == "It crashed."


def test_an_alert_counts_the_queries_that_it_holds(locked):
    def after(**replies):
        locked.assistant.scripts = {text: [reply] for text, reply in replies.items()}
        locked.run()
        return Alert.objects.get(type="regression").message

    assert after(q0=WRONG, q1=WRONG, q2=WRONG) == "3 golden queries regressed."
    assert after(q0=BROKEN, q1=BROKEN, q2=BROKEN, q3=WRONG) == "4 golden queries regressed."
    assert after(q0=BROKEN, q1=BROKEN) == "2 golden queries regressed."
    locked.edit("q0", status="retired")
    assert {alert.message for alert in Alert.objects.all()} == {
        "1 golden query regressed.",
        "1 golden query ended in error.",
    }
