import json

import pytest

from core.errors import Refused
from evals.domain.spec import QuerySpec
from evals.models import Query
from evals.queries.exports import export_queries
from evals.queries.imports import OWES_TRIAL
from evals.queries.store import SAMPLER, create_query, edit_query, set_status
from tenants.models import AuditEvent
from tenants.roles import Role
from tenants.scoping import within

OIL = QuerySpec(query="How much oil?", expected_facts=["1.7 L"])


def generated(namespace, spec=OIL):
    return create_query(namespace=namespace, spec=spec, actor="sampling", origin="document")


def walk(query, *statuses):
    for status in statuses:
        [query] = set_status(namespace=query.namespace, queries=[query], status=status, actor="ann")
    return query


@pytest.mark.parametrize("status", ["trial", "approved", "golden"])
def test_only_a_persons_query_starts_running(namespace, status):
    with pytest.raises(Refused, match="starts pending"):
        generated(namespace, OIL.changed(status=status))
    assert create_query(namespace=namespace, spec=OIL.changed(status=status), actor="ann").status == status


@pytest.mark.parametrize("detour", [(), ("retired",), ("trial", "pending"), ("trial", "golden", "retired")])
@pytest.mark.parametrize("status", ["approved", "golden"])
def test_a_generated_query_cannot_skip_trial(namespace, detour, status):
    query = walk(generated(namespace), *detour)
    with pytest.raises(Refused, match="on trial first"):
        walk(query, status)
    assert walk(query, "trial", status).status == status


def test_each_step_is_audited(namespace):
    walk(generated(namespace), "trial", "approved", "golden")
    events = AuditEvent.objects.filter(action="status_changed", actor="ann").order_by("pk")
    steps = [event.summary.partition("went from ")[2] for event in events]
    assert steps == ["pending to trial.", "trial to approved.", "approved to golden."]


def test_a_query_with_nothing_to_check_can_only_be_retired(namespace):
    query = generated(namespace, QuerySpec(query="Why?"))
    for status in ("pending", "retired"):
        query = walk(query, status)
        with pytest.raises(Refused, match="nothing to check"):
            walk(query, "trial")


def test_the_lists_bulk_action_obeys(namespace, client_as):
    chosen = {"action": "make_golden", "_selected_action": [generated(namespace).pk]}
    page = client_as(Role.REVIEWER).post("/admin/evals/query/", chosen, follow=True)
    assert ("on trial first" in page.text, Query.objects.get().status) == (True, "pending")


@pytest.mark.parametrize("status", ["pending", "retired"])
def test_an_edited_export_skips_no_trial(namespace, bring, status):
    walk(generated(namespace), status)
    row = json.loads(export_queries(format="jsonl")) | {"status": "golden", "expected_facts": ["2 L"]}
    assert bring([row]).rows[0].reason == OWES_TRIAL
    bring([row])
    assert (Query.objects.get().status, Query.objects.get().spec.expected_facts) == (status, ("2 L",))


def test_the_trial_is_still_owed_in_another_namespace(namespace, outsider, bring):
    generated(namespace)
    row = json.loads(export_queries(format="jsonl")) | {"status": "golden"}
    with within(outsider):
        assert [bring([row], into=outsider).kept_pending for _ in range(2)] == [1, 1]
        with pytest.raises(Refused, match="on trial first"):
            walk(Query.objects.get(), "golden")


@pytest.mark.parametrize("named", [{}, {"status": "golden"}, {"id": "oil"}])
@pytest.mark.parametrize("fact", ["1.7 L", "2 L"])
def test_a_persons_row_takes_a_candidate_over_without_its_drafted_checks(namespace, bring, named, fact):
    generated(namespace, OIL.changed(required_warnings=["drafted"]))
    row = {"query": OIL.query, "expected_facts": [fact], **named}
    assert bring([row], dry_run=True).rows[0].spec.status == "golden"
    assert Query.objects.get().origin == "document"
    bring([row])
    assert (Query.objects.get().content, Query.objects.get().origin) == (row | {"status": "golden"}, "import")


@pytest.mark.parametrize(
    ("actor", "change", "status"),
    [
        (SAMPLER, {"expected_facts": ["3 L"]}, "golden"),
        (SAMPLER, {"status": "retired"}, "golden"),
        ("ann", {"expected_facts": ["2 L"]}, "golden"),
        ("ann", {"expected_facts": ["3 L"]}, "pending"),
        ("ann", {"status": "retired"}, "retired"),
    ],
)
def test_only_a_persons_own_decision_keeps_a_candidate_from_the_row(namespace, bring, actor, change, status):
    edit_query(query=generated(namespace), spec=OIL.changed(**change), actor=actor)
    report = bring([{"query": OIL.query, "expected_facts": ["2 L"]}])
    assert (Query.objects.get().status, report.left_alone) == (status, status != "golden")


def test_a_bare_question_does_not_make_drafted_checks_golden(namespace, bring):
    generated(namespace)
    assert bring([{"query": OIL.query, "status": "golden"}]).rows[0].reason == OWES_TRIAL
    assert Query.objects.get().spec == OIL.changed(status="pending")
