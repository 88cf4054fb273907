"""Restoring a revision and deciding on an edition, which a page hands to a worker: they may embed a whole manual."""

from typing import Any

from django.urls import reverse

from core.errors import Refused
from jobs.models import Task
from jobs.tasks import Work, latest_task, report, request_task
from knowledge.documents import editions, store
from knowledge.models import Document, DocumentRevision

RESTORE, MAKE_REVISION, KEEP_SEPARATE = "document.restore", "document.make_revision", "document.keep_separate"


def request_restoring(*, revision: DocumentRevision, actor: str) -> Task:
    document = revision.document
    title = f"Restoring revision {revision.number} of {document.doc_id}"
    return _request(RESTORE, title, document, document, actor, revision=revision.pk)


def request_decision(*, document: Document, is_revision: bool, actor: str) -> Task:
    older = editions.resembled(document)
    if is_revision:
        return _request(MAKE_REVISION, f"Making {document.doc_id} a revision of {older.doc_id}", document, older, actor)
    return _request(KEEP_SEPARATE, f"Keeping {document.doc_id} beside {older.doc_id}", document, document, actor)


def latest_decision(document: Document) -> Task | None:
    task = latest_task(_subject(document))
    return task if task and task.kind != RESTORE else None


def _subject(document: Document) -> str:
    return f"document {document.pk}"


def _request(kind: str, title: str, document: Document, shown: Document, actor: str, **arguments: Any) -> Task:
    return request_task(
        namespace=document.namespace,
        kind=kind,
        subject=_subject(document),
        title=title,
        page=reverse("admin:knowledge_document_change", args=[shown.pk]),
        actor=actor,
        document=document.pk,
        **arguments,
    )


def _document_of(task: Task) -> Document:
    report("Reading the document")
    if document := Document.objects.filter(pk=task.arguments["document"]).first():
        return document
    raise Refused("The document is gone.")


def _restore(task: Task) -> str:
    revision = _document_of(task).revisions.get(pk=task.arguments["revision"])
    store.restore(revision=revision, actor=task.requested_by)
    return f"Revision {revision.number} is in search."


def _make_revision(task: Task) -> str:
    revision = editions.make_revision(document=_document_of(task), actor=task.requested_by).revision
    return f"{revision.filename} is in search as revision {revision.number}."


def _keep_separate(task: Task) -> str:
    editions.keep_separate(document=_document_of(task), actor=task.requested_by)
    return "Both documents are in search."


TASKS: dict[str, Work] = {RESTORE: _restore, MAKE_REVISION: _make_revision, KEEP_SEPARATE: _keep_separate}
