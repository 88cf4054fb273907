"""Members of a namespace, and clients that are logged in as them."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

from tenants.models import Member
from tenants.roles import Role
from tenants.scoping import within

PASSWORD = "impeller-gasket-41"


def member(namespace, role=Role.ADMIN):
    """The namespace's user of this role, named as in `acme-admin`."""
    user, _ = User.objects.get_or_create(username=f"{namespace.slug}-{role.name.lower()}")
    with within(namespace):
        Member.objects.get_or_create(namespace=namespace, user=user, defaults={"role": role})
    return user


def account(username, password=PASSWORD):
    """What a person types to create one."""
    return {"username": username, "password1": password, "password2": password}


def logged_in(user):
    client = Client()
    client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
    return client


@pytest.fixture
def client_as(namespace):
    """`client_as(Role.VIEWER)`, or `client_as(Role.ADMIN, outsider)` for another namespace's."""
    return lambda role, where=namespace: logged_in(member(where, role))


@pytest.fixture
def superuser(db):
    return User.objects.create_superuser("root")


@pytest.fixture(autouse=True)
def _quick_site(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    # Otherwise each test client lists every static file before its first request.
    settings.WHITENOISE_AUTOREFRESH = True
