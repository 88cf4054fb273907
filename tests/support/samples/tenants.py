"""A member, an invitation, a key and some token use."""

from django.contrib.auth.models import User

from tenants import keys, members, tokens
from tenants.roles import Role, Scope


def populate(namespace, mark):
    user = User.objects.create(username=f"{mark} of {namespace.slug}")
    members.add_member(namespace=namespace, user=user, role=Role.VIEWER, actor=mark)
    members.invite(namespace=namespace, name=mark, role=Role.VIEWER, actor=mark)
    keys.create_key(namespace=namespace, name=mark, scopes=[Scope.FEEDBACK], actor=mark)
    tokens.count_call(namespace=namespace, purpose="judge", model=mark, tokens=1200)
