"""Moves a fix from one status to the next, on the record, and lets an approval lapse when its ground has moved."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from diagnosis.fixes.terms import Status
from diagnosis.models import Fix
from tenants import audit
from tenants.errors import Refused
from tenants.text import storable

LAPSED = "Its approval lapsed, since the fix or what it changes has moved. Review it again."


@contextmanager
def holding(fix: Fix, statuses: Collection[Status], verb: str) -> Iterator[None]:
    """A transaction in which the fix is fresh, has one of these statuses, and is ours alone."""
    with transaction.atomic():
        fix.namespace.lock()
        fix.refresh_from_db()
        if fix.status not in statuses:
            wanted = " or ".join(status.replace("_", " ") for status in statuses)
            raise Refused(f"{fix} is {fix.get_status_display().lower()}. Only a fix that is {wanted} can be {verb}.")
        yield


def move(fix: Fix, status: Status, *, actor: str, event: str, note: str = "") -> None:
    fix.status, fix.note, fix.changed_at = status, storable(note), timezone.now()
    if status == Status.PENDING_REVIEW:
        fix.approval = fix.approved_by = ""
    fix.save()
    audit.record(namespace=fix.namespace, actor=actor, action=f"fix.{event}", summary=f"{fix}: {fix.note or event}")


def lapse_approvals() -> list[Fix]:
    lapsed = []
    for fix in Fix.objects.filter(status=Status.APPROVED):
        with holding(fix, list(Status), "checked"):
            if fix.has_lapsed:
                move(fix, Status.PENDING_REVIEW, actor="fixes", event="lapsed", note=LAPSED)
                lapsed.append(fix)
    return lapsed
