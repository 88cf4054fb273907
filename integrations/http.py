"""The HTTP client for tenants' URLs: checked addresses, no cookies, no redirects, and limits on time and size."""

import asyncio
import errno
import socket
import ssl
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from http.client import responses
from typing import Self

import aiohttp
from django.conf import settings
from yarl import URL

from core.text import one_line
from integrations.addresses import refusal

# For each address that a request tried, why it was refused, or blank. aiohttp merges their errors and loses the cause.
_refusals: ContextVar[list[str]] = ContextVar("refusals")


class TransportError(Exception):
    """No usable reply. The message is plain, and names no more of a URL than its host."""

    def __init__(self, message: str, *, permanent: bool, status: int | None = None, retry_after: float | None = None):
        super().__init__(message)
        self.permanent = permanent
        self.status = status
        self.retry_after = retry_after


class TimedOut(TransportError):
    pass


class TooLarge(TransportError):
    pass


class Untrusted(TransportError):
    pass


class Response:
    def __init__(self, raw: aiohttp.ClientResponse, url: URL, max_bytes: int) -> None:
        self._raw = raw
        self._url = url
        self._max_bytes = max_bytes
        self.status = raw.status
        self.headers: Mapping[str, str] = raw.headers
        # Set it to a list to have the packets kept there as they are read.
        self.kept: list[bytes] | None = None

    @property
    def content_type(self) -> str:
        return self._raw.content_type

    async def packets(self) -> AsyncIterator[bytes]:
        """The body as it arrives. The cap counts what has been decompressed."""
        size = 0
        while packet := await self._raw.content.readany():
            size += len(packet)
            if size > self._max_bytes:
                raise TooLarge(f"The reply is larger than the limit of {self._max_bytes:,} bytes.", permanent=True)
            if self.kept is not None:
                self.kept.append(packet)
            yield packet

    async def text(self) -> str:
        return self.decode(b"".join([packet async for packet in self.packets()]))

    def decode(self, body: bytes) -> str:
        try:
            return body.decode(self._raw.charset or "utf-8-sig", errors="replace")
        except (LookupError, UnicodeError):
            return body.decode(errors="replace")

    def raise_for_status(self) -> None:
        if 200 <= self.status < 300:
            return
        message = f"{_host(self._url)} answered HTTP {self.status} {responses.get(self.status, '')}".rstrip() + "."
        if 300 <= self.status < 400:
            message += f" It points to {self._location()}. Redirects aren't followed: use the final URL."
        raise TransportError(
            message,
            permanent=self.status < 500 and self.status not in (408, 425, 429),
            status=self.status,
            retry_after=parse_retry_after(self.headers.get("Retry-After", ""), now=datetime.now(UTC)),
        )

    def _location(self) -> str:
        """Without its path, which may be a secret."""
        with suppress(KeyError, ValueError):
            place = self._url.join(URL(self.headers["Location"]))
            if place.origin() != self._url.origin():
                return one_line(str(place.origin()))
            if place.path != self._url.path and place.path.rstrip("/") == self._url.path.rstrip("/"):
                return f"the same address {'with' if place.path.endswith('/') else 'without'} a slash at its end"
            return "another path on the same host"
        return "no valid address"


class Client:
    """Keeps connections open between requests. Use it with `async with`."""

    def __init__(self, *, ca_certificate: str | None = None) -> None:
        self._ssl = trusting(ca_certificate) if ca_certificate else True

    async def __aenter__(self) -> Self:
        # Addresses are checked as each socket opens. That covers IP literals, and leaves no second DNS look-up to
        # differ.
        self._direct = self._open(socket_factory=_guarded_socket)
        # These sockets lead only to the operator's proxy, which may be at a private address.
        self._proxied = self._open(socket_factory=None)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._direct.close()
        await self._proxied.close()

    def _open(self, *, socket_factory: aiohttp.SocketFactoryType | None) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=socket_factory, ssl=self._ssl),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            headers={"User-Agent": "planara-eval"},
        )

    async def _send(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None, refusals: list[str]
    ) -> aiohttp.ClientResponse:
        if not _is_proxied(url):
            return await self._direct.request(method, url, headers=headers, data=body, allow_redirects=False)
        if "host" in map(str.lower, headers):
            raise TransportError("A Host header can't be sent through the proxy. Remove it.", permanent=True)
        return await self._proxied.request(
            method,
            await _pin_address(url, refusals),
            headers={**headers, "Host": _host(url)},
            data=body,
            allow_redirects=False,
            proxy=settings.PLANARA_PROXY,
            server_hostname=url.raw_host if url.scheme == "https" else None,
        )

    @asynccontextmanager
    async def request(
        self, method: str, url: URL, *, headers: Mapping[str, str], body: bytes | None, timeout_s: float, max_bytes: int
    ) -> AsyncIterator[Response]:
        """The timeout covers the whole block, reading included. Whatever goes wrong is a `TransportError`."""
        refusals: list[str] = []
        _refusals.set(refusals)
        try:
            async with asyncio.timeout(timeout_s), await self._send(method, url, headers, body, refusals) as raw:
                yield Response(raw, url, max_bytes)
        except TimeoutError:
            message = f"{_host(url)} timed out: no whole reply within {timeout_s:g} s."
            raise TimedOut(message, permanent=False) from None
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, UnicodeError) as error:
            if refusals and all(refusals):
                raise TransportError(f"{_host(url)} was not called: {min(refusals)}", permanent=True) from None
            raise _as_transport_error(error, _host(url)) from None


@lru_cache(maxsize=32)
def trusting(ca_certificate: str) -> ssl.SSLContext:
    """The usual authorities and this one. Raises ValueError if it is no certificate."""
    context = ssl.create_default_context()
    try:
        # Bundles name their certificates in comments, in any alphabet.
        context.load_verify_locations(cadata=ca_certificate.encode("ascii", "ignore").decode())
    except (ssl.SSLError, ValueError):
        raise ValueError("must be a certificate in PEM form, from -----BEGIN CERTIFICATE----- to its END") from None
    return context


def parse_retry_after(value: str, *, now: datetime) -> float | None:
    """The seconds to wait, from a number or a date."""
    with suppress(ValueError):
        return float(value) if float(value) >= 0 else None
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(value)
        return max(0.0, (date.replace(tzinfo=date.tzinfo or UTC) - now).total_seconds())
    return None


def _is_proxied(url: URL) -> bool:
    return bool(settings.PLANARA_PROXY) and not _is_listed(url, settings.PLANARA_NO_PROXY)


async def _pin_address(url: URL, refusals: list[str]) -> URL:
    """The URL with an allowed IP address in place of its host, so that the proxy can't resolve it to another.

    Appends each address's refusal, or a blank, to `refusals`. Raises PermissionError if none is allowed."""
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
    """A listed name also matches its subdomains."""
    return any(f".{url.host}".endswith(f".{name.lower().lstrip('.')}") for name in names)


def _guarded_socket(address_info: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, address = address_info
    reason = refusal(str(address[0]), settings.PLANARA_ALLOWED_NETWORKS)
    _refusals.get([]).append(reason)
    if reason:
        raise PermissionError(reason)
    return socket.socket(family, kind, protocol)


def _host(url: URL) -> str:
    return url.host_port_subcomponent or ""


def _as_transport_error(error: Exception, host: str) -> TransportError:
    """A message of our own, because aiohttp's may quote the URL and headers."""
    permanent = False
    match error:
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "it could not be verified").rstrip(".")
            return Untrusted(f"The TLS certificate of {host} is not trusted: {reason}.", permanent=True)
        case aiohttp.ClientProxyConnectionError():
            message = f"Could not connect to the proxy, on the way to {host}. Check PLANARA_PROXY."
        case aiohttp.ClientHttpProxyError():
            message = f"The proxy answered HTTP {error.status} when asked for {host}."
            message += " If it allows only names, see PLANARA_PROXY_BY_NAME." if error.status == 403 else ""
            permanent = error.status < 500
        case aiohttp.ClientSSLError():
            message, permanent = f"The TLS handshake with {host} failed. Does it speak plain http?", True
        case aiohttp.ClientConnectorDNSError() | socket.gaierror():
            message = f"The name of {host} was not found in DNS. Check the URL."
        case aiohttp.ClientConnectorError(errno=errno.ECONNREFUSED):
            message = f"Could not connect to {host}: connection refused. Is it running, and on that port?"
        case aiohttp.ClientConnectorError():
            message = f"Could not connect to {host}. Is it running, and reachable from this machine?"
        case aiohttp.InvalidURL() | UnicodeError():
            message, permanent = f"{host} is not a valid host. Check the URL.", True
        case aiohttp.ClientResponseError():
            message = f"{host} did not answer in valid HTTP. Check the URL's scheme and port."
        case aiohttp.ClientPayloadError() | aiohttp.http.HttpProcessingError():
            message = f"The reply from {host} was cut off or damaged."
        case _:
            message = f"{host} closed the connection before its reply was whole."
    return TransportError(message, permanent=permanent)
