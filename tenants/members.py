"""Who belongs to a namespace. Its admins invite by link, so they never see or touch anyone else's account."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from tenants import audit
from tenants.errors import Refused
from tenants.keys import digest
from tenants.models import Invitation, Member, Namespace
from tenants.roles import Role
from tenants.scoping import across_namespaces, within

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
