"""A person's decisions on a fix. Only the admin and commands import this; `lint-imports` holds the rest off."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from core.errors import Refused, explain
from diagnosis.fixes.dry_run import DryRun
from diagnosis.fixes.life_cycle import holding, move
from diagnosis.fixes.status import OPEN, FixStatus
from diagnosis.models import Fix

MAX_REASON_CHARS = 1000
AS_PROPOSED = "Edited since. As proposed: "


def approve_fix(*, fix: Fix, actor: str, seen: str) -> None:
    """`seen` is the fix's digest as it was shown to the person."""
    # Before the lock, which a long trial would hold against the namespace's runs.
    trial = DryRun(fix.run).prove(fix.action, fix.query_ids) if fix.status in OPEN else None
    with holding(fix, OPEN, "approved"):
        if seen != fix.digest:
            raise Refused(f"{fix}, or what it changes, has moved since you looked. Read it again.")
        fix.take(fix.action, trial)
        fix.approval, fix.approved_by = seen, actor
        move(
            fix, FixStatus.APPROVED, actor=actor, event="approved", note=f"Approved by {actor}, as digest {seen[:12]}."
        )


def reject_fix(*, fix: Fix, actor: str, reason: str) -> None:
    if not 0 < len(reason := " ".join(reason.split())) <= MAX_REASON_CHARS:
        raise Refused(f"Give a reason for rejecting {fix}, in at most {MAX_REASON_CHARS:,} characters.")
    with holding(fix, OPEN, "rejected"):
        move(fix, FixStatus.REJECTED, actor=actor, event="rejected", note=f"Rejected by {actor}: {reason}")


def reopen_fix(*, fix: Fix, actor: str) -> None:
    with holding(fix, (FixStatus.REJECTED, FixStatus.ROLLED_BACK), "reviewed again"):
        fix.applied_at, fix.run_after, fix.verdict = None, None, ""
        move(fix, FixStatus.PENDING_REVIEW, actor=actor, event="reopened", note=f"Reopened by {actor}.")


def edit_fix(*, fix: Fix, changes: Mapping[str, Any], actor: str) -> None:
    """The edited fix meets every test that a proposed one does, and needs a new approval."""
    kind = type(fix.action)
    try:
        action = kind.model_validate(fix.details | {name: changes[name] for name in kind.EDITABLE if name in changes})
    except ValidationError as error:
        raise Refused(f"{explain(error)}.") from None
    trial = DryRun(fix.run).prove(action, fix.query_ids)
    with holding(fix, OPEN, "edited"):
        before = fix.details
        fix.take(action, trial)
        changed = [name for name in kind.EDITABLE if before.get(name) != fix.details.get(name)]
        if changed:
            fix.description = AS_PROPOSED + fix.description.removeprefix(AS_PROPOSED)
        said = "; ".join(f"{name} was “{before.get(name, '')}”" for name in changed) or "nothing changed"
        move(fix, FixStatus.PENDING_REVIEW, actor=actor, event="edited", note=f"Edited by {actor}: {said}.")
