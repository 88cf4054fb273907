"""Files that come through the admin or the API: accepting them, cancelling them, and the job that stores them.

Each namespace's uploads are stored in order. Several workers do this job, so that none waits for another's.
"""

import io
import time
from dataclasses import replace
from functools import partial
from typing import IO

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Sum
from django.db.models.functions import Now

from core.errors import Refused
from core.text import counted, storable
from integrations.provider import ModelUnavailable
from jobs import leases, queue
from jobs.leases import Lease, LeaseLost, work_through
from jobs.queue import Job
from knowledge.documents import files, store
from knowledge.documents.readers import check_file
from knowledge.models import Document, SourceFile, Upload
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import across_namespaces

JOB = Job("uploads", workers=6)
MAX_WAITING = 500
MAX_WAITING_BYTES = 10 * 2**30
# With a slice before it and a slice of embedding after it, this stays under the queue's timeout of an hour.
MAX_READING_S = 45 * 60
REPORT_EVERY_S = 1.0


class _HandBack(Exception):
    """The worker must stop, or has had its turn."""


def accept(*, namespace: Namespace, filename: str, file: IO[bytes], actor: str, doc_id: str = "") -> Upload:
    size = file.seek(0, io.SEEK_END)
    with store.refusing_unreadable(filename):
        check_file(filename, size)
    values = {"doc_id": store.document_id(doc_id, filename), "is_id_given": bool(doc_id.strip())}
    _require_room(size)
    digest = files.digest_of(file)
    with transaction.atomic():
        source = files.save(namespace, file, digest=digest)
        return _enqueue(namespace, source, filename=storable(filename), uploaded_by=actor, **values)


def request_reading_again(*, document: Document, actor: str) -> Upload:
    revision = store.current_revision(document)
    _require_room(0)
    if waiting := _waiting().filter(replaces=revision).first():
        return waiting
    values = {"doc_id": document.doc_id, "filename": revision.filename, "uploaded_by": actor, "replaces": revision}
    return _enqueue(document.namespace, revision.source, **values)


def cancel(*, upload: Upload, actor: str) -> None:
    """Its worker loses the lease, and so stops within seconds and stores nothing."""
    if not leases.cancel(Upload.objects.filter(pk=upload.pk), actor=actor, is_cancelled=True):
        raise Refused(f"{upload.filename} is no longer waiting, so it can't be cancelled.")
    audit.record(namespace=upload.namespace, actor=actor, action="upload.cancelled", summary=upload.filename)
    upload.refresh_from_db()
    JOB.enqueue()


def ingest_due() -> None:
    with across_namespaces():
        earlier = _waiting().filter(namespace=OuterRef("namespace"), pk__lt=OuterRef("pk"))
    work_through(JOB, Upload, _ingest, only=Q(~Exists(earlier)))
    with across_namespaces():
        files.delete_unused()


def _waiting() -> QuerySet[Upload]:
    return Upload.objects.filter(state=Upload.State.WAITING)


def _require_room(size: int) -> None:
    waiting = _waiting().aggregate(count=Count("pk"), size=Sum("source__size", default=0))
    if waiting["count"] >= MAX_WAITING or waiting["size"] + size > MAX_WAITING_BYTES:
        raise Refused(
            f"{counted(waiting['count'], 'upload')} of {waiting['size'] // 2**20:,} MB in all are waiting already. "
            "Check that a worker runs, and try again later."
        )


def _enqueue(namespace: Namespace, source: SourceFile, **values: object) -> Upload:
    upload = Upload.objects.create(namespace=namespace, source=source, **values)
    JOB.enqueue()
    return upload


def _ingest(upload: Upload) -> None:
    # Another worker then looks for other namespaces' uploads.
    JOB.enqueue()
    try:
        _read_and_store(upload)
    except LeaseLost:
        pass
    except _HandBack:
        upload.hand_back()
    except ModelUnavailable as error:
        upload.fail(str(error))
    except Exception:
        # A cancelled upload's file may have been deleted under it. That is no fault.
        if upload.renew():
            raise
    finally:
        # If every worker is busy, the other namespaces go before this one's next upload.
        _waiting().filter(lease=None, due_at__lt=Now()).update(due_at=Now())


def _read_and_store(upload: Upload) -> None:
    assert upload.source
    source, progress = upload.source, _Progress(upload)
    doc_id = store.merged_id(upload.doc_id)
    if not upload.replaces and (stored := store.already_stored(doc_id, source.digest, is_id_given=upload.is_id_given)):
        progress.finish(stored)
        return
    if upload.content:
        content = b"".join(files.parts(upload.content))
    else:
        with files.local_copy(source, partial(progress, "reading", 0, 0)) as path:
            content = store.read(path, upload.filename, progress=progress, longest_s=MAX_READING_S)
        # Embedding may take several turns, and none of them should read the file again.
        with transaction.atomic():
            progress.write(content=files.save(upload.namespace, io.BytesIO(content)), pages_read=F("pages"))
    store.store(
        namespace=upload.namespace,
        doc_id=doc_id,
        parsed=store.parsed(upload.filename, content, doc_id=doc_id, settings=store.chunk_settings(doc_id)),
        file=source,
        actor=upload.uploaded_by,
        may_hold=not upload.is_id_given,
        replaces=upload.replaces,
        progress=progress,
        before_commit=progress.finish,
    )


class _Progress:
    """Writes to the upload's row under its lease."""

    def __init__(self, upload: Upload) -> None:
        self._upload = upload
        self._next_report = 0.0
        self._turn_ends: float | None = None

    def __call__(self, stage: store.Stage, done: int, total: int) -> None:
        now = time.monotonic()
        if stage == "embedding":
            self._turn_ends = self._turn_ends or now + queue.SLICE_S
            # Earlier turns embedded some already.
            self.write(embedded=self._upload.embedded + done, to_embed=self._upload.embedded + total)
            if 0 < done < total and now > self._turn_ends:
                raise _HandBack
        elif now >= self._next_report or (total and done == total != self._upload.pages_read):
            self._next_report, self._upload.pages_read = now + REPORT_EVERY_S, done
            self.write(pages_read=done, pages=total)
        if queue.stopping():
            raise _HandBack

    def finish(self, stored: store.StoredDocument) -> None:
        """In the transaction that stores the revision, so that an upload is either cancelled or stored."""
        summary = replace(stored, embedded=self._upload.embedded + stored.embedded).summary
        self.write(revision=stored.revision, summary=summary)
        self._upload.succeed()

    def write(self, **values: object) -> None:
        if not Lease(self._upload, self._upload.lease).write(**values):
            raise LeaseLost
