"""API keys: making, finding, counting and revoking them. Only their digests are stored."""

import hashlib
import secrets
from collections.abc import Iterable

from django.conf import settings
from django.db import connection, transaction
from django.db.models.functions import Now

from core.database import columns_of
from core.errors import Refused
from core.text import storable
from tenants import audit
from tenants.models import ApiKey, Namespace
from tenants.roles import Scope

# Every API request runs this. Building it with the ORM would cost more than storing a turn does.
# The count is committed without waiting for the disk, or a key's requests would queue for its row. That setting ends
# with the statement's own transaction, so what the request then stores is as durable as ever.
_USE_KEY = f"""
    WITH counted AS (
        UPDATE tenants_apikey
        SET uses = CASE WHEN used_at >= date_trunc('minute', statement_timestamp()) THEN uses + 1 ELSE 1 END,
            used_at = greatest(used_at, statement_timestamp())
        WHERE digest = %(digest)s AND revoked_at IS NULL
            AND (used_at >= date_trunc('minute', statement_timestamp()) AND uses >= %(rate)s) IS NOT TRUE
        RETURNING set_config('synchronous_commit', 'off', true)
    )
    SELECT EXISTS (SELECT FROM counted), {columns_of(ApiKey)}, {columns_of(Namespace)}
    FROM tenants_apikey JOIN tenants_namespace ON tenants_namespace.id = namespace_id
    WHERE digest = %(digest)s AND revoked_at IS NULL
"""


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


def use_key(key: str) -> tuple[ApiKey, bool] | None:
    """Counts a request. Gives the key and whether it is within its rate, or None if it is wrong or revoked."""
    with connection.cursor() as cursor:
        cursor.execute(_USE_KEY, {"digest": digest(key), "rate": settings.PLANARA_API_RATE})
        if not (row := cursor.fetchone()):
            return None
    is_within_rate, *values = row
    split = len(ApiKey._meta.concrete_fields)
    found = ApiKey.from_db(connection.alias, (), values[:split])
    found.namespace = Namespace.from_db(connection.alias, (), values[split:])
    return found, is_within_rate
