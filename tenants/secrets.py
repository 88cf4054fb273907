"""Encrypts what must not be readable in the database or its backups."""

import json
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import models

from core.errors import Refused


class SealedField(models.TextField):
    """Holds what `seal` returned. It is decrypted only on demand, so a row still loads if its key is lost."""


def seal(value: Any) -> str:
    return _cipher().encrypt(json.dumps(value).encode()).decode()


def unseal(sealed: str) -> Any:
    try:
        return json.loads(_cipher().decrypt(sealed))
    except InvalidToken:
        raise Refused(
            "A stored secret was encrypted with a key that this installation lacks. "
            "Restore secrets.json in PLANARA_HOME (or PLANARA_ENCRYPTION_KEYS), or enter the secret again."
        ) from None


def _cipher() -> MultiFernet:
    try:
        return MultiFernet([Fernet(key) for key in settings.PLANARA_ENCRYPTION_KEYS])
    except ValueError:
        raise Refused("Each of PLANARA_ENCRYPTION_KEYS must be 32 bytes in URL-safe base64.") from None
