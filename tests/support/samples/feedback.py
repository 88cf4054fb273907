"""A thumbs-down with a paraphrase grouped under it, and a query that is ready to promote."""

from evals.domain.spec import QuerySpec
from evals.models import Query
from evals.queries.store import create_query, set_status
from sampling.feedback import Rating, receive
from sampling.models import Candidate, Complaint


def populate(namespace, mark):
    ratings = [
        Rating(id=f"{word} {mark}", query=f"{word} {mark}", answer=mark, comment=mark, rating="down")
        for word in ("reported", "reworded")
    ]
    lead, other = (receipt.query_id for receipt in receive(namespace=namespace, ratings=ratings, actor=mark))
    set_status(namespace=namespace, queries=Query.objects.filter(pk=other), status="retired", actor=mark)
    Complaint.objects.filter(query=other).update(grouped_with=lead)
    Complaint.objects.filter(query=lead).update(suggestions=[mark])
    Candidate.objects.filter(query=lead).update(title=mark, text=mark)
    spec = QuerySpec(query=f"tried {mark}", expected_facts=[mark], status="trial")
    Query.objects.filter(pk=create_query(namespace=namespace, spec=spec, actor=mark).pk).update(streak=3)
