"""What only a superuser does: keeping namespaces and accounts."""

from collections.abc import Sequence

from axes.utils import reset
from django.contrib.auth.models import User
from django.db import transaction

from tenants import audit
from tenants.errors import Refused
from tenants.members import memberships
from tenants.models import Invitation, Namespace
from tenants.scoping import across_namespaces, within


@transaction.atomic
def save_namespace(*, namespace: Namespace, actor: str) -> None:
    verb = "Changed" if namespace.pk else "Created"
    namespace.save()
    cap = "no token cap" if namespace.monthly_token_cap is None else f"{namespace.monthly_token_cap:,} tokens a month"
    summary = f"{verb} the namespace: {namespace}, {'active' if namespace.is_active else 'inactive'}, {cap}."
    with within(namespace):
        audit.record(namespace=namespace, actor=actor, action="namespace_saved", summary=summary)


@transaction.atomic
def change_user(*, user: User, changed: Sequence[str], actor: str) -> None:
    superusers = User.objects.filter(is_superuser=True, is_active=True).order_by("pk").select_for_update(no_key=True)
    if list(superusers) == [user] and not (user.is_superuser and user.is_active):
        raise Refused(f"{user} is the last superuser. Make someone else one first.")
    user.save(update_fields=changed)
    if not user.is_active or ("is_superuser" in changed and not user.is_superuser):
        with across_namespaces():
            Invitation.objects.filter(invited_by=user.get_username()).delete()
    if "is_active" in changed:
        _tell_namespaces(user, actor, f"{'Activated' if user.is_active else 'Deactivated'} the account of {user}.")


@transaction.atomic
def set_password(*, user: User, password: str, actor: str) -> None:
    """It also ends the user's sessions, and any lockout."""
    user.set_password(password)
    user.save(update_fields=["password"])
    reset(username=user.get_username())
    _tell_namespaces(user, actor, f"Set a new password for {user}.")


def _tell_namespaces(user: User, actor: str, summary: str) -> None:
    for member in memberships(user):
        with within(member.namespace):
            audit.record(namespace=member.namespace, actor=actor, action="account_changed", summary=summary)
