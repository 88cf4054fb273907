"""An account that can see the demo's namespace and nothing else."""

import secrets

from django.contrib.auth.models import User

from planara_eval.demo.story import ACTOR
from tenants.installation import set_password
from tenants.members import add_member, memberships
from tenants.models import Namespace
from tenants.roles import Role
from tenants.scoping import within


def open_account(namespace: Namespace) -> tuple[str, str]:
    """Its name, and a password that is new each time."""
    user, _ = User.objects.get_or_create(username=namespace.slug)
    # One that has since been given real rights is someone's own, and keeps its password.
    if user.is_superuser or memberships(user):
        user = User.objects.create(username=f"{namespace.slug}-{secrets.token_hex(2)}")
    password = secrets.token_hex(10)
    set_password(user=user, password=password, actor=ACTOR)
    with within(namespace):
        add_member(namespace=namespace, user=user, role=Role.ADMIN, actor=ACTOR)
    return user.get_username(), password
