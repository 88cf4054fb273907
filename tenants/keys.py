"""API keys: making, finding, counting and revoking them. Only their digests are stored."""

import hashlib
import secrets
from collections.abc import Iterable

from django.conf import settings
from django.db import transaction
from django.db.models import Case, F, Q, When
from django.db.models.functions import Greatest, Now, TruncMinute

from core.errors import Refused
from core.text import storable
from tenants import audit
from tenants.models import ApiKey, Namespace
from tenants.roles import Scope
from tenants.scoping import across_namespaces


def digest(token: str) -> str:
    """A random token can't be guessed, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(storable(token).encode()).hexdigest()


@transaction.atomic
def create_key(*, namespace: Namespace, name: str, scopes: Iterable[str], actor: str) -> str:
    """Returns the key. Only its digest is stored, so it can't be shown again."""
    if not 0 < len(name.strip()) <= 200:
        raise Refused("Give the key a name of 1 to 200 characters.")
    key = f"pln_{secrets.token_urlsafe(32)}"
    granted = sorted({Scope(scope).value for scope in scopes})
    row = ApiKey.objects.create(
        namespace=namespace, name=storable(name), prefix=key[:10], digest=digest(key), scopes=granted, created_by=actor
    )
    summary = f"Created the API key “{row}” ({', '.join(granted)})."
    audit.record(namespace=namespace, actor=actor, action="key_created", summary=summary)
    return key


@transaction.atomic
def revoke_key(*, key: ApiKey, actor: str) -> None:
    if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=Now()):
        audit.record(
            namespace=key.namespace, actor=actor, action="key_revoked", summary=f"Revoked the API key “{key}”."
        )


def find_key(key: str) -> ApiKey | None:
    with across_namespaces():
        return ApiKey.objects.select_related("namespace").filter(digest=digest(key), revoked_at=None).first()


def admit(key: ApiKey) -> bool:
    """Count a request, or return False if the key is over its rate. It is one UPDATE, so processes can't race."""
    this_minute = Q(used_at__gte=TruncMinute(Now()))
    allowed = ApiKey.objects.filter(pk=key.pk).exclude(this_minute, uses__gte=settings.PLANARA_API_RATE)
    uses = Case(When(this_minute, then=F("uses") + 1), default=1)
    return bool(allowed.update(uses=uses, used_at=Greatest("used_at", Now())))
