"""The authentication backend of sessions that began without a password."""

from typing import Any

from django.contrib.auth.backends import ModelBackend


class PasswordlessBackend(ModelBackend):
    """Keeps these sessions going when passwords are turned off, which ends all others."""

    def authenticate(self, request: Any, *args: Any, **kwargs: Any) -> None:
        return None
