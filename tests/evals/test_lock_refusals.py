import pytest

from evals.models import Alert, Baseline
from tenants.roles import Role
from tests.support.assistant import BROKEN, OFF, SURE, TORQUE, UNSURE, WRONG, command
from tests.support.pages import words

LOCK = ("lock_baseline", "--namespace", "acme")


def spoil(rig, count, reply=WRONG):
    rig.assistant.scripts = {f"q{number}": [reply] for number in range(count)}


def test_a_lock_during_an_outage_is_an_ordinary_run_unless_its_failures_are_accepted(rig, tmp_path):
    rig.add_many(3)
    rig.lock()
    rig.assistant.default = "Back soon"
    ran = command("nightly_eval", "--lock-baseline", "--markdown", tmp_path / "run.md")
    assert (ran.code, Baseline.current().number, Alert.objects.get().status) == (3, 1, "open")
    assert "--accept-failures" in ran.out and "was not locked" in (tmp_path / "run.md").read_text()
    assert command("nightly_eval", "--lock-baseline", "--accept-failures").code == 0
    assert (Baseline.current().number, Alert.objects.get().status) == (2, "resolved")


@pytest.mark.parametrize(("reply", "code"), [(OFF, 3), (UNSURE, 4)])
def test_a_first_lock_in_which_nothing_passes_is_refused(rig, reply, code):
    rig.add_many(2, **TORQUE)
    rig.assistant.default = reply
    assert command("nightly_eval", "--lock-baseline").code == code
    refused = command(*LOCK)
    assert (refused.code, "would guard nothing" in refused.err, Baseline.current()) == (1, True, None)
    assert command(*LOCK, "--accept-failures").code == 0


@pytest.mark.parametrize("has_baseline", [True, False])
@pytest.mark.parametrize(("count", "reply", "code"), [(2, OFF, 0), (3, OFF, 1), (3, UNSURE, 1)])
def test_a_lock_may_give_up_a_fifth_of_what_passed(rig, has_baseline, count, reply, code):
    rig.add_many(10, **TORQUE)
    rig.assistant.default = SURE
    rig.run(lock=has_baseline)
    spoil(rig, count, reply)
    rig.run(), rig.run()
    assert command(*LOCK).code == code


def test_failures_that_never_passed_or_were_accepted_are_no_loss(rig):
    rig.add_many(5)
    spoil(rig, 3)
    assert command("nightly_eval", "--lock-baseline").code == 0
    assert command("nightly_eval", "--lock-baseline").code == 0


def test_errors_that_are_left_out_do_not_dilute_the_failures(rig):
    rig.add_many(10)
    rig.lock()
    spoil(rig, 6, BROKEN)
    rig.assistant.script("q9", WRONG)
    rig.run()
    assert "Of 4 queries that passed before, 1 would be" in command(*LOCK, "--leave-out-errors").err


@pytest.mark.parametrize(("total", "chosen", "code"), [(2, 1, 0), (10, 2, 0), (10, 3, 1), (2, 2, 1)])
def test_only_may_accept_one_failure_or_a_fifth_of_the_namespace(rig, total, chosen, code):
    only = ("--only", *(query.pk for query in rig.add_many(total)[:chosen]))
    rig.lock()
    rig.assistant.default = WRONG
    rig.run()
    assert command(*LOCK, *only).code == code
    assert command(*LOCK, "--accept-failures", *only).code == 0


def test_the_admin_asks_before_it_locks_such_a_run(rig, client_as):
    rig.add_many(4)
    admin, first = client_as(Role.ADMIN), rig.lock()
    assert "anyway" not in words(admin.get(f"/admin/evals/run/{first.pk}/lock/"))
    spoil(rig, 1)
    page = f"/admin/evals/run/{rig.run().pk}/lock/"
    assert "over a fifth" in words(admin.get(page))
    assert "Tick this" in words(admin.post(page, {"note": ""})) and Baseline.current().number == 1
    admin.post(page, {"accept_failures": "on"})
    assert Baseline.current().number == 2


def test_the_admin_asks_before_it_accepts_that_many_ticked_results(rig, browser):
    rig.add_many(4)
    rig.lock()
    spoil(rig, 3)
    run = rig.run()
    browser.log_in(rig.namespace)
    page = browser.visit(f"/admin/evals/run/{run.pk}/change/?show=regression")
    page.get_by_label("Tick all").check()
    page.get_by_role("button", name="Accept into the baseline").click()
    page.get_by_text("Of 4 queries that passed before, 3 would be").wait_for()
    assert Baseline.current().number == 1
    page.get_by_role("button", name="Accept these failures anyway").click()
    page.get_by_text("3 results accepted").wait_for()
    assert Baseline.current().passed == 1
