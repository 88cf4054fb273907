"""A person's decisions on a fix. Only the admin and the commands may import this, and `lint-imports` checks that."""

from core.errors import Refused
from diagnosis.fixes.life_cycle import LAPSED, change_status, confirm_approval, digest_of, has_lapsed, locked_fix
from diagnosis.models import Fix
from diagnosis.models.fixes import OPEN, FixStatus

MAX_REASON_CHARS = 1000


def approve_fix(*, fix: Fix, actor: str, seen: str) -> None:
    """Signs the fix, and waits for the dry run that confirms it."""
    sign_fix(fix=fix, actor=actor, seen=seen)
    confirm_approval(fix=fix)


def sign_fix(*, fix: Fix, actor: str, seen: str) -> None:
    """Records who approves which digest. `seen` is the digest as it was shown to the person.

    The fix stays pending until `confirm_approval` has made its dry run. Nothing else writes a signature.
    """
    with locked_fix(fix, OPEN, "approved"):
        if seen != digest_of(fix):
            raise Refused(f"{fix}, or the data that it changes, was edited since you looked. Read it again.")
        if has_lapsed(fix):
            change_status(fix, FixStatus.PENDING_REVIEW, actor="fixes", event="lapsed", note=LAPSED)
        if fix.status == FixStatus.PENDING_REVIEW:
            fix.approval, fix.approved_by = seen, actor
            fix.save(update_fields=["approval", "approved_by"])


def reject_fix(*, fix: Fix, actor: str, reason: str) -> None:
    if not 0 < len(reason := " ".join(reason.split())) <= MAX_REASON_CHARS:
        raise Refused(f"Give a reason for rejecting {fix}, in at most {MAX_REASON_CHARS:,} characters.")
    with locked_fix(fix, OPEN, "rejected"):
        change_status(fix, FixStatus.REJECTED, actor=actor, event="rejected", note=f"Rejected by {actor}: {reason}")


def reopen_fix(*, fix: Fix, actor: str) -> None:
    with locked_fix(fix, (FixStatus.REJECTED, FixStatus.ROLLED_BACK), "reviewed again"):
        fix.applied_at, fix.run_after, fix.verdict = None, None, ""
        change_status(fix, FixStatus.PENDING_REVIEW, actor=actor, event="reopened", note=f"Reopened by {actor}.")
