"""Writes queries to a file that `imports` reads back as the same queries."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import QuerySet

from core.database import in_pages
from core.errors import Refused
from evals.domain.spec import digest
from evals.models import Query
from evals.queries.formats import FORMATS
from evals.queries.formats.columns import EXPORTED, REVISION
from evals.queries.store import owes_trial

# The first letter of a revision mark, if the query still needs its trial. It then needs one wherever it is imported.
UNTRIED = "g"


def export_queries(*, format: str, queries: QuerySet[Query] | None = None) -> bytes:
    """Every query in scope, unless some are given."""
    return b"".join(
        export_in_pieces(format=format, queries=in_pages(Query.objects.all() if queries is None else queries))
    )


def export_in_pieces(*, format: str, queries: Iterable[Query]) -> Iterator[bytes]:
    require_format(format)
    return FORMATS[format].write(map(exported, queries))


def require_format(format: str) -> None:
    if format not in FORMATS:
        raise Refused(f"{format!r} is not a format for queries. Use one of {', '.join(FORMATS)}.")


def exported(query: Query) -> dict[str, Any]:
    """A query with no id of its own is exported with ours, so an import can match it after its text is edited."""
    fields = {**query.content, "id": query.key or str(query.pk), "type": query.type, REVISION: revision_mark(query)}
    return {name: fields[name] for name in EXPORTED if name in fields}


def revision_mark(query: Query) -> str:
    """Identifies the query's present content. The first letter keeps a spreadsheet from reading it as a number."""
    return (UNTRIED if owes_trial(query) else "r") + content_mark(query.content)


def content_mark(content: dict[str, Any]) -> str:
    return digest({name: value for name, value in content.items() if name != "id"})[:10]
