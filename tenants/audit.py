"""Writes the audit trails: each namespace's, and the installation's."""

from tenants.models import AuditEvent, InstallationEvent, Namespace


def record(*, namespace: Namespace, actor: str, action: str, summary: str) -> None:
    """The namespace's admins read this, so it must say nothing of any other namespace."""
    AuditEvent.objects.create(namespace=namespace, actor=actor, action=action, summary=summary)


def record_for_installation(*, actor: str, action: str, summary: str) -> None:
    """For accounts, and for what outlasts a namespace. Only superusers read this."""
    InstallationEvent.objects.create(actor=actor, action=action, summary=summary)
