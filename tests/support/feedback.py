"""Thumbs-down without the API."""

from uuid import uuid4

from evals.models import Query
from sampling.feedback import Rating, receive


def thumbs_down(namespace, question, times=1, **fields):
    ratings = [Rating(id=uuid4().hex, query=question, rating="down", **fields) for _ in range(times)]
    return Query.objects.get(pk=receive(namespace=namespace, ratings=ratings, actor="test")[0].query_id)
