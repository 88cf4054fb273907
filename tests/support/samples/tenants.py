"""A member, a group, an invitation, a key and some token use."""

from django.contrib.auth.models import User

from tenants import accounts, groups, keys, token_use
from tenants.roles import Role, Scope


def populate(namespace, mark):
    user = User(username=f"{mark} of {namespace.slug}")
    accounts.create_user(user=user, actor=mark)
    groups.save_mapping(namespace=namespace, mapping={mark: Role.VIEWER}, actor=mark)
    accounts.add_member(namespace=namespace, user=user, role=Role.VIEWER, actor=mark)
    accounts.invite(namespace=namespace, name=mark, role=Role.VIEWER, actor=mark)
    keys.create_key(namespace=namespace, name=mark, scopes=[Scope.FEEDBACK], actor=mark)
    token_use.count_call(namespace=namespace, purpose="judge", model=mark, tokens=1200)
