"""Finds or creates the account of someone whom the provider has signed in.

An account is known by issuer and subject alone. A matching name or address never opens one.
"""

import logging
from dataclasses import dataclass
from itertools import count

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from core.errors import Refused
from tenants import accounts, audit, groups
from tenants.claims import Person
from tenants.models import Identity

logger = logging.getLogger(__name__)

ACTOR = "single sign-on"


@dataclass(frozen=True)
class Purpose:
    """Why a sign-in was started."""

    next: str = ""
    invitation: str = ""
    first_admin: str = ""
    # The id of the account to link.
    link: int | None = None
    # They have said that the account with their name is someone else's.
    separate: bool = False


class NameTaken(Refused):
    pass


def sign_in(*, person: Person, purpose: Purpose) -> User:
    """Brings their roles in line with their groups. Someone who would have no access gets no account."""
    if person.groups is None:
        logger.warning("The provider sent no claim %r for %s.", settings.PLANARA_OIDC_GROUPS_CLAIM, person.name)
    with transaction.atomic():
        # Committed by itself, so that a lost group counts even if the rest is refused.
        if identity := _identity_of(person):
            _apply_groups(identity, person)
    with transaction.atomic():
        if identity := _identity_of(person):
            user = identity.user
        else:
            user = _new_account(person, purpose)
            _apply_groups(Identity(user=user, issuer=person.issuer, subject=person.subject), person)
        if purpose.first_admin:
            accounts.create_first_admin(token=purpose.first_admin, user=user)
        if purpose.invitation:
            accounts.accept_invitation(token=purpose.invitation, user=user)
        if not (user.is_superuser or accounts.memberships(user)):
            raise _no_access(person)
    return user


@transaction.atomic
def link(*, person: Person, user: User) -> User:
    """The password goes, and its sessions with it. Otherwise they would keep roles that the provider has taken away."""
    if (taken := _identity_of(person)) and taken.user != user:
        raise Refused(f"That sign-in belongs to the account {taken.user}. A superuser can unlink it under Users.")
    user = User.objects.select_for_update(no_key=True).get(pk=user.pk)
    user.set_unusable_password()
    user.save(update_fields=["password"])
    identity = Identity.objects.filter(user=user).first() or Identity()
    identity.user, identity.issuer, identity.subject = user, person.issuer, person.subject
    summary = f"Linked {user} to {person.subject} at {person.issuer}, and removed the password."
    audit.record_for_installation(actor=user.get_username(), action="account_linked", summary=summary)
    _apply_groups(identity, person)
    return user


def missing_claim() -> str:
    return f"The provider sent no “{settings.PLANARA_OIDC_GROUPS_CLAIM}” claim, so no group gives you a role."


def _identity_of(person: Person) -> Identity | None:
    accounts.take_turns(f"{person.issuer} {person.subject}")
    known = Identity.objects.filter(issuer=person.issuer, subject=person.subject).select_related("user")
    identity = known.select_for_update(no_key=True).first()
    if identity and not identity.user.is_active:
        raise Refused("Your account here is deactivated. A superuser can activate it.")
    return identity


def _apply_groups(identity: Identity, person: Person) -> None:
    # Keycloak and Okta leave the claim out when someone has lost their last group, so no role may outlive that.
    why = "the provider sent no groups claim" if person.groups is None else "their groups at the provider"
    groups.apply_groups(identity=identity, groups=person.groups or (), actor=ACTOR, why=why)


def _new_account(person: Person, purpose: Purpose) -> User:
    if not (purpose.invitation or purpose.first_admin or groups.give_access(person.groups or ())):
        raise _no_access(person)
    accounts.take_turns(f"username {person.name.lower()}")
    namesakes = User.objects.filter(username__iexact=person.name).exclude(identity__issuer=person.issuer)
    if namesakes.exists() and not purpose.separate:
        way = "log in with its password" if settings.PLANARA_PASSWORDS else "ask this site's operator for a login link"
        raise NameTaken(
            f"There is already an account called {person.name}. If it is yours, {way}, "
            "then choose “Link single sign-on” in the account menu."
        )
    names = (person.name if number == 1 else f"{person.name}-{number}" for number in count(1))
    user = User(username=next(name for name in names if not User.objects.filter(username__iexact=name).exists()))
    user.set_unusable_password()
    accounts.create_user(user=user, actor=ACTOR, how=f"for {person.subject} at {person.issuer}")
    return user


def _no_access(person: Person) -> Refused:
    why = missing_claim() if person.groups is None else "None of your groups has a role here."
    return Refused(f"You signed in as {person.name}, but have no access. {why} Ask an admin for an invitation.")
