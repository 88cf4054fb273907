"""The roles that the provider's groups give. A member has the higher of that role and one given by hand."""

from collections.abc import Collection, Mapping

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from core.errors import Refused
from core.text import one_line, storable
from tenants import audit
from tenants.models import GroupRole, Identity, Invitation, Member, Namespace
from tenants.roles import Role
from tenants.scoping import across_namespaces, within

LONGEST_GROUP = 500


def are_used() -> bool:
    with across_namespaces():
        return bool(settings.PLANARA_OIDC_SUPERUSER_GROUP) or GroupRole.objects.exists()


def give_access(groups: Collection[str]) -> bool:
    with across_namespaces():
        return _is_for_superusers(groups) or GroupRole.objects.filter(group__in=groups).exists()


def mapping_of(namespace: Namespace) -> dict[str, Role]:
    with within(namespace):
        return {row.group: Role(row.role) for row in GroupRole.objects.all()}


@transaction.atomic
def save_mapping(*, namespace: Namespace, mapping: Mapping[str, Role], actor: str) -> None:
    """Roles fall at once. They rise only at a sign-in, since the groups that we last saw may be out of date."""
    for group in mapping:
        if not 0 < len(group) <= LONGEST_GROUP or group != storable(group).strip() or len(group.splitlines()) > 1:
            raise Refused(f"A group's name is one line of 1 to {LONGEST_GROUP} characters: “{one_line(group, 60)}”.")
    namespace.lock()
    if mapping == mapping_of(namespace):
        return
    with within(namespace):
        GroupRole.objects.all().delete()
        GroupRole.objects.bulk_create(GroupRole(namespace=namespace, group=g, role=r) for g, r in mapping.items())
        listed = "; ".join(f"“{group}” gives {role.label.lower()}" for group, role in mapping.items()) or "none"
        audit.record(namespace=namespace, actor=actor, action="groups_changed", summary=f"Set the groups: {listed}.")
        for member in Member.objects.exclude(group_role=None).select_related("user__identity"):
            role = max((mapping[group] for group in member.user.identity.groups if group in mapping), default=None)
            if (role or 0) < (member.group_role or 0):
                _set_group_role(namespace, member.user, role, actor=actor, why="the groups' roles changed")


@transaction.atomic
def apply_groups(*, identity: Identity, groups: Collection[str], actor: str, why: str) -> None:
    """Even the last admin or superuser loses a role with its group. `login_link` is the way back in."""
    user, wanted = identity.user, dict[Namespace, Role | None]()
    with across_namespaces():
        for member in Member.objects.filter(user=user).exclude(group_role=None).select_related("namespace"):
            wanted[member.namespace] = None
        for row in GroupRole.objects.filter(group__in=groups).select_related("namespace").order_by("role"):
            wanted[row.namespace] = Role(row.role)
    for namespace in sorted(wanted, key=lambda namespace: namespace.pk):
        with within(namespace):
            _set_group_role(namespace, user, wanted[namespace], actor=actor, why=why)
    is_in_group = _is_for_superusers(groups)
    if is_in_group != user.is_superuser and (is_in_group or identity.gave_superuser):
        user.is_superuser = identity.gave_superuser = is_in_group
        user.save(update_fields=["is_superuser"])
        note_superuser(user=user, actor=actor, why=why)
    identity.groups = sorted(groups)
    identity.save()


def note_superuser(*, user: User, actor: str, why: str = "") -> None:
    """Call this when someone has become a superuser, or has stopped being one."""
    if user.is_superuser:
        action, summary = "superuser_granted", f"Made {user} a superuser"
    else:
        action, summary = "superuser_revoked", f"{user} is no longer a superuser"
        with across_namespaces():
            Invitation.objects.filter(invited_by=user.get_username()).delete()
    audit.record_for_installation(actor=actor, action=action, summary=f"{summary}: {why}." if why else f"{summary}.")


def _is_for_superusers(groups: Collection[str]) -> bool:
    return bool(settings.PLANARA_OIDC_SUPERUSER_GROUP) and settings.PLANARA_OIDC_SUPERUSER_GROUP in groups


def _set_group_role(namespace: Namespace, user: User, role: Role | None, *, actor: str, why: str) -> None:
    member = Member.objects.select_for_update().filter(user=user).first()
    before, given = (member.role, member.given_role) if member else (None, None)
    if (member.group_role if member else None) == role:
        return
    member = member or Member(namespace=namespace, user=user)
    if role is None and given is None:
        member.delete()
        now, action, summary = None, "member_removed", f"Removed {user}"
    else:
        now = member.save_roles(given=given, by_group=role)
        action, summary = "role_changed", f"Made {user} {now.with_article}"
        if before is None:
            action, summary = "member_added", f"Added {user} as {now.with_article}"
    if before == Role.ADMIN != now:
        # Or they could use one to get the role back.
        Invitation.objects.filter(invited_by=user.get_username()).delete()
    if now != before:
        audit.record(namespace=namespace, actor=actor, action=action, summary=f"{summary}: {why}.")
