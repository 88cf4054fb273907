"""Applies an approved fix, and takes one back. Each is one transaction, with the backup inside it."""

import json
from typing import Any

from django.utils import timezone

from diagnosis.fixes.actions.base import TuningAction, Values
from diagnosis.fixes.approvals import LAPSED, holding, lapse_approvals, move
from diagnosis.fixes.terms import IN_FORCE, Status
from diagnosis.fixes.trying import Bench
from diagnosis.models import Fix
from evals.models import Run
from knowledge.tuning.versions import current_tuning
from tenants.errors import Refused


def apply_fix(*, fix: Fix, actor: str) -> None:
    if fix in lapse_approvals():
        raise Refused(f"{fix} was not applied. {LAPSED}")
    if fix.status == Status.APPROVED:
        try:
            # Harmless alone, it may do harm together with a fix that was applied since.
            Bench(fix.run).prove(fix.action, fix.query_ids, must_mend=False)
        except Refused as refusal:
            raise Refused(f"{fix} was not applied. {refusal} Edit it or reject it.") from refusal
    with holding(fix, [Status.APPROVED], "applied"):
        if fix.has_lapsed:
            raise Refused(f"{fix} was not applied. {LAPSED}")
        action = fix.action
        fix.run_before, fix.backup, fix.applied_diff = Run.latest(), action.read(), action.diff()
        action.write(action.wanted(), namespace=fix.namespace, actor=actor, reason=f"Applied {fix}.")
        fix.tuning_version = current_tuning().version if isinstance(action, TuningAction) else None
        fix.applied_at = timezone.now()
        move(fix, Status.APPLIED, actor=actor, event="applied", note=f"Applied by {actor}, and not yet verified.")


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
        move(fix, Status.ROLLED_BACK, actor=actor, event="rolled_back", note=" ".join(notes))


def _hand_down(fix: Fix, backup: Values, wanted: Values) -> None:
    """A later fix that backed up this one's value must not bring it back when it is rolled back in turn."""
    later = Fix.objects.filter(status__in=IN_FORCE, proposed_action=fix.proposed_action, applied_at__gt=fix.applied_at)
    for other in later:
        other.backup |= {key: old for key, old in backup.items() if other.backup.get(key) == wanted[key]}
        other.save(update_fields=["backup"])


def _plain(values: Values) -> Any:
    """As the backup has them, where a tuple is a list."""
    return json.loads(json.dumps(values))
