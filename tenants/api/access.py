"""Who may call a route, and how often."""

from typing import Any

from django.utils import timezone
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied, Throttled
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle, SimpleRateThrottle

from tenants.keys import admit, digest, find_key
from tenants.middleware import client_address
from tenants.models import ApiKey


class BearerKey(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not given.strip():
            raise AuthenticationFailed("Send an API key, in the header `Authorization: Bearer KEY`.")
        if key := find_key(given.strip()):
            return None, key
        if not (wrong := WrongKeyRate()).allow_request(request, None):  # type: ignore[arg-type]
            raise Throttled(wrong.wait(), "Too many requests with a wrong or revoked API key came from this address.")
        raise AuthenticationFailed("This API key is wrong or revoked. A namespace's admin can create another.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BearerKeyScheme(OpenApiAuthenticationExtension):
    target_class = BearerKey
    name = "key"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class HasScope(BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        if request.method not in view.allowed_methods:
            view.http_method_not_allowed(request)
        enough = view.read_scopes if request.method in SAFE_METHODS else view.write_scopes
        if set(enough).isdisjoint(view.key.scopes):
            needed = " or ".join(f"“{scope}”" for scope in enough)
            raise PermissionDenied(f"This needs an API key with the scope {needed}.")
        return True


class KeyRate(BaseThrottle):
    def allow_request(self, request: Request, view: Any) -> bool:
        return admit(view.key)

    def wait(self) -> int:
        return 60 - timezone.now().second


class WrongKeyRate(SimpleRateThrottle):
    """Counted in memory, so that a stranger causes no write. It never holds up a right key from the same address."""

    rate = "60/min"

    def get_cache_key(self, request: Request, view: Any) -> str:
        return f"wrong-key:{digest(client_address(request) or '')}"
