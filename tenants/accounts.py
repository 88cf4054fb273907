"""What only a superuser does: keeping namespaces and accounts."""

import secrets
from collections.abc import Sequence
from datetime import timedelta
from urllib.parse import urlencode

from axes.utils import reset
from django.conf import settings
from django.contrib.auth.models import User
from django.core import signing
from django.db import connection, transaction
from django.urls import reverse
from django.utils import timezone

from core.errors import Refused
from tenants import audit
from tenants.keys import digest
from tenants.models import Invitation, Member, Namespace
from tenants.roles import Role
from tenants.scoping import across_namespaces, within

# PART Who belongs to a namespace. Its admins invite by link, so they never see or touch anyone else's account.

INVITATION_LIFETIME = timedelta(days=7)


def memberships(user: User) -> list[Member]:
    with across_namespaces():
        return list(Member.objects.filter(user=user).select_related("namespace").order_by("namespace__slug"))


@transaction.atomic
def invite(*, namespace: Namespace, name: str, role: Role, actor: str) -> str:
    """Gives the link's token, which can't be had again."""
    token, expiry = secrets.token_urlsafe(32), timezone.now() + INVITATION_LIFETIME
    Invitation.objects.create(
        namespace=namespace, name=name, role=role, digest=digest(token), invited_by=actor, expires_at=expiry
    )
    audit.record(namespace=namespace, actor=actor, action="member_invited", summary=f"Invited {name} as {_a(role)}.")
    return token


@transaction.atomic
def withdraw(*, invitation: Invitation, actor: str) -> None:
    invitation.delete()
    summary = f"Withdrew the invitation for {invitation}."
    audit.record(namespace=invitation.namespace, actor=actor, action="invitation_withdrawn", summary=summary)


def find_invitation(token: str) -> Invitation:
    with across_namespaces():
        valid = Invitation.objects.select_related("namespace").filter(expires_at__gt=timezone.now())
        if invitation := valid.filter(digest=digest(token)).first():
            return invitation
    raise Refused("This invitation was used or withdrawn, or has expired. Ask for a new one.")


@transaction.atomic
def accept(*, token: str, user: User) -> None:
    """A new user is saved only if the invitation still holds."""
    find_invitation(token).namespace.lock()
    invitation = find_invitation(token)
    if user.pk is None:
        user.save()
    with within(invitation.namespace):
        add_member(namespace=invitation.namespace, user=user, role=Role(invitation.role), actor=invitation.invited_by)
        invitation.delete()


@transaction.atomic
def add_member(*, namespace: Namespace, user: User, role: Role, actor: str) -> None:
    _, is_new = Member.objects.get_or_create(namespace=namespace, user=user, defaults={"role": role})
    if not is_new:
        raise Refused(f"{user} is a member of {namespace} already. An admin can change the role under Members.")
    audit.record(namespace=namespace, actor=actor, action="member_added", summary=f"Added {user} as {_a(role)}.")


@transaction.atomic
def change_role(*, member: Member, role: Role, actor: str) -> None:
    if role != Role.ADMIN:
        _step_down(member)
    if Member.objects.filter(pk=member.pk).exclude(role=role).update(role=role):
        summary = f"Made {member} {_a(role)}."
        audit.record(namespace=member.namespace, actor=actor, action="role_changed", summary=summary)


@transaction.atomic
def remove_member(*, member: Member, actor: str) -> None:
    _step_down(member)
    member.delete()
    audit.record(namespace=member.namespace, actor=actor, action="member_removed", summary=f"Removed {member}.")


def _step_down(member: Member) -> None:
    member.namespace.lock()
    if list(Member.objects.filter(role=Role.ADMIN, user__is_active=True)[:2]) == [member]:
        raise Refused(f"{member} is this namespace's last admin. Make someone else an admin first.")
    # Or they could come back by a link of their own.
    Invitation.objects.filter(invited_by=member.user.get_username()).delete()


def _a(role: Role) -> str:
    return f"{'an' if role == Role.ADMIN else 'a'} {role.label.lower()}"


# PART The link that creates an installation's first superuser. It works only while there is none.

LIFETIME = timedelta(days=1)
PURPOSE = "first admin"


def invitation() -> str | None:
    if _exists():
        return None
    return f"{settings.PLANARA_BASE_URL}{reverse('set_up')}?{urlencode({'token': signing.dumps('', salt=PURPOSE)})}"


def check_token(token: str) -> None:
    if _exists():
        raise Refused("The first admin has been created already. Log in instead.")
    try:
        signing.loads(token, salt=PURPOSE, max_age=LIFETIME)
    except signing.BadSignature:
        raise Refused("This link is incomplete or over a day old. `planara-eval serve` prints a new one.") from None


@transaction.atomic
def create_first_admin(*, token: str, user: User) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [PURPOSE])
    check_token(token)
    user.is_superuser = True
    user.save()


def _exists() -> bool:
    return User.objects.filter(is_superuser=True).exists()


# PART What only a superuser does: keeping namespaces and accounts.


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
