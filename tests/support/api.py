"""Clients of the HTTP API."""

import pytest
from rest_framework.test import APIClient

from tenants.keys import create_key
from tenants.roles import Scope
from tenants.scoping import within


def client_with(key):
    client = APIClient()
    client.default_format = "json"
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {key}")
    return client


def new_key(namespace, *scopes):
    with within(namespace):
        return create_key(namespace=namespace, name="test", scopes=scopes or Scope.values, actor="test")


@pytest.fixture
def api_as(namespace):
    """`api_as(Scope.FEEDBACK)`, or `api_as(where=outsider)` for another namespace's key with every scope."""
    return lambda *scopes, where=namespace: client_with(new_key(where, *scopes))


@pytest.fixture
def api_client(api_as):
    """With every scope: `api_client.post("/api/v1/runs", {"label": "x"}).json()`."""
    return api_as()
