import pytest

from evals.domain.spec import QuerySpec
from evals.models import Query
from evals.queries.store import create_query, edit_query
from sampling.candidates import propose
from sampling.models import Origin

SPEC = QuerySpec(query="What is the oil capacity?", expected_facts=["1.7 L"], status="golden")


def test_a_generated_query_starts_pending(namespace):
    query, is_new = propose(namespace=namespace, spec=SPEC, origin=Origin.FEEDBACK)
    assert (is_new, query.status, query.origin) == (True, "pending", "feedback")


def test_a_question_that_a_person_wrote_is_not_added_again(namespace):
    own = create_query(namespace=namespace, spec=SPEC, actor="ann")
    again = SPEC.changed(query="what is the  OIL capacity")
    assert propose(namespace=namespace, spec=again, origin=Origin.DOCUMENT) == (own, False)


@pytest.mark.parametrize("edit", [{"status": "retired"}, {"query": "How much oil does it hold?"}])
def test_a_retired_or_reworded_query_does_not_come_back(namespace, edit):
    query, _ = propose(namespace=namespace, spec=SPEC, origin=Origin.DOCUMENT)
    edited = edit_query(query=query, spec=query.spec.changed(**edit), actor="ann")
    assert propose(namespace=namespace, spec=SPEC, origin=Origin.DOCUMENT) == (query, False)
    assert Query.objects.get().content == edited.content
