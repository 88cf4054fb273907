"""Links that log one person in once. Only the shell makes them: they are the way in when nothing else works."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.core import signing
from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from core.errors import Refused
from tenants import accounts, audit
from tenants.models import Identity

LIFETIME = timedelta(minutes=15)
SALT = "login link"


@transaction.atomic
def make_link(*, username: str, as_superuser: bool, actor: str) -> str:
    user = User.objects.filter(username=username).first()
    if as_superuser:
        user = user or _create(username, actor)
        changed = [name for name in ("is_active", "is_superuser") if not getattr(user, name)]
        user.is_active = user.is_superuser = True
        accounts.change_user(user=user, changed=changed, actor=actor)
        Identity.objects.filter(user=user).update(gave_superuser=False)
    if user is None or not user.is_active:
        raise Refused(f"There is no active account {username!r}. With --superuser it is created or activated.")
    audit.record_for_installation(actor=actor, action="login_link_made", summary=f"Made a login link for {user}.")
    token = signing.dumps([user.pk, _state(user)], salt=SALT)
    return settings.PLANARA_BASE_URL + reverse("login_link", query={"token": token})


def user_of(token: str) -> User:
    try:
        pk, state = signing.loads(token, salt=SALT, max_age=LIFETIME)
    except signing.BadSignature:
        pk = state = None
    user = User.objects.filter(pk=pk, is_active=True).first()
    if user is None or state != _state(user):
        raise Refused("This link was used, or is over 15 minutes old. `planara-eval login_link NAME` makes a new one.")
    return user


@transaction.atomic
def use_link(token: str) -> User:
    accounts.take_turns(SALT)
    user = user_of(token)
    user.last_login = timezone.now()
    user.save(update_fields=["last_login"])
    audit.record_for_installation(actor=str(user), action="login_link_used", summary=f"{user} logged in by a link.")
    return user


def _state(user: User) -> str:
    """Any login changes it, and so does a new password."""
    return signing.Signer(salt=SALT).signature(f"{user.last_login} {user.password}")


def _create(username: str, actor: str) -> User:
    user = User(username=username)
    user.set_unusable_password()
    try:
        user.full_clean()
    except ValidationError as error:
        raise Refused(" ".join(error.messages)) from None
    if twin := User.objects.filter(username__iexact=username).first():
        raise Refused(f"The account {twin} differs only in letter case. Write it so, or use another name.")
    accounts.create_user(user=user, actor=actor)
    return user
