"""What a person does to an alert."""

from django.db import transaction
from django.utils import timezone

from evals import alerts
from evals.models import Alert
from tenants import audit
from tenants.errors import Refused
from tenants.text import one_line


@transaction.atomic
def acknowledge_alert(*, alert: Alert, actor: str) -> None:
    """Say that someone is on it. The alert stays open, and pages again if another query joins."""
    _require_open(alert)
    if alert.acknowledged_at:
        raise Refused(f"{alert.acknowledged_by} has already acknowledged this alert.")
    alert.acknowledged_at, alert.acknowledged_by = timezone.now(), actor
    alert.save(update_fields=["acknowledged_at", "acknowledged_by"])
    audit.record(namespace=alert.namespace, actor=actor, action="alert_acknowledged", summary=f"Acknowledged: {alert}.")


@transaction.atomic
def resolve_alert(*, alert: Alert, actor: str, note: str = "") -> None:
    """Close it by hand. The next run opens another if its queries still fail."""
    _require_open(alert)
    note = one_line(note, 1000)
    alerts.resolve(alert=alert, resolution=f"Resolved by {actor}. {note}".strip())
    summary = f"Resolved: {alert}. {note}".strip()
    audit.record(namespace=alert.namespace, actor=actor, action="alert_resolved", summary=summary)


def _require_open(alert: Alert) -> None:
    # A run that is ending may be changing this alert.
    alert.namespace.lock()
    alert.refresh_from_db()
    if alert.resolved_at:
        raise Refused("This alert is already resolved.")
