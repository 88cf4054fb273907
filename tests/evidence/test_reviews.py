import random

import pytest
from django.core.management import call_command

from core.errors import Refused
from evidence import recordings, reviews
from evidence.drafts import gate_state_of
from evidence.gate import EXAMPLES
from evidence.models import HeldOutUse
from evidence.results import coverage_faults
from evidence.reviews import marked
from tenants.models import AuditEvent
from tenants.scoping import within
from tests.support.evidence import decide, example, gates, import_suite, pass_all, upload


@pytest.fixture
def suite(namespace):
    return import_suite(namespace)


def test_an_identical_output_keeps_its_verdict_and_the_latest_counts(suite):
    upload(example("baseline"))
    pass_all()
    upload(example("baseline"), example("baseline"))
    upload(example("candidate"))
    assert (gates(), reviews.queue().count()) == (["pass", "pass", "pending"], 2)
    decide(reviews.reviewable().get(case__key="feedback"), "fail", reviewer="bo")
    assert gates() == ["fail"] * 3
    assert (AuditEvent.objects.first().actor, AuditEvent.objects.first().action) == ("bo", "evidence.review")


@pytest.mark.parametrize(
    "change",
    [
        lambda case: case.update(rubric="Be strict."),
        lambda case: case.update(task="Do something else."),
        lambda case: case["expected"].pop(),
        lambda case: case["records"].append({"id": "T3", "text": "Never mind."}),
    ],
)
def test_an_edit_of_the_case_makes_its_verdict_stale_until_it_is_undone(suite, namespace, change):
    upload(example("baseline"))
    pass_all()
    opened = reviews.reviewable().get(case__key="support")
    cases = example("cases")
    change(cases["support"])
    import_suite(namespace, cases)
    assert (gates(), list(reviews.queue())) == (["pending"], [opened])
    with pytest.raises(Refused, match="edited while you were reading"):
        decide(opened)
    import_suite(namespace)
    assert gates() == ["pass"]


def test_a_new_expected_reference_fails_old_drafts_and_takes_them_off_the_queue(suite, namespace):
    upload(example("baseline"))
    cases = example("cases")
    cases["support"]["expected"].append(["T1", "cracked"])
    import_suite(namespace, cases)
    assert (gates(), reviews.queue().count()) == (["fail"], 2)


def test_a_verdict_reaches_no_other_namespace(suite, outsider):
    upload(example("baseline"))
    with within(outsider):
        import_suite(outsider)
        upload(example("baseline"))
        pass_all()
    assert (gate_state_of(upload(example("baseline"))).gate, reviews.queue().count()) == ("pending", 3)


def test_verdicts_in_files_count_only_when_vouched_for_and_never_over_ours(suite):
    assert upload(example("candidate")).gate == "pending"
    decide(reviews.queue().get(case__key="feedback"), "needs_review")
    assert upload(example("candidate"), keep_verdicts=True).gate == "fail"
    assert sorted(reviews.queue().values_list("case__key", "verdict")) == [
        ("feedback", "needs_review"),
        ("study", "needs_review"),
    ]


def test_an_upload_is_blocked_by_missing_doubled_and_unknown_cases(suite):
    run = example("baseline")
    comparison = upload([run[0], run[0], run[1], {"case_id": "other", "latency_ms": "x"}, 7], keep_verdicts=True)
    assert comparison.gate == "fail"
    assert coverage_faults(gate_state_of(comparison)) == [
        "Candidate, repeat 1. Cases missing: study; more than once: support; unknown: other, (no id)"
    ]
    with pytest.raises(Refused, match="not a run"):
        upload({"rows": run})


def test_the_commands_import_cases_and_runs(namespace, capsys):
    where = ("--namespace", "acme", "--suite", "Yard")
    for _ in range(2):
        call_command("import_cases", *where, EXAMPLES / "cases.json")
    assert "0 new, 0 changed, 3 the same" in capsys.readouterr().out
    runs = ("--baseline", EXAMPLES / "baseline.json", "--candidate", EXAMPLES / "candidate.json")
    with pytest.raises(SystemExit, match="3"):
        call_command("import_trials", *where, *runs, "--keep-verdicts")
    assert "grants no warranty claim" in capsys.readouterr().out


def test_held_out_cases_stay_out_of_development_and_each_use_is_logged(namespace):
    cases = example("cases")
    cases["study"]["split"] = "held_out"
    import_suite(namespace, cases)
    import_suite(namespace)
    run = example("baseline")
    assert set(upload(run[:2], baseline=run[:2]).inputs) == {"support", "feedback"}
    assert not HeldOutUse.objects.exists()
    comparison = upload(run[2:], baseline=run[2:], hold_out=True)
    pass_all()
    recordings.export(comparison=comparison, actor="bo")
    cases["study"]["split"] = "development"
    import_suite(namespace, cases)
    assert [(use.purpose, use.actor, use.keys) for use in HeldOutUse.objects.order_by("pk")] == [
        (f"{comparison} uploaded", "ann", ["study"]),
        ("Verdict given", "ann", ["study"]),
        (f"{comparison} exported", "bo", ["study"]),
        ("Changed by an import", "ann", ["study"]),
        ("Moved to development", "ann", ["study"]),
    ]


def test_overlapping_quotes_are_marked_without_losing_a_letter():
    assert marked("abcdef", ["bc", "cd", "z"]) == [("a", False), ("b", True), ("c", True), ("d", True), ("ef", False)]


def test_the_stored_gate_is_the_offline_gate_whatever_the_rows_and_verdicts(namespace):
    import_suite(namespace)
    chance, good = random.Random(1), example("baseline")
    odd = [*example("candidate"), *good, good[0] | {"case_id": "unknown"}, {"case_id": "study"}]
    for _ in range(12):
        upload([chance.choice(odd) if chance.random() < 0.2 else row for row in good] + odd[: chance.random() < 0.1])
    seen = set(gates())
    for _ in range(12):
        decide(
            chance.choice(list(reviews.reviewable().order_by("content"))),
            chance.choice(["pass", "fail", "needs_review"]),
        )
        seen |= set(gates())
    for draft in reviews.reviewable():
        decide(draft)
    assert seen | set(gates()) == {"fail", "pending", "pass"}
