"""Tells a namespace's channels that a fix was approved, so that a person or a program on their side can apply it."""

from django.db.models import Q, QuerySet

from core.links import admin_link
from core.text import one_line
from diagnosis.fixes.actions import HANDED_OVER, action_of
from diagnosis.models import Fix
from diagnosis.models.fixes import FixStatus
from integrations.channels.base import Event
from integrations.channels.deliveries import publish
from integrations.models import Channel


def is_handed_over(fix: Fix) -> bool:
    return fix.proposed_action in HANDED_OVER


def handed_over_fixes() -> QuerySet[Fix]:
    """Those that wait for an ordinary run to show that the assistant has changed."""
    waiting = Fix.objects.filter(proposed_action__in=HANDED_OVER, status__in=[FixStatus.APPROVED, FixStatus.APPLIED])
    return waiting.order_by("pk")


def announce_approval(fix: Fix) -> None:
    """Call it in the transaction that approves the fix."""
    instruction = action_of(fix).instruction() if fix.by_hand else ""
    event = Event(
        name="fix_approved",
        subject=f"fix:{fix}",
        # Someone has to act on it, so it goes where the warnings go.
        severity=Channel.Severity.WARNING if fix.by_hand else Channel.Severity.INFO,
        title=f"Fix approved in {one_line(fix.namespace.name)}",
        text=one_line(instruction or fix.description, 2200),
        lines=[
            *([one_line(fix.description, 600)] if instruction else []),
            f"Dry run: {fix.dry_run.summary if fix.dry_run else 'not tried'}.",
        ],
        link=admin_link("diagnosis_fix_change", fix.pk),
        properties={
            "fix_id": fix.fix_id,
            "proposed_action": fix.proposed_action,
            "details": fix.details,
            "instruction": instruction or None,
            "approved_by": fix.approved_by,
            "query_count": len(fix.query_ids),
        },
    )
    # On a pager it would be an incident that nothing resolves.
    publish(namespace=fix.namespace, event=event, to=~Q(kind="pagerduty"))
