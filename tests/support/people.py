"""Members of a namespace, and clients that are logged in as them."""

import pytest
from django.contrib.auth.models import User
from django.template import Template
from django.test import Client, override_settings
from django.test.signals import template_rendered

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


@pytest.fixture(scope="session", autouse=True)
def _quick_site(django_test_environment):
    def render(template, context):
        # Not for each of the hundreds that a page includes, since the test client copies the context each time.
        if context.template is template:
            template_rendered.send(sender=template, template=template, context=context)
        return template.nodelist.render(context)

    quick = override_settings(
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        # Otherwise each test client lists every static file before its first request.
        WHITENOISE_AUTOREFRESH=True,
    )
    with quick, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Template, "_render", render)
        yield
