"""The steps of a fix that a page hands to a worker, because they dry-run or embed."""

from typing import Any

from django.urls import reverse

from core.errors import Refused
from diagnosis.fixes.edits import awaits_dry_run, edit_fix
from diagnosis.fixes.handover import is_handed_over
from diagnosis.fixes.life_cycle import apply_fix, confirm_approval, roll_back_fix
from diagnosis.fixes.worker import request_dry_run, request_verification
from diagnosis.models import Fix
from diagnosis.models.fixes import FixStatus
from jobs.models import Task
from jobs.tasks import Work, latest_task, request_task

CONFIRM, EDIT, APPLY, ROLL_BACK = "fix.confirm", "fix.edit", "fix.apply", "fix.roll_back"
_TITLES = {
    CONFIRM: "Checking the approval of {}",
    EDIT: "Trying the edit to {}",
    APPLY: "Applying {}",
    ROLL_BACK: "Rolling back {}",
}


def request_step(kind: str, *, fix: Fix, actor: str, **arguments: Any) -> Task:
    about: dict[str, Any] = {
        "title": _TITLES[kind].format(fix),
        "page": reverse("admin:diagnosis_fix_change", args=[fix.pk]),
    }
    return request_task(
        namespace=fix.namespace, kind=kind, subject=fix.fix_id, actor=actor, fix=fix.pk, **about, **arguments
    )


def latest_step(fix: Fix) -> Task | None:
    """None once something else has happened to the fix."""
    task = latest_task(fix.fix_id)
    return None if task and task.finished_at and task.finished_at < fix.changed_at else task


def _fix_of(task: Task) -> Fix:
    if fix := Fix.objects.filter(pk=task.arguments["fix"]).first():
        return fix
    raise Refused("The fix is gone.")


def _has_saved(task: Task, fix: Fix, status: FixStatus) -> bool:
    """True if an earlier attempt saved the step, and then its worker died."""
    return task.is_saving and fix.status == status


def _confirm(task: Task) -> str:
    if not _has_saved(task, fix := _fix_of(task), FixStatus.APPROVED):
        confirm_approval(fix=fix)
    then = "Now make the change in your assistant." if is_handed_over(fix) else "Nothing changes until it is applied."
    return f"Approved. {then}"


def _edit(task: Task) -> str:
    edit_fix(fix=(fix := _fix_of(task)), changes=task.arguments["changes"], actor=task.requested_by)
    if awaits_dry_run(fix):
        request_dry_run(namespace=task.namespace)
    return f"Saved. It {fix.dry_run.summary}." if fix.dry_run else "Saved."


def _apply(task: Task) -> str:
    if not _has_saved(task, fix := _fix_of(task), FixStatus.APPLIED):
        apply_fix(fix=fix, actor=task.requested_by)
    request_verification(namespace=task.namespace, actor=task.requested_by)
    return "Applied."


def _roll_back(task: Task) -> str:
    if not _has_saved(task, fix := _fix_of(task), FixStatus.ROLLED_BACK):
        roll_back_fix(fix=fix, actor=task.requested_by)
    return "Rolled back. Other fixes stay in place."


TASKS: dict[str, Work] = {CONFIRM: _confirm, EDIT: _edit, APPLY: _apply, ROLL_BACK: _roll_back}
