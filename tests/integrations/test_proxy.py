import asyncio
from base64 import b64encode
from contextlib import suppress

import pytest
from aiohttp import web
from yarl import URL

from integrations.http import Client, TransportError
from tests.support.certificates import self_signed


async def echo(request):
    return web.Response(text=f"{request.host} {'Proxy-Authorization' in request.headers}")


async def pipe(reader, writer):
    with suppress(ConnectionError):
        while packet := await reader.read(65536):
            writer.write(packet)
    writer.close()


@pytest.fixture
def proxied(serve, settings, tmp_path):
    """Fetches from an https server through a proxy, which tunnels only to that server and keeps what it was told."""
    context, pem = self_signed(tmp_path)
    port = URL(serve(echo, context)).port
    settings.PLANARA_NO_PROXY = []

    async def run(url, status, headers):
        async def proxy(reader, writer):
            fetch.heard.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
            writer.write(f"HTTP/1.1 {status} OK\r\n\r\n".encode())
            if status != 200 or not head.startswith("CONNECT"):
                writer.close()
                return
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

        async with await asyncio.start_server(proxy, "127.0.0.1", 0) as server, Client(ca_certificate=pem) as client:
            settings.PLANARA_PROXY = f"http://ada:hush@127.0.0.1:{server.sockets[0].getsockname()[1]}"
            async with client.request("GET", url, headers=headers, body=None, timeout_s=10, max_bytes=1000) as response:
                return await response.text()

    def fetch(base="https://localhost", status=200, headers=None):
        try:
            return asyncio.run(run(URL(f"{base}:{port}/ask"), status, headers or {}))
        except TransportError as error:
            return str(error)

    fetch.heard, fetch.port = [], port
    return fetch


def test_the_proxy_is_given_the_checked_address_and_the_server_its_name(proxied):
    assert proxied() == f"localhost:{proxied.port} False"
    assert proxied.heard[0].startswith(f"CONNECT 127.0.0.1:{proxied.port} ")
    assert b64encode(b"ada:hush").decode() in proxied.heard[0]
    proxied("http://localhost")
    assert proxied.heard[1].startswith(f"GET http://127.0.0.1:{proxied.port}/ask ")


def test_the_certificate_must_still_fit_the_name(proxied):
    assert "is not trusted" in proxied("https://127.0.0.1")


@pytest.mark.parametrize("base", ["https://localhost", "http://localhost", "http://127.0.0.1"])
def test_the_guard_refuses_before_the_proxy_hears_of_it(proxied, settings, base):
    settings.PLANARA_ALLOWED_NETWORKS = []
    assert "not a public address" in proxied(base) and not proxied.heard


def test_only_names_that_the_operator_lists_are_left_to_the_proxy(proxied, settings):
    settings.PLANARA_ALLOWED_NETWORKS, settings.PLANARA_PROXY_BY_NAME = [], ["host"]
    assert "not a public address" in proxied()
    settings.PLANARA_PROXY_BY_NAME = ["localhost"]
    assert proxied().startswith("localhost:") and proxied.heard[0].startswith("CONNECT localhost:")
    assert "Host header" in proxied(headers={"host": "other.example"})


def test_a_host_that_skips_the_proxy_is_still_guarded(proxied, settings):
    settings.PLANARA_NO_PROXY = ["localhost"]
    assert proxied().startswith("localhost:") and not proxied.heard
    settings.PLANARA_ALLOWED_NETWORKS = []
    assert "not a public address" in proxied()


def test_a_proxys_refusal_is_named_without_its_password(proxied):
    assert proxied(status=407) == f"The proxy answered HTTP 407 when asked for localhost:{proxied.port}."
