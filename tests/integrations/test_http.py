import asyncio
import gzip
import socket
import tracemalloc
from datetime import UTC, datetime

import pytest
from aiohttp import ThreadedResolver, web
from yarl import URL

from integrations.http import Client, TransportError, parse_retry_after
from tests.support.certificates import self_signed


def fetch(url):
    async def run():
        async with (
            Client() as client,
            client.request("GET", URL(url), headers={}, body=None, timeout_s=10, max_bytes=100_000) as response,
        ):
            response.raise_for_status()
            return await response.text()

    return asyncio.run(run())


def failure(url):
    with pytest.raises(TransportError) as caught:
        fetch(url)
    return caught.value


def answering(calls=None, **response):
    async def handler(request):
        if calls is not None:
            calls.append(request.path)
        return web.Response(**response)

    return handler


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"])
def test_the_guard_stops_a_request_before_it_is_sent(serve, settings, host):
    calls = []
    settings.PLANARA_ALLOWED_NETWORKS = []
    error = failure(serve(answering(calls)).replace("127.0.0.1", host))
    assert "PLANARA_ALLOWED_NETWORKS=127.0.0.1/32" in str(error)
    assert error.permanent
    assert not calls


@pytest.mark.parametrize(
    ("location", "said"),
    [
        ("/hush/?key=hush", "another path on the same host"),
        ("/v1/", "the same address with a slash at its end"),
        ("https://ada:hush@other.example/hush", "https://other.example"),
    ],
)
def test_a_redirect_is_reported_without_its_path_and_not_followed(serve, location, said):
    calls = []
    error = failure(serve(answering(calls, status=307, headers={"Location": location})) + "/v1")
    assert f"points to {said}. " in str(error)
    assert (error.permanent, calls) == (True, ["/v1"])


@pytest.mark.parametrize(("status", "permanent"), [(401, True), (410, True), (408, False), (429, False), (503, False)])
def test_a_status_says_whether_trying_again_may_help(serve, status, permanent):
    error = failure(serve(answering(status=status, headers={"Retry-After": "7"})))
    assert (error.status, error.permanent, error.retry_after) == (status, permanent, 7)


def test_the_size_cap_holds_after_decompression_in_little_memory(serve):
    url = serve(answering(body=gzip.compress(bytes(50_000_000)), headers={"Content-Encoding": "gzip"}))
    tracemalloc.start()
    try:
        assert "larger than the limit of 100,000 bytes" in str(failure(url))
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_damaged_compressed_reply_is_an_error(serve):
    assert "damaged" in str(failure(serve(answering(body=b"not gzip", headers={"Content-Encoding": "gzip"}))))


@pytest.mark.parametrize(
    ("charset", "encoding"), [("iso-8859-1", "latin-1"), ("nonsense", "utf-8"), (None, "utf-8-sig")]
)
def test_text_is_read_in_its_declared_charset(serve, charset, encoding):
    assert fetch(serve(answering(body="71 °C".encode(encoding), content_type="text/plain", charset=charset))) == "71 °C"


def test_an_unknown_name_is_said_plainly(monkeypatch):
    def unknown(*args, **kwargs):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    monkeypatch.setattr("aiohttp.connector.DefaultResolver", ThreadedResolver)
    assert "assistant.invalid was not found in DNS" in str(failure("http://assistant.invalid/?key=hush"))


def test_https_to_a_plain_server_is_said_plainly(serve):
    assert "TLS handshake" in str(failure(serve(answering()).replace("http", "https")))


def test_an_untrusted_certificate_is_refused(serve, tmp_path):
    context, _ = self_signed(tmp_path)
    error = failure(serve(answering(), context))
    assert "is not trusted: self" in str(error)
    assert error.permanent


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("2", 2),
        (" 0.5", 0.5),
        ("Thu, 01 Jan 2026 00:00:30 GMT", 30),
        ("Thu Jan  1 00:00:30 2026", 30),
        ("Wed, 31 Dec 2025 00:00:00 GMT", 0),
        *[(nonsense, None) for nonsense in ("", "soon", "-1", "nan")],
    ],
)
def test_retry_after_is_a_number_or_a_date(value, seconds):
    assert parse_retry_after(value, now=datetime(2026, 1, 1, tzinfo=UTC)) == seconds
