"""The link that creates an installation's first superuser. It works only while there is none."""

from datetime import timedelta
from urllib.parse import urlencode

from django.conf import settings
from django.contrib.auth.models import User
from django.core import signing
from django.db import connection, transaction
from django.urls import reverse

from tenants.errors import Refused

LIFETIME = timedelta(days=1)
PURPOSE = "first admin"


def invitation() -> str | None:
    if _exists():
        return None
    return f"{settings.PLANARA_BASE_URL}{reverse('set_up')}?{urlencode({'token': signing.dumps('', salt=PURPOSE)})}"


def check_token(token: str) -> None:
    if _exists():
        raise Refused("The first admin has been created already. Log in instead.")
    try:
        signing.loads(token, salt=PURPOSE, max_age=LIFETIME)
    except signing.BadSignature:
        raise Refused("This link is incomplete or over a day old. `planara-eval serve` prints a new one.") from None


@transaction.atomic
def create_first_admin(*, token: str, user: User) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [PURPOSE])
    check_token(token)
    user.is_superuser = True
    user.save()


def _exists() -> bool:
    return User.objects.filter(is_superuser=True).exists()
