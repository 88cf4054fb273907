"""A person's edit to a fix."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from core.errors import Refused, explain
from diagnosis.fixes.actions import action_of
from diagnosis.fixes.actions.base import Action
from diagnosis.fixes.actions.handover import ChangeSetting
from diagnosis.fixes.dry_run import DryRun
from diagnosis.fixes.life_cycle import change_status, locked_fix, set_action
from diagnosis.models import Fix
from diagnosis.models.fixes import OPEN, FixStatus
from jobs.tasks import start_saving

AS_PROPOSED = "Edited since. As proposed: "


def edited_action(fix: Fix, changes: Mapping[str, Any]) -> Action:
    kind = type(action_of(fix))
    try:
        return kind.model_validate(fix.details | {name: changes[name] for name in kind.EDITABLE if name in changes})
    except ValidationError as error:
        raise Refused(f"{explain(error)}.") from None


def edit_fix(*, fix: Fix, changes: Mapping[str, Any], actor: str) -> None:
    """The edited fix must pass the same checks as a proposed one, and needs a new approval."""
    action = edited_action(fix, changes)
    dry_run = DryRun(fix.run).prove(action, fix.query_ids)
    start_saving()
    with locked_fix(fix, OPEN, "edited"):
        before = fix.details
        set_action(fix, action, dry_run or (fix.dry_run if action == action_of(fix) else None))
        changed = [name for name in action.EDITABLE if before.get(name) != fix.details.get(name)]
        if changed:
            fix.description = AS_PROPOSED + fix.description.removeprefix(AS_PROPOSED)
        said = "; ".join(f"{name} was “{before.get(name, '')}”" for name in changed) or "nothing changed"
        change_status(fix, FixStatus.PENDING_REVIEW, actor=actor, event="edited", note=f"Edited by {actor}: {said}.")


def awaits_dry_run(fix: Fix) -> bool:
    """True if its edited value has still to be tried on the team's assistant."""
    return fix.proposed_action == ChangeSetting.NAME and fix.status in OPEN and not fix.tried
