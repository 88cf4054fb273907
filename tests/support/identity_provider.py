"""A real OpenID Connect provider on loopback, and a browser's way through it."""

import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import flask
import oidc_provider_mock
import pytest
import requests
from authlib.oauth2 import OAuth2Request
from django.test import Client
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey
from oidc_provider_mock._app import OpenIDCode
from werkzeug.serving import make_server


@dataclass
class IdentityProvider:
    url: str = ""
    # The forms that its token endpoint got, and its replies.
    exchanges: list = field(default_factory=list)
    # `tamper(claims)` changes the next ID tokens. If it returns a key, that signs them.
    tamper: object = None
    # Replies that take the place of its own, by path.
    replies: dict = field(default_factory=dict)

    def register(self, *callbacks):
        return requests.post(f"{self.url}/oauth2/clients", json={"redirect_uris": callbacks}, timeout=20).json()

    def knows(self, subject, **claims):
        requests.put(f"{self.url}/users/{subject}", json={"preferred_username": subject, **claims}, timeout=20)

    def answer(self, redirect, **form):
        """Fills in its login form. Returns the address that it sends the browser back to."""
        assert redirect["Location"].startswith(self.url)
        return requests.post(redirect["Location"], data=form, allow_redirects=False, timeout=20).headers["Location"]

    def sign_in(self, subject, *, client=None, at="/admin/sso/", form=None, **claims):
        """Returns the site's reply to the callback. Its `client` is the browser."""
        client = client or Client()
        self.knows(subject, **claims)
        return client.get(self.answer(client.post(at, {"sso": "1", **(form or {})}), sub=subject))

    def _after(self, reply):
        if flask.request.path in self.replies:
            return flask.make_response(self.replies[flask.request.path])
        if flask.request.path == "/oauth2/authorize":
            # Its page names a style sheet on another host.
            reply.set_data(re.sub(r"<link[^>]*>", "", reply.get_data(as_text=True)))
        if flask.request.path == "/oauth2/token":
            if self.tamper:
                key = _signing_key()
                token = jwt.decode(reply.json["id_token"], key)
                other = self.tamper(token.claims)
                signed = jwt.encode(token.header, token.claims, other if isinstance(other, RSAKey) else key)
                reply = flask.jsonify(reply.json | {"id_token": signed})
            self.exchanges.append((flask.request.form.to_dict(), reply.json))
        return reply


def _signing_key():
    return _imported(flask.g.oidc_provider_mock_storage.jwk.as_json(is_private=True))


@cache
def _imported(key):
    """Checking a private key takes longer than the rest of a sign-in."""
    return RSAKey.import_key(json.loads(key))


def _adapt(patch):
    """oidc-provider-mock 0.3.4 uses names that Authlib 1.10 has replaced."""
    for name in ("data", "redirect_uri"):
        moved = property(lambda request, name=name: getattr(request.payload, name))
        patch.setattr(OAuth2Request, name, moved, raising=False)
    patch.setattr(OpenIDCode, "get_client_claims", lambda *_: {"iss": flask.request.host_url.rstrip("/")})
    patch.setattr(OpenIDCode, "get_client_algorithm", lambda *_: "RS256")
    patch.setattr(OpenIDCode, "resolve_client_private_key", lambda *_: KeySet([_signing_key()]))


@contextmanager
def running():
    provider = IdentityProvider()
    app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
    app.after_request(provider._after)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    provider.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
            _adapt(patch)
            yield provider
    finally:
        server.shutdown()
        server.server_close()
