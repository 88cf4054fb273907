"""Creates and changes queries. Every change goes through `save_queries`, which checks it and stores a revision."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid4, uuid5

from django.db import IntegrityError, connection, transaction
from django.utils import timezone
from pydantic_core import to_json

from core.database import among
from core.errors import Refused
from core.text import one_line
from evals import alerts
from evals.domain.spec import OFFICIAL, RUNS_NIGHTLY, QuerySpec, Status, as_line
from evals.models import Query, Revision
from evals.queries.formats.values import as_lines
from integrations.chat import has_chat_model
from tenants import audit
from tenants.models import Namespace, Owned
from tenants.scoping import require_scope

BY_PEOPLE = ("manual", "import")
# The actor of the edits that sampling makes to its own candidates.
SAMPLER = "sampling"

WRITTEN_COLUMNS = [
    *("content", "key", "text", "status", "type", "tags", "match_key", "fingerprint"),
    *("version", "imported_version", "streak", "updated_at"),
]
BATCH = 1000

EDITS_SHOWN = 50


@dataclass(frozen=True, slots=True)
class Difference:
    field: str
    removed: list[str]
    added: list[str]


@dataclass(frozen=True)
class QueryEdit:
    revision: Revision
    # Empty for the first version.
    differences: list[Difference]


def create_query(*, namespace: Namespace, spec: QuerySpec, actor: str, origin: str = "manual") -> Query:
    return save_queries(namespace=namespace, edits=[(None, spec)], actor=actor, origin=origin)[0]


def edit_query(*, query: Query, spec: QuerySpec, actor: str, note: str = "") -> Query:
    return save_queries(namespace=query.namespace, edits=[(query, spec)], actor=actor, note=note)[0]


def set_status(*, namespace: Namespace, queries: Sequence[Query], status: Status, actor: str) -> list[Query]:
    edits = [(query, query.spec.changed(status=status)) for query in queries]
    return save_queries(namespace=namespace, edits=edits, actor=actor)


def adopt(*, queries: Sequence[Query]) -> None:
    """Marks candidates as imported from a person's file, so that they need no trial."""
    Query.objects.filter(pk__in=[query.pk for query in queries]).update(origin="import")


@transaction.atomic
def save_queries(
    *,
    namespace: Namespace,
    edits: Sequence[tuple[Query | None, QuerySpec]],
    actor: str,
    origin: str = "manual",
    note: str = "",
) -> list[Query]:
    """Create (for None) or change each query, all or nothing. Returns the queries as saved, in order.

    A spec with no status keeps the query's, and a new query is pending.
    """
    namespace.lock()
    stored = by_id(query.pk for query, _ in edits if query)
    new_ids = iter(_new_ids(namespace, [spec for query, spec in edits if not query]))
    blank = {"namespace": namespace, "origin": origin, "status": Status.PENDING}
    saved, written, moved = [], [], []
    for given, spec in edits:
        query = stored[given.pk] if given else Query(id=next(new_ids), **blank)
        if given and given.version != query.version:
            raise Refused(f"“{query}” was changed by someone else just now. Look at it again, then repeat your change.")
        before, imported_before = query.status, query.imported_version
        spec = spec.model_copy(update={"status": spec.status or Status(query.status)})
        content = spec.as_json()
        if is_changed := content != query.content:
            # An import is one event, and a pending query guards nothing.
            if origin != "import" and spec.status in RUNS_NIGHTLY:
                _audit_edit(namespace, query, spec, content, actor)
            _apply(spec, content, query)
        if origin == "import":
            query.imported_version = query.version
        if is_changed or query.imported_version != imported_before:
            written.append((query, is_changed))
        if given and query.status != before:
            moved.append((query, before))
        saved.append(query)
    _write(written, actor=actor, note=note)
    for query, before in moved:
        summary = f"“{query}” went from {before} to {query.status}."
        audit.record(namespace=namespace, actor=actor, action="status_changed", summary=summary)
    if unguarded := [query.pk for query, before in moved if before == Status.GOLDEN]:
        alerts.release(query_ids=unguarded, resolution="Its queries are no longer golden.")
    if unscored := [query.pk for query, before in moved if before == Status.APPROVED and query.status not in OFFICIAL]:
        alerts.release(query_ids=unscored, resolution="Its queries are no longer in the official score.")
    return saved


def by_id(ids: Iterable[UUID]) -> dict[UUID, Query]:
    wanted = list(ids)
    return {query.pk: query for query in Query.objects.filter(among("id", wanted)).order_by()} if wanted else {}


def can_be_checked(spec: QuerySpec) -> bool:
    return spec.has_rule_checks or (bool(spec.rubric) and has_chat_model())


def owes_trial(query: Query) -> bool:
    """True if it was generated and isn't running. A retired one needs a new trial too."""
    return query.origin not in BY_PEOPLE and query.status not in RUNS_NIGHTLY


def objection_to(query: Query, spec: QuerySpec) -> str:
    """Why the query, as it is stored, may not become `spec`. Blank if it may. A new query has version 0."""
    if spec.status not in RUNS_NIGHTLY:
        return ""
    if not can_be_checked(spec):
        why = f"has nothing to check, so it can't be {spec.status}. Add a fact."
    elif owes_trial(query) and not query.version:
        why = "was generated, so it starts pending. Put it on trial from there."
    elif owes_trial(query) and spec.status in OFFICIAL:
        why = f"was generated, so it can't go from {query.status} to {spec.status}. Put it on trial first."
    else:
        return ""
    return f"“{one_line(spec.title, 100)}” {why}"


def edits_of(query: Query) -> list[QueryEdit]:
    """The latest first."""
    revisions = list(query.revisions.all()[: EDITS_SHOWN + 1])
    return [
        QueryEdit(revision, differences(before.content, revision.content) if before else [])
        for revision, before in zip_longest(revisions[:EDITS_SHOWN], revisions[1:])
    ]


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[Difference]:
    found = []
    for name in QuerySpec.model_fields:
        if before.get(name) != after.get(name):
            old, new = _lines(before.get(name), name), _lines(after.get(name), name)
            removed, added = [line for line in old if line not in new], [line for line in new if line not in old]
            found.append(Difference(name.replace("_", " "), removed, added))
    return found


def _audit_edit(namespace: Namespace, query: Query, spec: QuerySpec, content: dict[str, Any], actor: str) -> None:
    if not query.version:
        summary = f"Added “{one_line(spec.title, 100)}” as {spec.status}."
        audit.record(namespace=namespace, actor=actor, action="query_added", summary=summary)
    elif names := [
        name for name in QuerySpec.model_fields if name != "status" and query.content.get(name) != content.get(name)
    ]:
        summary = f"Edited “{query}”: {', '.join(names).replace('_', ' ')}."
        audit.record(namespace=namespace, actor=actor, action="query_edited", summary=summary)


def _new_ids(namespace: Namespace, specs: Sequence[QuerySpec]) -> Iterator[UUID]:
    """Ids come from the slug and the question where possible, so that a committed baseline file changes little."""
    wanted = [uuid5(NAMESPACE_OID, f"{namespace.slug} {spec.id or spec.match_key}") for spec in specs]
    if not wanted:
        return
    # In every namespace, since one that was renamed keeps the ids from its old slug.
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT id FROM {Query._meta.db_table} WHERE id = ANY(%s)", [wanted])
        taken = {query_id for [query_id] in cursor.fetchall()}
    for query_id in wanted:
        yield uuid4() if query_id in taken else query_id
        taken.add(query_id)


def _apply(spec: QuerySpec, content: dict[str, Any], query: Query) -> None:
    if objection := objection_to(query, spec):
        raise Refused(objection)
    if (fingerprint := spec.fingerprint) != query.fingerprint:
        query.streak = 0
    query.content, query.fingerprint, query.match_key = content, fingerprint, spec.match_key
    query.key, query.text, query.status = spec.id, spec.title, str(spec.status)
    query.type, query.tags = spec.type, list(spec.tags)
    query.version += 1
    query.updated_at = timezone.now()


def _write(written: list[tuple[Query, bool]], *, actor: str, note: str) -> None:
    try:
        updates = ", ".join(f"{name} = excluded.{name}" for name in WRITTEN_COLUMNS)
        _insert([query for query, _ in written], f"ON CONFLICT (id) DO UPDATE SET {updates}")
    except IntegrityError as error:
        raise Refused("Another query already asks this question, or has this id. Edit that one instead.") from error
    revisions = [
        Revision(
            namespace_id=query.namespace_id,
            query=query,
            version=query.version,
            content=query.content,
            fingerprint=query.fingerprint,
            actor=actor,
            note=note,
        )
        for query, is_changed in written
        if is_changed
    ]
    _insert(revisions)


def _insert(rows: Sequence[Owned], on_conflict: str = "") -> None:
    """As `bulk_create`, but each batch is one JSON parameter, which is several times quicker."""
    if not rows:
        return
    table = rows[0]._meta.db_table
    names = [field.attname for field in rows[0]._meta.concrete_fields if field is not rows[0]._meta.auto_field]
    columns = ", ".join(names)
    source = f"SELECT {columns} FROM jsonb_populate_recordset(NULL::{table}, %s::jsonb)"
    for row in rows:
        require_scope(row.namespace_id)
        row._state.adding, row._state.db = False, connection.alias
    with connection.cursor() as cursor:
        for start in range(0, len(rows), BATCH):
            batch = [{name: getattr(row, name) for name in names} for row in rows[start : start + BATCH]]
            cursor.execute(f"INSERT INTO {table} ({columns}) {source} {on_conflict}", [to_json(batch).decode()])


def _lines(value: Any, name: str = "") -> list[str]:
    if isinstance(value, list):
        return as_lines(value, name)
    if isinstance(value, dict) and name == "scenario":
        steps = [
            f"{as_line(step['check'])} → {step['finding']}" + "".join(f"; not {cause}" for cause in step["rules_out"])
            for step in value["steps"]
        ]
        return _lines({key: inner for key, inner in value.items() if key != "steps"}) + steps
    if isinstance(value, dict):
        return [f"{key}: {json.dumps(inner, ensure_ascii=False)}" for key, inner in value.items()]
    return [] if value is None else ["yes" if value is True else str(value)]
