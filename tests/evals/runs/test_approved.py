import pytest

from evals.alerts import resolve_alert
from evals.grading.reviews import answer_digest
from evals.models import Alert, Run
from evals.reviews import review_answer
from tenants.roles import Role
from tests.support.assistant import BROKEN, RIGHT, SURE, TORQUE, UNSURE, WRONG, command
from tests.support.pages import words


def night(rig, wrong=0, reply=WRONG):
    """The exit code of a run in which the first so many queries get this reply."""
    rig.assistant.scripts = {f"q{number}": [reply] for number in range(wrong)}
    return rig.run().exit_code


def open_alerts():
    return {alert.type: len(alert.query_ids) for alert in Alert.objects.filter(resolved_at=None)}


@pytest.mark.parametrize("locked", [False, True])
@pytest.mark.parametrize("count", [2, 12])
def test_a_fall_to_nothing_is_never_green_until_the_answers_are_back(rig, count, locked):
    rig.add_many(count, status="approved")
    assert command("nightly_eval", *["--lock-baseline"] * locked).code == 0
    assert [night(rig, count) for _ in range(3)] == [3, 3, 3]
    assert open_alerts() == {"pass_rate_drop": count}
    assert (night(rig), open_alerts()) == (0, {})
    assert list(Alert.objects.get().events.values_list("kind", flat=True)) == ["opened", "resolved"]


def test_a_slow_fall_adds_up(rig):
    rig.add_many(20, status="approved")
    assert [night(rig, wrong) for wrong in (0, 3, 6, 9)] == [0, 0, 0, 3]
    assert "fell 45.0 points: of 20 first answers, 9 got worse" in Alert.objects.get().message


def test_a_fall_counts_from_a_height_that_was_reached_later(rig):
    rig.add_many(12, status="approved")
    assert [night(rig, wrong) for wrong in (11, 0, 11, 11)] == [0, 0, 3, 3]


def test_queries_that_take_turns_to_fail_are_no_fall(rig):
    rig.add_many(20, status="approved")
    for odd in (0, 1, 0):
        rig.assistant.default = lambda query, odd=odd: WRONG if int(query[1:]) % 2 == odd else RIGHT
        assert rig.run().exit_code == 0


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda rig: night(rig, 2, BROKEN),
        lambda rig: [rig.edit(text, forbidden_facts=["hammer"]) for text in ("q0", "q1")],
        lambda rig: Run.objects.update(grader="an earlier one"),
        lambda rig: Run.objects.exclude(pk=Run.latest().pk).delete(),
        lambda rig: resolve_alert(alert=Alert.objects.get(), actor="ann"),
        lambda rig: command("nightly_eval", "--lock-baseline"),
    ],
    ids=["outage", "edit", "new grader", "pruning", "resolved by hand", "refused lock"],
)
def test_a_fall_is_not_forgotten(rig, meanwhile):
    rig.add_many(2, status="approved")
    night(rig), night(rig, 2)
    meanwhile(rig)
    assert night(rig, 2) == 3


def test_a_new_grader_is_no_fall(rig):
    rig.add_many(12, status="approved")
    night(rig)
    Run.objects.update(grader="an earlier one")
    assert night(rig, 11) == 0


def test_a_lock_accepts_the_fall_but_accepting_a_golden_result_does_not(rig):
    rig.add_many(10, status="approved")
    [golden] = rig.add("golden")
    rig.lock()
    assert night(rig, 8) == 3
    assert command("lock_baseline", "--namespace", "acme", "--only", golden.pk).code == 0
    resolve_alert(alert=Alert.objects.get(), actor="ann")
    assert night(rig, 8) == 3
    assert "Of 11 queries that passed before, 8" in command("lock_baseline", "--namespace", "acme").err
    assert "in which 2 of 10 passed" in command("lock_baseline", "--namespace", "acme", "--accept-failures").out
    assert (open_alerts(), night(rig, 8)) == ({}, 0)


def test_retiring_its_queries_resolves_it(rig):
    rig.add_many(2, status="approved")
    night(rig), night(rig, 2)
    rig.edit("q0", status="retired")
    assert Alert.objects.get().message.startswith("1 query missed")
    rig.edit("q1", status="retired")
    assert open_alerts() == {}


def test_steady_approved_queries_hide_no_fall_of_the_golden_ones(rig):
    rig.add_many(7)
    rig.add(*(f"approved {number}" for number in range(140)), status="approved")
    rig.lock()
    rig.assistant.scripts = {f"q{number}": [WRONG, RIGHT] for number in range(7)}
    assert "pass_rate_drop" in [alert.type for alert in rig.run().alerts]


def test_a_fall_to_unsure_answers_needs_review_until_they_have_a_verdict(rig):
    rig.add_many(1, status="approved", **TORQUE)
    rig.assistant.default = SURE
    assert [night(rig, wrong, UNSURE) for wrong in (0, 1, 1)] == [0, 4, 4]
    assert open_alerts() == {"needs_review": 1}
    result = Run.latest().results.get()
    review_answer(result=result, digest=answer_digest(result.first), verdict="pass", reason="Right.", reviewer="ann")
    assert (open_alerts(), night(rig, 1, UNSURE)) == ({}, 0)


def test_errors_are_no_pass_where_no_query_is_golden(rig):
    rig.add_many(3, status="approved")
    assert [night(rig, wrong, BROKEN) for wrong in (0, 2, 0)] == [0, 4, 0]
    assert open_alerts() == {}
    rig.assistant.script("q0", BROKEN)
    assert command("nightly_eval", "--lock-baseline").code == 4


def test_the_admin_locks_a_run_of_only_approved_queries(rig, client_as):
    rig.add_many(2, status="approved")
    admin, page = client_as(Role.ADMIN), f"/admin/evals/run/{rig.run().pk}/"
    assert "Lock as baseline" in words(admin.get(f"{page}change/"))
    assert "2 of 2 approved queries passed." in words(admin.get(f"{page}lock/"))
    assert "Baseline 1 is locked" in words(admin.post(f"{page}lock/", {"note": ""}, follow=True))
    assert admin.get("/admin/").status_code == admin.get("/admin/evals/baseline/").status_code == 200
