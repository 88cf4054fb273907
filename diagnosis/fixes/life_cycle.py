"""Confirms a person's approval, applies a fix, rolls one back, closes a needless one, and cancels an outdated approval.

Each step is one transaction, which also writes the backup and the audit event.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.utils import timezone

from core.errors import Refused
from core.text import storable
from diagnosis.fixes.actions import action_of
from diagnosis.fixes.actions.base import Action, Diff, TuningAction, Values
from diagnosis.fixes.dry_run import DryRun
from diagnosis.fixes.handover import announce_approval, is_handed_over
from diagnosis.models import Fix, Verification
from diagnosis.models.fixes import IN_FORCE, OPEN, UNSETTLED, DryRunResult, FixStatus
from evals.domain.outcomes import FALLEN, Outcome
from evals.domain.spec import RUNS_NIGHTLY, digest
from evals.models import Query, Result, Run
from jobs.tasks import start_saving
from knowledge.tuning.versions import current_tuning
from tenants import audit

LAPSED = "Its approval lapsed, because the fix or the data that it changes was edited. Review it again."


def confirm_approval(*, fix: Fix) -> None:
    """Makes a signed fix approved, if its full dry run passes. It can't approve a fix that no person has signed."""
    if fix.status == FixStatus.APPROVED and not has_lapsed(fix):
        # Approving twice must not make their side apply it twice.
        return
    signed = fix.approval
    try:
        # The dry run can be slow, so it comes before the lock, which would block the namespace's runs.
        dry_run = DryRun(fix.run).prove(action_of(fix), fix.query_ids) if fix.status in OPEN else None
        start_saving()
        with locked_fix(fix, OPEN, "approved"):
            if not fix.approved_by or not signed == fix.approval == digest_of(fix):
                raise Refused(f"{fix}, or the data that it changes, was edited since it was approved. Read it again.")
            if fix.status == FixStatus.PENDING_REVIEW:
                _approve(fix, dry_run or fix.dry_run)
    except Refused:
        pending = Fix.objects.filter(pk=fix.pk, status=FixStatus.PENDING_REVIEW, approval=signed)
        pending.update(approval="", approved_by="")
        raise


def _approve(fix: Fix, dry_run: DryRunResult | None) -> None:
    if fix.dry_run and fix.dry_run.harms:
        raise Refused(f"In a dry run {fix} {fix.dry_run.summary}. Edit it or reject it.")
    set_action(fix, action_of(fix), dry_run)
    note = f"Approved by {fix.approved_by}, as digest {fix.approval[:12]}."
    if is_handed_over(fix):
        fix.run_before = Run.latest()
        note = f"Approved by {fix.approved_by}. Once the assistant is changed, the next run verifies it."
    change_status(fix, FixStatus.APPROVED, actor=fix.approved_by, event="approved", note=note)
    announce_approval(fix)


def apply_fix(*, fix: Fix, actor: str) -> None:
    if fix in lapse_approvals():
        raise Refused(f"{fix} was not applied. {LAPSED}")
    if fix.status == FixStatus.APPROVED:
        try:
            # A fix that was harmless when approved may do harm together with one applied since.
            DryRun(fix.run).prove(action_of(fix), fix.query_ids, must_mend=False)
        except Refused as refusal:
            raise Refused(f"{fix} was not applied. {refusal} Edit it or reject it.") from refusal
    action = action_of(fix)
    ahead = action.wanted() if fix.status == FixStatus.APPROVED else {}
    with action.prepared(ahead, namespace=fix.namespace), locked_fix(fix, [FixStatus.APPROVED], "applied"):
        if has_lapsed(fix):
            raise Refused(f"{fix} was not applied. {LAPSED}")
        start_saving()
        action = action_of(fix)
        # The team may have carried out a handed-over fix at any time since its approval.
        fix.run_before = fix.run_before if is_handed_over(fix) and fix.run_before else Run.latest()
        fix.backup, fix.applied_diff = action.read(), action.diff()
        action.write(action.wanted(), namespace=fix.namespace, actor=actor, reason=f"Applied {fix}.")
        fix.tuning_version = current_tuning().version if isinstance(action, TuningAction) else None
        fix.applied_at = timezone.now()
        change_status(
            fix, FixStatus.APPLIED, actor=actor, event="applied", note=f"Applied by {actor}, and not yet verified."
        )


def roll_back_fix(*, fix: Fix, actor: str, why: str = "") -> None:
    """Restores only the values that this fix set, and only those that nobody has changed since."""
    ahead = fix.backup if fix.is_in_force else {}
    statuses = (*IN_FORCE, FixStatus.CLOSED) if fix.is_in_force else IN_FORCE
    with action_of(fix).prepared(ahead, namespace=fix.namespace), locked_fix(fix, statuses, "rolled back"):
        start_saving()
        action = action_of(fix)
        now, wanted = _as_stored(action.read()), _as_stored(action.wanted())
        unchanged = {key: old for key, old in fix.backup.items() if now.get(key) == wanted[key]}
        if unchanged:
            action.write(unchanged, namespace=fix.namespace, actor=actor, reason=f"Rolled back {fix}.")
        notes = [why or f"Rolled back by {actor}."]
        if overwritten := {key: old for key, old in fix.backup.items() if key not in unchanged}:
            _pass_backup_on(fix, overwritten, wanted)
            notes.append("What was changed again after it stays as it is.")
        if fix.by_hand:
            notes.append("Undo by hand what was done by hand.")
        change_status(fix, FixStatus.ROLLED_BACK, actor=actor, event="rolled_back", note=" ".join(notes))


def lapse_approvals() -> list[Fix]:
    """Sends each approved fix whose digest has changed back to review, and returns those fixes."""
    lapsed = []
    for fix in Fix.objects.filter(status=FixStatus.APPROVED):
        with locked_fix(fix, list(FixStatus), "checked"):
            if has_lapsed(fix):
                change_status(fix, FixStatus.PENDING_REVIEW, actor="fixes", event="lapsed", note=LAPSED)
                lapsed.append(fix)
    return lapsed


def close_needless() -> list[Fix]:
    """Closes each open fix whose queries all pass without it, and each unverified one whose queries no longer run."""
    # A verification that is on its way may still show that an applied fix does harm.
    is_verifying = Verification.objects.filter(state=Verification.State.WAITING).exists()
    if not (fixes := list(Fix.objects.filter(status__in=OPEN if is_verifying else UNSETTLED))):
        return []
    own = {fix: set(fix.query_ids) for fix in fixes}
    queries = Query.objects.filter(pk__in=set().union(*own.values()), status__in=RUNS_NIGHTLY)
    latest = Run.objects.filter(state=Run.State.COMPLETE, staging=False).order_by("-finished_at").first()
    passed = Result.objects.filter(run=latest, query__in=queries, outcome=Outcome.PASSED).exclude(change__in=FALLEN)
    running, passing = set(queries.values_list("pk", flat=True)), set(passed.values_list("query_id", flat=True))
    closed = []
    for fix in fixes:
        left, status = own[fix] & running, fix.status
        # Passing queries are what verifies a fix that was handed over.
        may_be_applied = status == FixStatus.APPLIED or (status == FixStatus.APPROVED and is_handed_over(fix))
        if left and (may_be_applied or not (latest and latest.created_at > fix.changed_at and left <= passing)):
            continue
        with locked_fix(fix, list(FixStatus), "closed"):
            if fix.status == status:
                why = "its queries pass without it" if left else "its queries no longer run"
                note = f"Closed: {why}.{' Its change stays in place.' * (status == FixStatus.APPLIED)}"
                change_status(fix, FixStatus.CLOSED, actor="fixes", event="closed", note=note)
                closed.append(fix)
    return closed


def has_lapsed(fix: Fix) -> bool:
    return fix.status == FixStatus.APPROVED and fix.approval != digest_of(fix)


def digest_of(fix: Fix) -> str:
    """A hash of the fix and of the data that it changes. An approval is valid for one digest only."""
    action = action_of(fix)
    return digest([fix.fix_id, fix.proposed_action, action.details, action.basis()])


def diff_of(fix: Fix) -> Diff:
    """What the fix changed or, until it is applied, what it would change now."""
    return fix.applied_diff if fix.applied_at else action_of(fix).diff()


def instruction_of(fix: Fix) -> str:
    """What a person has to do by hand, if anything."""
    return action_of(fix).instruction() if fix.by_hand else ""


def set_action(fix: Fix, action: Action, dry_run: DryRunResult | None) -> None:
    fix.proposed_action, fix.details = action.NAME, action.details
    fix.tried = dry_run and dry_run.model_dump(mode="json")


@contextmanager
def locked_fix(fix: Fix, statuses: Collection[FixStatus], verb: str) -> Iterator[None]:
    """A transaction in which the fix is locked and reloaded. Raises `Refused` unless it has one of these statuses."""
    with transaction.atomic():
        fix.namespace.lock()
        fix.refresh_from_db()
        if fix.status not in statuses:
            wanted = " or ".join(status.replace("_", " ") for status in statuses)
            raise Refused(f"{fix} is {fix.get_status_display().lower()}. Only a fix that is {wanted} can be {verb}.")
        yield


def change_status(fix: Fix, status: FixStatus, *, actor: str, event: str, note: str = "") -> None:
    fix.status, fix.note, fix.changed_at = status, storable(note), timezone.now()
    if status == FixStatus.PENDING_REVIEW:
        fix.approval = fix.approved_by = ""
    fix.save()
    audit.record(namespace=fix.namespace, actor=actor, action=f"fix.{event}", summary=f"{fix}: {fix.note or event}")


def _pass_backup_on(fix: Fix, backup: Values, wanted: Values) -> None:
    """Passes this fix's backup to later fixes, so that rolling those back doesn't restore this fix's values."""
    later = Fix.objects.filter(proposed_action=fix.proposed_action, applied_at__gt=fix.applied_at)
    for other in later.exclude(status=FixStatus.ROLLED_BACK):
        other.backup |= {key: old for key, old in backup.items() if other.backup.get(key) == wanted[key]}
        other.save(update_fields=["backup"])


def _as_stored(values: Values) -> Any:
    """The values as the stored backup has them: tuples become lists."""
    return json.loads(json.dumps(values))
