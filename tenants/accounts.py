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
from tenants import audit, groups
from tenants.keys import digest
from tenants.models import Identity, InstallationEvent, Invitation, Member, Namespace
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
        namespace=namespace, actor=actor, action="member_invited", summary=f"Invited {name} as {role.with_article}."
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
    namespace, role, actor = invitation.namespace, Role(invitation.role), user.get_username()
    if user.pk is None:
        create_user(user=user, actor=actor, how=f"by an invitation to {namespace.slug}")
    with within(namespace):
        _admit(namespace, user, role, given_by=invitation.invited_by)
        invitation.delete()
        summary = (
            f"{user} accepted the invitation for {invitation} from {invitation.invited_by}, as {role.with_article}."
        )
        audit.record(namespace=namespace, actor=actor, action="invitation_accepted", summary=summary)


@transaction.atomic
def add_member(*, namespace: Namespace, user: User, role: Role, actor: str) -> None:
    _admit(namespace, user, role, given_by=actor)
    audit.record(
        namespace=namespace, actor=actor, action="member_added", summary=f"Added {user} as {role.with_article}."
    )


@transaction.atomic
def change_role(*, member: Member, role: Role, actor: str) -> None:
    """It sets the role given by hand. A group may give a higher one."""
    member.namespace.lock()
    if not (stored := Member.objects.select_for_update().filter(pk=member.pk).first()):
        raise Refused(f"{member} is no longer a member.")
    if Role.ADMIN not in (role, stored.group_role):
        _step_down(stored)
    if role != stored.given_role:
        _refuse_own_promotion(stored, role, given_by=actor)
        now = stored.save_roles(given=role, by_group=stored.group_role)
        besides = "" if now == role else f", though a group makes them {now.with_article}"
        summary = f"Made {member} {role.with_article}{besides}."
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
    take_turns(FIRST_ADMIN_SALT)
    # Their group may have made them one a moment ago.
    if user.is_superuser:
        return
    check_first_admin_token(token)
    if user.pk is None:
        create_user(user=user, actor=user.get_username())
    user.is_superuser = True
    user.save(update_fields=["is_superuser"])
    groups.note_superuser(user=user, actor=user.get_username(), why="they used the first admin's link")


def take_turns(name: str) -> None:
    """Inside a transaction: wait for others that gave this name."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [name])


@transaction.atomic
def create_user(*, user: User, actor: str, how: str = "") -> None:
    user.save()
    note_new_user(user=user, actor=actor, how=how)


def note_new_user(*, user: User, actor: str, how: str = "") -> None:
    summary = f"Created the account {user} {how}".strip()
    audit.record_for_installation(actor=actor, action="account_created", summary=f"{summary}.")


@transaction.atomic
def save_namespace(*, namespace: Namespace, actor: str, is_new: bool = False) -> None:
    """`is_new` is for a row that the caller has just inserted."""
    before = None if is_new else Namespace.objects.filter(pk=namespace.pk).first()
    namespace.save()
    verb, described = "Changed" if before else "Created", _described(namespace)
    if before and _described(before) == described:
        return
    with within(namespace):
        summary = f"{verb} the namespace: {described}."
        audit.record(namespace=namespace, actor=actor, action="namespace_saved", summary=summary)
    summary = f"{verb} the namespace {namespace.slug}: {described}."
    audit.record_for_installation(actor=actor, action="namespace_saved", summary=summary)


@transaction.atomic
def change_user(*, user: User, changed: Sequence[str], actor: str) -> None:
    superusers = User.objects.filter(is_superuser=True, is_active=True).order_by("pk").select_for_update(no_key=True)
    if list(superusers) == [user] and not (user.is_superuser and user.is_active):
        raise Refused(f"{user} is the last superuser. Make someone else one first.")
    user.save(update_fields=changed)
    if "is_superuser" in changed:
        Identity.objects.filter(user=user).update(gave_superuser=False)
        groups.note_superuser(user=user, actor=actor)
    if not user.is_active:
        with across_namespaces():
            Invitation.objects.filter(invited_by=user.get_username()).delete()
    if "is_active" in changed:
        _audit_account(user, actor, f"{'Activated' if user.is_active else 'Deactivated'} the account of {user}.")


@transaction.atomic
def set_password(*, user: User, password: str, actor: str) -> None:
    """It also ends the user's sessions, and any lockout."""
    require_passwords()
    was_superuser = user.is_superuser
    user.set_password(password)
    user.save(update_fields=["password"])
    after_new_password(user=user, actor=actor)
    _keep_a_superuser(user, was_superuser)


@transaction.atomic
def after_new_password(*, user: User, actor: str) -> None:
    _drop_identity(user, actor)
    reset(username=user.get_username())
    _audit_account(user, actor, f"Set a new password for {user}.")


def require_passwords() -> None:
    if not settings.PLANARA_PASSWORDS:
        raise Refused("Passwords are turned off. At the shell, `planara-eval login_link NAME` lets someone in.")


@transaction.atomic
def unlink(*, user: User, actor: str) -> None:
    """It also ends the user's sessions."""
    was_superuser = user.is_superuser
    if _drop_identity(user, actor):
        user.set_unusable_password()
        user.save(update_fields=["password"])
        _keep_a_superuser(user, was_superuser)


def _drop_identity(user: User, actor: str) -> bool:
    """The roles that groups gave go too, since no sign-in would check them again."""
    if not (identity := Identity.objects.select_for_update().filter(user=user).first()):
        return False
    identity.user = user
    groups.apply_groups(identity=identity, groups=(), actor=actor, why="single sign-on was unlinked")
    audit.record_for_installation(actor=actor, action="account_unlinked", summary=f"Unlinked {user} from {identity}.")
    identity.delete()
    return True


def _keep_a_superuser(user: User, was_superuser: bool) -> None:
    if was_superuser and not User.objects.filter(is_superuser=True, is_active=True).exists():
        raise Refused(f"{user} is the last superuser, and only through a group. Make someone else one first.")


def _admit(namespace: Namespace, user: User, role: Role, *, given_by: str) -> None:
    member, is_new = Member.objects.select_for_update().get_or_create(
        namespace=namespace, user=user, defaults={"role": role}
    )
    if is_new:
        return
    if member.given_role:
        raise Refused(f"{user} is a member of {namespace} already. An admin can change the role under Members.")
    _refuse_own_promotion(member, role, given_by=given_by)
    member.save_roles(given=role, by_group=member.group_role)


def _refuse_own_promotion(member: Member, role: Role, *, given_by: str) -> None:
    if member.group_role and given_by == str(member) and role > (member.given_role or 0):
        raise Refused("Your role comes from a group. Only another admin can give you one that would outlast it.")


def _step_down(member: Member) -> None:
    member.namespace.lock()
    if list(Member.objects.filter(role=Role.ADMIN, user__is_active=True)[:2]) == [member]:
        raise Refused(f"{member} is this namespace's last admin. Make someone else an admin first.")
    # Delete their open invitations, or they could use one to get the role back.
    Invitation.objects.filter(invited_by=member.user.get_username()).delete()


def _described(namespace: Namespace) -> str:
    cap, budget = namespace.monthly_token_cap, namespace.daily_screening_budget
    parts = [namespace.name, "active" if namespace.is_active else "inactive"]
    parts.append("no token cap" if cap is None else f"{cap:,} tokens a month")
    return ", ".join(parts if budget is None else [*parts, f"{budget:,} turns screened a day"])


def _has_superuser() -> bool:
    """Or has had one: the link must not work again when the last superuser loses their group."""
    granted = InstallationEvent.objects.filter(action="superuser_granted")
    return User.objects.filter(is_superuser=True).exists() or granted.exists()


def _audit_account(user: User, actor: str, summary: str) -> None:
    audit.record_for_installation(actor=actor, action="account_changed", summary=summary)
    for member in memberships(user):
        with within(member.namespace):
            audit.record(namespace=member.namespace, actor=actor, action="account_changed", summary=summary)
