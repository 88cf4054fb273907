import pytest
from django_scopes import ScopeError
from pydantic import ValidationError

from core.errors import Refused
from evals.domain.spec import QuerySpec, Status
from evals.models import Query
from evals.queries.store import create_query, edit_query, save_queries, set_status
from tenants.models import AuditEvent

OIL = QuerySpec(query="How much oil?", expected_facts=["3 L"], status=Status.TRIAL)


@pytest.fixture
def query(namespace):
    return create_query(namespace=namespace, spec=OIL, actor="ann")


def test_each_change_leaves_one_revision(query):
    for _ in range(2):
        query = edit_query(query=query, spec=OIL.changed(tags=["oil"]), actor="bob")
    assert [(r.version, r.actor, r.spec.tags) for r in query.revisions.all()] == [(2, "bob", ("oil",)), (1, "ann", ())]


@pytest.mark.parametrize(("change", "streak"), [({"tags": ["oil"]}, 2), ({"expected_facts": ["4 L"]}, 0)])
def test_only_a_change_of_meaning_resets_the_streak(query, change, streak):
    Query.objects.update(streak=2)
    edit_query(query=query, spec=OIL.changed(**change), actor="bob")
    assert Query.objects.get().streak == streak


def test_an_edit_of_an_outdated_copy_is_refused(query):
    edit_query(query=query, spec=OIL.changed(type="service"), actor="bob")
    with pytest.raises(Refused, match="changed by someone else"):
        edit_query(query=query, spec=OIL.changed(tags=["oil"]), actor="ann")


def test_nothing_is_written_to_a_namespace_out_of_scope(namespace, outsider):
    with pytest.raises(ScopeError):
        create_query(namespace=outsider, spec=OIL, actor="ann")


def test_a_change_of_status_is_audited(namespace, query):
    set_status(namespace=namespace, queries=[query], status=Status.GOLDEN, actor="bob")
    assert AuditEvent.objects.get(action="status_changed").summary == "“How much oil?” went from trial to golden."


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (OIL.changed(query="how much OIL"), "already asks"),
        (QuerySpec(query="Why?", status="golden"), "nothing to check"),
    ],
)
def test_one_refused_query_saves_none(namespace, query, spec, message):
    with pytest.raises(Refused, match=message):
        save_queries(namespace=namespace, edits=[(None, OIL.changed(query="Other?")), (None, spec)], actor="ann")
    assert Query.objects.count() == 1


@pytest.mark.parametrize(
    "fields",
    [{"query": " "}, {"query": "a\x00"}, {"expected_facts": [[]]}, {"vars": {"a": "\x00"}}, {"max_source_rank": 1}],
)
def test_a_spec_that_could_not_be_stored_or_graded_is_invalid(fields):
    with pytest.raises(ValidationError):
        OIL.changed(**fields)


def test_line_ends_do_not_change_a_query():
    assert OIL.changed(query="One\r\ntwo").fingerprint == OIL.changed(query="One\ntwo").fingerprint
