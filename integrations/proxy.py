"""Sends requests through the operator's proxy, which is told only of addresses that the guard has passed."""

import asyncio
import socket
from collections.abc import Sequence

from django.conf import settings
from yarl import URL

from integrations.addresses import refusal


def is_proxied(url: URL) -> bool:
    return bool(settings.PLANARA_PROXY) and not _is_listed(url, settings.PLANARA_NO_PROXY)


async def pinned(url: URL, refusals: list[str]) -> URL:
    """The URL with a permitted address in place of its name: the proxy's own look-up might give another.

    Adds the guard's word on each address to `refusals`, and raises PermissionError if none is permitted."""
    if _is_listed(url, settings.PLANARA_PROXY_BY_NAME):
        return url
    found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    # IPv4 first, since the proxy may have no other.
    for *_, (address, *_) in sorted(found, key=lambda info: info[0] != socket.AF_INET):
        refusals.append(refusal(str(address), settings.PLANARA_ALLOWED_NETWORKS))
        if not refusals[-1]:
            return url.with_host(str(address))
    raise PermissionError


def _is_listed(url: URL, names: Sequence[str]) -> bool:
    """A name covers its subdomains."""
    return any(f".{url.host}".endswith(f".{name.lower().lstrip('.')}") for name in names)
