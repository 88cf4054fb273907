"""Members, invitations, the first admin, and the superuser's changes to namespaces and accounts.

A namespace's admins invite by link, so they never see or change anyone else's account.
"""

import secrets
from collections.abc import Sequence
from datetime import timedelta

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

INVITATION_LIFETIME = timedelta(days=7)

FIRST_ADMIN_LINK_LIFETIME = timedelta(days=1)
FIRST_ADMIN_SALT = "first admin"


def memberships(user: User) -> list[Member]:
    with across_namespaces():
        return list(Member.objects.filter(user=user).select_related("namespace").order_by("namespace__slug"))


@transaction.atomic
def invite(*, namespace: Namespace, name: str, role: Role, actor: str) -> str:
    """Returns the link's token. Only its digest is stored, so it can't be shown again."""
    token, expiry = secrets.token_urlsafe(32), timezone.now() + INVITATION_LIFETIME
    Invitation.objects.create(
        namespace=namespace, name=name, role=role, digest=digest(token), invited_by=actor, expires_at=expiry
    )
    audit.record(
        namespace=namespace, actor=actor, action="member_invited", summary=f"Invited {name} as {_with_article(role)}."
    )
    return token


@transaction.atomic
def withdraw_invitation(*, invitation: Invitation, actor: str) -> None:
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
def accept_invitation(*, token: str, user: User) -> None:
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
    audit.record(
        namespace=namespace, actor=actor, action="member_added", summary=f"Added {user} as {_with_article(role)}."
    )


@transaction.atomic
def change_role(*, member: Member, role: Role, actor: str) -> None:
    if role != Role.ADMIN:
        _step_down(member)
    if Member.objects.filter(pk=member.pk).exclude(role=role).update(role=role):
        summary = f"Made {member} {_with_article(role)}."
        audit.record(namespace=member.namespace, actor=actor, action="role_changed", summary=summary)


@transaction.atomic
def remove_member(*, member: Member, actor: str) -> None:
    _step_down(member)
    member.delete()
    audit.record(namespace=member.namespace, actor=actor, action="member_removed", summary=f"Removed {member}.")


def first_admin_link() -> str | None:
    """The link that creates the first superuser. None once there is one."""
    if _has_superuser():
        return None
    return settings.PLANARA_BASE_URL + reverse("set_up", query={"token": signing.dumps("", salt=FIRST_ADMIN_SALT)})


def check_first_admin_token(token: str) -> None:
    if _has_superuser():
        raise Refused("The first admin has been created already. Log in instead.")
    try:
        signing.loads(token, salt=FIRST_ADMIN_SALT, max_age=FIRST_ADMIN_LINK_LIFETIME)
    except signing.BadSignature:
        raise Refused("This link is incomplete or over a day old. `planara-eval serve` prints a new one.") from None


@transaction.atomic
def create_first_admin(*, token: str, user: User) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [FIRST_ADMIN_SALT])
    check_first_admin_token(token)
    user.is_superuser = True
    user.save()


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
        _audit_in_each_namespace(
            user, actor, f"{'Activated' if user.is_active else 'Deactivated'} the account of {user}."
        )


@transaction.atomic
def set_password(*, user: User, password: str, actor: str) -> None:
    """It also ends the user's sessions, and any lockout."""
    user.set_password(password)
    user.save(update_fields=["password"])
    reset(username=user.get_username())
    _audit_in_each_namespace(user, actor, f"Set a new password for {user}.")


def _step_down(member: Member) -> None:
    member.namespace.lock()
    if list(Member.objects.filter(role=Role.ADMIN, user__is_active=True)[:2]) == [member]:
        raise Refused(f"{member} is this namespace's last admin. Make someone else an admin first.")
    # Delete their open invitations, or they could use one to get the role back.
    Invitation.objects.filter(invited_by=member.user.get_username()).delete()


def _with_article(role: Role) -> str:
    return f"{'an' if role == Role.ADMIN else 'a'} {role.label.lower()}"


def _has_superuser() -> bool:
    return User.objects.filter(is_superuser=True).exists()


def _audit_in_each_namespace(user: User, actor: str, summary: str) -> None:
    for member in memberships(user):
        with within(member.namespace):
            audit.record(namespace=member.namespace, actor=actor, action="account_changed", summary=summary)
