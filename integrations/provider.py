"""The connection to the provider, and its errors in plain words."""

import ssl
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings

from core.errors import Refused
from core.text import one_line, storable

if TYPE_CHECKING:
    import openai

OPENAI = "https://api.openai.com/v1"
TIMEOUT_S = 300


class ModelError(Refused):
    """A call gave nothing usable."""

    # How long the request took to fail. None if it was never sent.
    latency_ms: int | None = None


class ModelUnavailable(ModelError):
    """No other call will do better: the settings are wrong, the provider is down, or the token cap is reached."""


def is_openai() -> bool:
    return (settings.OPENAI_BASE_URL or OPENAI).rstrip("/") == OPENAI


def new_client(*, retries: int) -> "openai.AsyncOpenAI":
    import openai  # It takes over a second to load, and most commands never need it.

    if is_openai() and not settings.OPENAI_API_KEY:
        raise ModelUnavailable("Set OPENAI_API_KEY, or set OPENAI_BASE_URL to a provider that needs no key.")
    # The operator chose this address, so it skips the address check that tenants' URLs get.
    return openai.AsyncOpenAI(
        base_url=settings.OPENAI_BASE_URL or OPENAI,
        api_key=settings.OPENAI_API_KEY or "none",
        max_retries=retries,
        timeout=TIMEOUT_S,
        http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False, verify=_trusted_authorities()),
    )


@cache
def _trusted_authorities() -> ssl.SSLContext:
    """Loading them takes longer than most calls do, so it is done once."""
    import httpx2

    return httpx2.create_ssl_context()


def status_of(error: Exception) -> int | None:
    return getattr(error, "status_code", None)


def explained(error: Exception) -> str:
    status, body = status_of(error), getattr(error, "body", None)
    if status is None:
        return "The model provider could not be reached, or gave no reply in time. Check OPENAI_BASE_URL."
    # The provider's own message is left out, because it often quotes part of the key.
    if status in (401, 403):
        return f"The model provider refused the key (HTTP {status}). Check OPENAI_API_KEY."
    said = body.get("message", "") if isinstance(body, dict) else body or ""
    return f"The model provider answered HTTP {status}: {without_key(str(said))}".rstrip(": ")


def without_key(text: str) -> str:
    key = settings.OPENAI_API_KEY
    return one_line(storable(text.replace(key, "[secret]") if len(key) > 5 else text), 300)
