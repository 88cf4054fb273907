"""Writes queries to a file that `importing` reads back as the same queries."""

from typing import Any

from django.db.models import QuerySet

from core.errors import Refused
from evals.models import Query
from evals.queries.formats import FORMATS
from evals.queries.formats.columns import EXPORTED, REVISION
from evals.queries.spec import digest
from evals.queries.store import owes_trial

# Opens the mark of a query that owes its trial, so that it still does in another namespace.
UNTRIED = "g"


def export_queries(*, format: str, queries: QuerySet[Query] | None = None) -> bytes:
    """Every query in scope, unless some are given."""
    if format not in FORMATS:
        raise Refused(f"{format!r} is not a format for queries. Use one of {', '.join(FORMATS)}.")
    chosen = Query.objects.all() if queries is None else queries
    return FORMATS[format].write([exported(query) for query in chosen.iterator()])


def exported(query: Query) -> dict[str, Any]:
    """A query with no id of its own goes out under ours, so that it is known again when its text was edited."""
    fields = {**query.content, "id": query.key or str(query.pk), "type": query.type, REVISION: revision_mark(query)}
    return {name: fields[name] for name in EXPORTED if name in fields}


def revision_mark(query: Query) -> str:
    """Stands for the query as it is now. The letter keeps a spreadsheet from taking it for a number."""
    return (UNTRIED if owes_trial(query) else "r") + content_mark(query.content)


def content_mark(content: dict[str, Any]) -> str:
    return digest({name: value for name, value in content.items() if name != "id"})[:10]
