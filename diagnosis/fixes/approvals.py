"""A person's decisions on a fix. Only the admin and the commands may import this, and `lint-imports` checks that."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from core.errors import Refused, explain
from diagnosis.fixes.actions import action_of
from diagnosis.fixes.dry_run import DryRun
from diagnosis.fixes.handover import announce_approval, is_handed_over
from diagnosis.fixes.life_cycle import change_status, digest_of, locked_fix, set_action
from diagnosis.models import Fix
from diagnosis.models.fixes import OPEN, FixStatus
from evals.models import Run

MAX_REASON_CHARS = 1000
AS_PROPOSED = "Edited since. As proposed: "


def approve_fix(*, fix: Fix, actor: str, seen: str) -> None:
    """`seen` is the fix's digest as it was shown to the person."""
    # The dry run can be slow, so it comes before the lock, which would block the namespace's runs.
    dry_run = DryRun(fix.run).prove(action_of(fix), fix.query_ids) if fix.status in OPEN else None
    with locked_fix(fix, OPEN, "approved"):
        if seen != digest_of(fix):
            raise Refused(f"{fix}, or the data that it changes, was edited since you looked. Read it again.")
        if is_handed_over(fix) and fix.approval == seen:
            # Approving twice must not make their side apply it twice.
            return
        if fix.dry_run and fix.dry_run.harms:
            raise Refused(f"In a dry run {fix} {fix.dry_run.summary}. Edit it or reject it.")
        set_action(fix, action_of(fix), dry_run or fix.dry_run)
        fix.approval, fix.approved_by, note = seen, actor, f"Approved by {actor}, as digest {seen[:12]}."
        if is_handed_over(fix):
            fix.run_before = Run.latest()
            note = f"Approved by {actor}. Once the assistant is changed, the next run verifies it."
        change_status(fix, FixStatus.APPROVED, actor=actor, event="approved", note=note)
        announce_approval(fix)


def reject_fix(*, fix: Fix, actor: str, reason: str) -> None:
    if not 0 < len(reason := " ".join(reason.split())) <= MAX_REASON_CHARS:
        raise Refused(f"Give a reason for rejecting {fix}, in at most {MAX_REASON_CHARS:,} characters.")
    with locked_fix(fix, OPEN, "rejected"):
        change_status(fix, FixStatus.REJECTED, actor=actor, event="rejected", note=f"Rejected by {actor}: {reason}")


def reopen_fix(*, fix: Fix, actor: str) -> None:
    with locked_fix(fix, (FixStatus.REJECTED, FixStatus.ROLLED_BACK), "reviewed again"):
        fix.applied_at, fix.run_after, fix.verdict = None, None, ""
        change_status(fix, FixStatus.PENDING_REVIEW, actor=actor, event="reopened", note=f"Reopened by {actor}.")


def edit_fix(*, fix: Fix, changes: Mapping[str, Any], actor: str) -> None:
    """The edited fix must pass the same checks as a proposed one, and needs a new approval."""
    kind = type(action_of(fix))
    try:
        action = kind.model_validate(fix.details | {name: changes[name] for name in kind.EDITABLE if name in changes})
    except ValidationError as error:
        raise Refused(f"{explain(error)}.") from None
    dry_run = DryRun(fix.run).prove(action, fix.query_ids)
    with locked_fix(fix, OPEN, "edited"):
        before = fix.details
        set_action(fix, action, dry_run or (fix.dry_run if action == action_of(fix) else None))
        changed = [name for name in kind.EDITABLE if before.get(name) != fix.details.get(name)]
        if changed:
            fix.description = AS_PROPOSED + fix.description.removeprefix(AS_PROPOSED)
        said = "; ".join(f"{name} was “{before.get(name, '')}”" for name in changed) or "nothing changed"
        change_status(fix, FixStatus.PENDING_REVIEW, actor=actor, event="edited", note=f"Edited by {actor}: {said}.")
