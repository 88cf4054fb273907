"""Holds an uploaded file of queries from its preview until its owner confirms the import."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from evals.models import Upload
from evals.queries.import_report import ImportReport
from evals.queries.importing import import_queries
from evals.queries.spec import Status
from tenants.models import Namespace

KEPT_FOR = timedelta(days=1)


@transaction.atomic
def preview_upload(
    *, namespace: Namespace, data: bytes, filename: str, status: Status, actor: str
) -> tuple[Upload, ImportReport]:
    """The file takes the place of its owner's last one."""
    report = import_queries(namespace=namespace, data=data, filename=filename, actor=actor, status=status, dry_run=True)
    Upload.objects.filter(Q(actor=actor) | Q(created_at__lt=timezone.now() - KEPT_FOR)).delete()
    upload = Upload.objects.create(namespace=namespace, actor=actor, filename=report.filename, data=data, status=status)
    return upload, report


@transaction.atomic
def import_upload(*, upload: Upload) -> ImportReport:
    report = import_queries(
        namespace=upload.namespace,
        data=bytes(upload.data),
        filename=upload.filename,
        actor=upload.actor,
        status=Status(upload.status),
    )
    upload.delete()
    return report
