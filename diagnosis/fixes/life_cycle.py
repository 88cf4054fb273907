"""Applies an approved fix, and takes one back. Each is one transaction, with the backup inside it."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.utils import timezone

from core.errors import Refused
from core.text import storable
from diagnosis.fixes.actions.base import TuningAction, Values
from diagnosis.fixes.dry_run import DryRun
from diagnosis.fixes.status import IN_FORCE, FixStatus
from diagnosis.models import Fix
from evals.models import Run
from knowledge.tuning.versions import current_tuning
from tenants import audit

# PART Moves a fix from one status to the next, on the record, and lets an approval lapse when its ground has moved.

LAPSED = "Its approval lapsed, since the fix or what it changes has moved. Review it again."


@contextmanager
def holding(fix: Fix, statuses: Collection[FixStatus], verb: str) -> Iterator[None]:
    """A transaction in which the fix is fresh, has one of these statuses, and is ours alone."""
    with transaction.atomic():
        fix.namespace.lock()
        fix.refresh_from_db()
        if fix.status not in statuses:
            wanted = " or ".join(status.replace("_", " ") for status in statuses)
            raise Refused(f"{fix} is {fix.get_status_display().lower()}. Only a fix that is {wanted} can be {verb}.")
        yield


def move(fix: Fix, status: FixStatus, *, actor: str, event: str, note: str = "") -> None:
    fix.status, fix.note, fix.changed_at = status, storable(note), timezone.now()
    if status == FixStatus.PENDING_REVIEW:
        fix.approval = fix.approved_by = ""
    fix.save()
    audit.record(namespace=fix.namespace, actor=actor, action=f"fix.{event}", summary=f"{fix}: {fix.note or event}")


def lapse_approvals() -> list[Fix]:
    lapsed = []
    for fix in Fix.objects.filter(status=FixStatus.APPROVED):
        with holding(fix, list(FixStatus), "checked"):
            if fix.has_lapsed:
                move(fix, FixStatus.PENDING_REVIEW, actor="fixes", event="lapsed", note=LAPSED)
                lapsed.append(fix)
    return lapsed


# PART Applies an approved fix, and takes one back. Each is one transaction, with the backup inside it.


def apply_fix(*, fix: Fix, actor: str) -> None:
    if fix in lapse_approvals():
        raise Refused(f"{fix} was not applied. {LAPSED}")
    if fix.status == FixStatus.APPROVED:
        try:
            # Harmless alone, it may do harm together with a fix that was applied since.
            DryRun(fix.run).prove(fix.action, fix.query_ids, must_mend=False)
        except Refused as refusal:
            raise Refused(f"{fix} was not applied. {refusal} Edit it or reject it.") from refusal
    with holding(fix, [FixStatus.APPROVED], "applied"):
        if fix.has_lapsed:
            raise Refused(f"{fix} was not applied. {LAPSED}")
        action = fix.action
        fix.run_before, fix.backup, fix.applied_diff = Run.latest(), action.read(), action.diff()
        action.write(action.wanted(), namespace=fix.namespace, actor=actor, reason=f"Applied {fix}.")
        fix.tuning_version = current_tuning().version if isinstance(action, TuningAction) else None
        fix.applied_at = timezone.now()
        move(fix, FixStatus.APPLIED, actor=actor, event="applied", note=f"Applied by {actor}, and not yet verified.")


def roll_back_fix(*, fix: Fix, actor: str, why: str = "") -> None:
    """Puts back only what this fix set, and only where that still stands."""
    with holding(fix, IN_FORCE, "rolled back"):
        action = fix.action
        now, wanted = _plain(action.read()), _plain(action.wanted())
        standing = {key: old for key, old in fix.backup.items() if now.get(key) == wanted[key]}
        if standing:
            action.write(standing, namespace=fix.namespace, actor=actor, reason=f"Rolled back {fix}.")
        notes = [why or f"Rolled back by {actor}."]
        if overwritten := {key: old for key, old in fix.backup.items() if key not in standing}:
            _hand_down(fix, overwritten, wanted)
            notes.append("What was changed again after it stays as it is.")
        if fix.by_hand:
            notes.append("Undo by hand what was done by hand.")
        move(fix, FixStatus.ROLLED_BACK, actor=actor, event="rolled_back", note=" ".join(notes))


def _hand_down(fix: Fix, backup: Values, wanted: Values) -> None:
    """A later fix that backed up this one's value must not bring it back when it is rolled back in turn."""
    later = Fix.objects.filter(status__in=IN_FORCE, proposed_action=fix.proposed_action, applied_at__gt=fix.applied_at)
    for other in later:
        other.backup |= {key: old for key, old in backup.items() if other.backup.get(key) == wanted[key]}
        other.save(update_fields=["backup"])


def _plain(values: Values) -> Any:
    """As the backup has them, where a tuple is a list."""
    return json.loads(json.dumps(values))
