"""Talks to the OpenID Connect provider. Authlib does discovery, PKCE, state and nonce, and checks the ID token.

Import this only when someone signs in, since the library is slow to load. No token is kept.
"""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client.errors import InvalidIDTokenError, MismatchingIssuerError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest
from joserfc.errors import JoseError

from core.errors import Refused
from core.text import one_line
from tenants.claims import Person, read_groups, read_person
from tenants.secrets import seal, unseal

logger = logging.getLogger(__name__)

TIMEOUT_S = 10
DISCOVERY_KEPT_S = 300
ADVICE = {
    "invalid_client": "Check PLANARA_OIDC_CLIENT_ID and PLANARA_OIDC_CLIENT_SECRET.",
    "unauthorized_client": "Check PLANARA_OIDC_CLIENT_ID and PLANARA_OIDC_CLIENT_SECRET.",
    "invalid_scope": "Check PLANARA_OIDC_SCOPES.",
    "invalid_grant": "Start again.",
}


class ProviderFailed(Refused):
    """The provider is down or set up wrongly. This says nothing about the person."""


def begin(request: HttpRequest, *, callback: str, purpose: dict[str, Any]) -> str:
    """Returns where to send the browser. `purpose_of` gives `purpose` back when it returns."""
    with _explained():
        client = _client()
        # Dex and Okta send groups only for this scope, and Entra refuses a scope that it doesn't know.
        offered = ["groups"] * ("groups" in client.server_metadata.get("scopes_supported", ()))
        scopes = dict.fromkeys(["openid", *(settings.PLANARA_OIDC_SCOPES or ["profile", "email", *offered])])
        started = client.create_authorization_url(callback, scope=" ".join(scopes))
    # Sealed, since it may hold an invitation's token.
    client.save_authorize_data(request, redirect_uri=callback, purpose=seal(purpose), **started)
    return str(started["url"])


def purpose_of(request: HttpRequest) -> dict[str, Any]:
    with _explained():
        started = _client().framework.get_state_data(request.session, request.GET.get("state"))
    if not started and (error := request.GET.get("error")):
        # Without the state, anyone may have written the error's description.
        raise Refused(f"The provider did not sign you in ({_code(error)}). Start again.")
    if not started:
        raise Refused("This sign-in was used already, has expired, or began in another browser. Start again.")
    return dict(unseal(started["purpose"]))


def finish(request: HttpRequest, *, groups_claim: str | None) -> Person:
    with _explained():
        client = _client()
        if error := request.GET.get("error"):
            client.framework.clear_state_data(request.session, request.GET.get("state"))
            said = one_line(request.GET.get("error_description", ""), 300)
            raise Refused(f"The provider did not sign you in ({_code(error)}). {said} {ADVICE.get(error, '')}".strip())
        token = client.authorize_access_token(request)
        # Authlib puts the checked ID token's claims under this key. With no ID token, nothing has checked it.
        if "id_token" not in token:
            raise _failed("The provider sent no ID token. Allow this client the scope openid.")
        claims = dict(token["userinfo"])
        lacks_groups = groups_claim and read_groups(claims, groups_claim) is None
        lacks_name = not claims.keys() & {"preferred_username", "email"}
        if (lacks_groups or lacks_name) and "userinfo_endpoint" in client.server_metadata:
            more = client.userinfo(token=token)
            claims = {**more, **claims}
            if groups_claim and lacks_groups:
                # The ID token may hold the start of a nested claim's path, and not its end.
                found = read_groups(more, groups_claim)
                claims[groups_claim] = None if found is None else sorted(found)
    return read_person(claims, groups_claim)


def _client() -> Any:
    issuer, period = settings.PLANARA_OIDC_ISSUER, int(time.monotonic() // DISCOVERY_KEPT_S)
    return _discover(issuer, settings.PLANARA_OIDC_CLIENT_ID, settings.PLANARA_OIDC_CLIENT_SECRET, period)


@lru_cache(maxsize=1)
def _discover(issuer: str, client_id: str, secret: str, period: int) -> Any:
    client = OAuth().register(
        "oidc",
        client_id=client_id,
        client_secret=secret,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256", "default_timeout": TIMEOUT_S},
    )
    found = client.load_server_metadata()
    addresses = [found["authorization_endpoint"], found["token_endpoint"], found["jwks_uri"]]
    for address in filter(None, [*addresses, found.get("userinfo_endpoint")]):
        if urlsplit(address).scheme not in ("https", urlsplit(issuer).scheme):
            raise _failed("The provider lists an endpoint that isn't https. Check its public address.")
    if "client_secret_basic" not in found.get("token_endpoint_auth_methods_supported", ["client_secret_basic"]):
        client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
    return client


@contextmanager
def _explained() -> Iterator[None]:
    """An error's own text is left out, since it may quote a code, a token or the secret."""
    try:
        yield
    except MismatchingIssuerError:
        raise _failed("The provider gives another issuer. Copy it exactly into PLANARA_OIDC_ISSUER.") from None
    except (InvalidIDTokenError, JoseError) as error:
        claim = re.search(r"\b(iss|aud|azp|nonce|exp|iat|nbf|sub)\b", error.description or "")
        why = _code(error.error) + (f": {claim[0]}" if claim else "")
        raise _failed(f"The provider's ID token is not valid ({why}). Check the client and both clocks.") from None
    except AuthlibBaseError as error:
        advice = ADVICE.get(error.error or "", "Its own log may say why.")
        raise _failed(f"The exchange with the provider failed ({_code(error.error)}). {advice}") from None
    except requests.HTTPError as error:
        status = getattr(error.response, "status_code", "an error")
        raise _failed(f"The provider answered with {status}. If that lasts, check PLANARA_OIDC_ISSUER.") from None
    except requests.exceptions.SSLError:
        raise _failed("The provider's certificate isn't trusted. Name its authority in REQUESTS_CA_BUNDLE.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise _failed("The provider's reply isn't OpenID Connect. Check PLANARA_OIDC_ISSUER.") from None
    except requests.RequestException:
        raise _failed("The provider can't be reached. Try again in a moment.") from None


def _failed(reason: str) -> ProviderFailed:
    logger.warning("Single sign-on failed. %s", reason)
    return ProviderFailed(reason)


def _code(error: Any) -> str:
    return error if isinstance(error, str) and re.fullmatch(r"[a-z_]{1,40}", error) else "unknown error"
