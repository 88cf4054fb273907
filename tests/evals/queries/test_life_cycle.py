import json

import pytest

from evals.models import Query
from evals.queries.editing import create_query, set_status
from evals.queries.exporting import export_queries
from evals.queries.importing import OWES_TRIAL
from evals.queries.spec import QuerySpec
from tenants.errors import Refused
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
