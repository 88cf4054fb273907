import time
from base64 import b64encode
from types import SimpleNamespace

import pytest
from aiohttp import web

from evals.models import Target
from evals.targets import oauth
from evals.targets.probe import probe_target
from evals.targets.store import resolve_target
from planara_eval.configuration import configure
from tests.support.certificates import self_signed

SECRET = "hush client/secret"


class Guarded:
    """A token server, and an assistant that takes only the latest token and echoes it."""

    def __init__(self):
        self.grants, self.asks, self.life, self.valid = [], 0, 3600, None
        self.after_ask = lambda: None

    async def issue(self, request):
        self.grants.append((request.headers.get("Authorization"), dict(await request.post())))
        self.valid = f"hush-token-{len(self.grants)}"
        return web.json_response({"access_token": self.valid, "token_type": "bearer", "expires_in": self.life})

    async def answer(self, request):
        self.asks += 1
        if request.headers["Authorization"] != f"Bearer {self.valid}":
            return web.Response(status=401)
        reply = web.json_response({"answer": f"You sent {self.valid}."})
        self.after_ask()
        return reply


@pytest.fixture
def guarded(serve, target):
    server = Guarded()

    def connect(issue=server.issue, concurrency=8, **more):
        auth = {"token_url": serve(issue), "client_id": "evals", "client_secret": "${SECRET}", **more}
        return target(serve(server.answer), auth=auth, concurrency=concurrency, environ={"SECRET": SECRET})

    server.connect = connect
    return server


def test_one_token_serves_a_run_and_is_never_shown(guarded, ask_all, namespace, caplog):
    caplog.set_level("DEBUG")
    resolved = guarded.connect(scope="chat")
    assert {reply.answer for reply in ask_all(resolved, range(20))} == {"You sent [secret]."}
    basic = "Basic " + b64encode(b"evals:hush+client%2Fsecret").decode()
    assert guarded.grants == [(basic, {"grant_type": "client_credentials", "scope": "chat"})]
    probe = probe_target(namespace=namespace)
    assert "Authorization: Bearer [secret]" in probe.request
    assert "hush" not in repr([probe, resolved, resolved.config, *Target.objects.values(), caplog.text])


def test_credentials_may_go_in_the_body(guarded, ask_all):
    ask_all(guarded.connect(credentials_in="body", audience="api"), ["Bolts?"])
    form = {"grant_type": "client_credentials", "audience": "api", "client_id": "evals", "client_secret": SECRET}
    assert guarded.grants == [(None, form)]


def test_a_token_is_renewed_before_it_expires(guarded, ask_all, monkeypatch):
    monkeypatch.setattr(oauth, "time", SimpleNamespace(monotonic=lambda: guarded.asks * 1790))
    ask_all(guarded.connect(concurrency=1), range(4))
    assert (len(guarded.grants), guarded.asks) == (2, 4)


def test_a_revoked_token_is_renewed_once(guarded, ask_all):
    guarded.after_ask = lambda: guarded.asks == 10 and setattr(guarded, "valid", None)
    assert not any(reply.error for reply in ask_all(guarded.connect(), range(30)))
    assert len(guarded.grants) == 2


def test_a_target_that_refuses_every_token_is_asked_only_twice(guarded, ask_all):
    async def useless(request):
        return web.json_response({"access_token": "hush-useless"})

    [reply] = ask_all(guarded.connect(useless), ["Bolts?"])
    assert "Check the `scope`" in reply.error and guarded.asks == 2


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (401, {"error": "invalid_client", "error_description": SECRET}, "invalid_client"),
        (200, {"token": "hush-elsewhere"}, "`access_token`"),
        (200, {"access_token": "hush\r\nX: y"}, "`access_token`"),
        (404, {}, "HTTP 404"),
    ],
)
def test_trouble_with_the_token_is_named(guarded, ask_all, status, body, said):
    async def issue(request):
        return web.json_response(body, status=status)

    [reply] = ask_all(guarded.connect(issue), ["Bolts?"])
    assert "auth.token_url" in reply.error and said in reply.error
    assert "hush" not in reply.error and not guarded.asks


def test_the_token_address_is_guarded(guarded, ask_all, settings):
    settings.PLANARA_ALLOWED_NETWORKS = []
    [reply] = ask_all(guarded.connect(), ["Bolts?"])
    assert "auth.token_url" in reply.error and "not a public address" in reply.error and not guarded.grants


def test_a_staging_host_gets_no_token_unasked(guarded):
    guarded.connect()
    moved = resolve_target(url="https://staging.example")
    assert moved.config.auth is None and "OAuth" in moved.notes[0]
    moved = resolve_target(url="https://staging.example", send_headers=True)
    assert moved.config.auth.client_secret == SECRET and "hush" not in repr(moved)


@pytest.mark.django_db(transaction=True)
def test_requests_keep_to_the_rate_with_session_starts_counted(serve, target, ask_all):
    arrivals = []

    async def handler(request):
        arrivals.append(time.monotonic())
        return web.json_response({"answer": "Yes.", "id": "1"})

    resolved = target(serve(handler), requests_per_minute=1200, session={"id": "id", "start": {"url": "new"}})
    began = time.monotonic()
    assert not any(reply.error for reply in ask_all(resolved, range(4)))
    assert len(arrivals) == 8 and all(at - began >= 0.05 * count for count, at in enumerate(arrivals))


def test_a_private_authority_is_trusted_only_by_the_target_that_names_it(serve, namespace, tmp_path):
    context, pem = self_signed(tmp_path)
    url = serve(Guarded().issue, context).replace("127.0.0.1", "localhost")
    (tmp_path / "ca.pem").write_text(f"# Zertifikat für Tests\n{pem}")
    shared = f"url: '{url}', answer: token_type"
    (tmp_path / "evals.yaml").write_text(
        f"namespaces: [{{slug: acme, target: {{{shared}, ca_certificate: ca.pem}}, targets: {{bare: {{{shared}}}}}}}]"
    )
    configure(path=tmp_path / "evals.yaml", actor="ada", environ={})
    assert probe_target(namespace=namespace).reply.answer == "bearer"
    assert "set the target's `ca_certificate`" in probe_target(namespace=namespace, name="bare").reply.error
