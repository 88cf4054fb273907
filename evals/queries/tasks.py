"""Imports, exports and changes of status that are too large for a page to wait for."""

from collections.abc import Iterator
from itertools import chain
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.urls import reverse

from core.database import among
from core.errors import Refused
from core.text import counted, one_line
from evals.domain.spec import Status
from evals.models import Query, Upload
from evals.queries.exports import export_in_pieces, require_format
from evals.queries.imports import IMPORT_TASK, import_upload
from evals.queries.previews import preview_of
from evals.queries.store import BATCH, set_status
from jobs.models import Task
from jobs.tasks import QUICK_BYTES, Work, all_or_nothing, offer_file, report, reporting, request_task
from tenants.models import Namespace

# Up to this many the work takes a second or two, and is done in the request.
QUICK_QUERIES = 2000
GONE = "That file was imported already, or a later one took its place. Choose it again."


def is_quick(upload: Upload) -> bool:
    return len(upload.data) <= QUICK_BYTES and Query.objects.count() <= QUICK_QUERIES


def request_preview(upload: Upload) -> Task:
    page = reverse("admin:evals_query_previewed", query={"upload": str(upload.pk)})
    return _request(upload, "queries.preview", "Previewing", page)


def request_import(upload: Upload, removals_mark: str) -> Task:
    page = reverse("admin:evals_query_changelist")
    return _request(upload, IMPORT_TASK, "Importing", page, removals_mark=removals_mark)


def request_export(*, namespace: Namespace, queries: QuerySet[Query], format: str, actor: str) -> Task:
    require_format(format)
    ids = [str(pk) for pk in queries.order_by("created_at", "pk").values_list("pk", flat=True)]
    return request_task(
        namespace=namespace,
        kind="queries.export",
        subject=f"export of queries by {actor}",
        title=f"Exporting {counted(len(ids), 'query', 'queries')}",
        page=reverse("admin:evals_query_changelist"),
        actor=actor,
        ids=ids,
        format=format,
    )


def request_move(*, namespace: Namespace, queries: QuerySet[Query], status: Status, actor: str) -> Task:
    ids = [str(pk) for pk in queries.values_list("pk", flat=True)]
    return request_task(
        namespace=namespace,
        kind="queries.move",
        subject=f"move of queries by {actor}",
        title=f"Moving {counted(len(ids), 'query', 'queries')} to {status}",
        page=reverse("admin:evals_query_changelist"),
        actor=actor,
        ids=ids,
        status=status,
    )


def _request(upload: Upload, kind: str, verb: str, page: str, **arguments: Any) -> Task:
    return request_task(
        namespace=upload.namespace,
        kind=kind,
        subject=f"import {upload.pk}",
        title=f"{verb} {one_line(upload.filename, 100)}",
        page=page,
        actor=upload.actor,
        upload=str(upload.pk),
        **arguments,
    )


def _upload_of(task: Task) -> Upload:
    if upload := Upload.objects.filter(pk=task.arguments["upload"]).first():
        return upload
    raise Refused(GONE)


def _preview(task: Task) -> str:
    report("Reading the file")
    preview = preview_of(upload := _upload_of(task))
    Upload.objects.filter(pk=upload.pk).update(preview=preview.model_dump(mode="json"))
    return "The preview is ready. Nothing is saved yet."


def _import(task: Task) -> str:
    report("Reading and storing the rows")
    return import_upload(upload=_upload_of(task), removals_mark=task.arguments["removals_mark"]).summary


def _batches(ids: list[str]) -> Iterator[list[Query]]:
    for start in range(0, len(ids), BATCH):
        yield list(Query.objects.filter(among("pk", map(UUID, ids[start : start + BATCH]))))


def _export(task: Task) -> str:
    format, ids = task.arguments["format"], task.arguments["ids"]
    queries = reporting("Writing queries", chain.from_iterable(_batches(ids)), len(ids))
    pieces = export_in_pieces(format=format, queries=queries)
    return offer_file(task, f"{task.namespace.slug}-queries.{format}", pieces)


@all_or_nothing("Saving the queries")
def _move(task: Task) -> str:
    ids, status = task.arguments["ids"], Status(task.arguments["status"])
    for queries in _batches(ids):
        set_status(namespace=task.namespace, queries=queries, status=status, actor=task.requested_by)
    return f"Moved {counted(len(ids), 'query', 'queries')} to {status}."


TASKS: dict[str, Work] = {
    "queries.preview": _preview,
    IMPORT_TASK: _import,
    "queries.export": _export,
    "queries.move": _move,
}
