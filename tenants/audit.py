"""Writes the audit trail."""

from tenants.models import AuditEvent, Namespace


def record(*, namespace: Namespace, actor: str, action: str, summary: str) -> None:
    AuditEvent.objects.create(namespace=namespace, actor=actor, action=action, summary=summary)
