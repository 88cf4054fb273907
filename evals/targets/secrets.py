"""Finds the secrets in a target's settings, masks them for display, and removes them from replies."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from core.errors import Refused
from core.text import storable
from evals.targets.config import TargetConfig
from evals.targets.templates import PLACEHOLDER

MASK = "[secret]"
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_USERINFO = re.compile(r"(?<=://)[^/?#]*(?=@)")
_CREDENTIAL = re.compile(r"(key|token|secret|password|auth|authorization|sig|signature|cookie|credentials?)$", re.I)
_AMOUNT = re.compile(r"(?i:max|min|num)(?![a-z])")
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")


class EnvExpansion:
    """Replaces ${NAME}, and remembers the values that it put in."""

    def __init__(self, environ: Mapping[str, str], owner: str = "The target") -> None:
        self._environ = environ
        self._owner = owner
        self.used: dict[str, str] = {}

    def apply(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        expanded = dict(settings)
        if isinstance(settings.get("url"), str):
            expanded["url"] = VARIABLE.sub(self._value_in_url, settings["url"])
        for key in {"headers", "body"} & settings.keys():
            expanded[key] = self.in_texts(settings[key])
        if "auth" in settings:
            expanded["auth"] = self.in_texts(settings["auth"])
        if isinstance(session := settings.get("session"), Mapping) and isinstance(session.get("start"), Mapping):
            expanded["session"] = {**session, "start": self.apply(session["start"])}
        return expanded

    def in_texts(self, value: Any) -> Any:
        return _map_texts(value, lambda text: VARIABLE.sub(self._value, text))

    def _value(self, found: re.Match[str]) -> str:
        name = found[1]
        self.used[name] = self._environ.get(name, "").strip()
        if not self.used[name]:
            raise Refused(f"{self._owner} uses ${{{name}}}, but {name} is empty or not set in the environment.")
        return self.used[name]

    def _value_in_url(self, found: re.Match[str]) -> str:
        userinfo = _USERINFO.search(found.string)
        if userinfo and userinfo.start() <= found.start() < userinfo.end():
            return quote(self._value(found), safe=":")
        if found.string[: found.start()].endswith("="):
            return quote(self._value(found), safe="%")
        return self._value(found)


def masked_settings(config: TargetConfig, written: Mapping[str, Any]) -> dict[str, Any]:
    """Fit to show. `written` is the settings as the user wrote them, with ${NAME} still in place."""
    shown = config.model_dump(mode="json")
    shown |= _masked_request({"body": config.body, **written}) | {"headers": dict.fromkeys(config.headers, MASK)}
    if config.session and config.session.start:
        shown["session"]["start"] = _masked_request(shown["session"]["start"] | written["session"]["start"])
    if config.auth:
        hidden = {"token_url": masked_url(written["auth"]["token_url"]), "client_secret": MASK}
        shown["auth"] |= {**written["auth"], **hidden}
    return shown


def _masked_request(request: Mapping[str, Any]) -> dict[str, Any]:
    return {"url": masked_url(str(request["url"])), "body": masked_body(request["body"])}


def masked_url(url: str) -> str:
    base, _, query = _USERINFO.sub(MASK, url.strip().partition("#")[0], count=1).partition("?")
    pairs = [pair if is_open(pair) else _masked_pair(pair) for pair in query.split("&") if pair]
    return f"{base}?{'&'.join(pairs)}" if pairs else base


def unmasked_url(url: str, stored: str) -> str:
    """Puts back what `masked_url` took from `stored`. A mask that stands for nothing there is left in place."""
    if userinfo := _USERINFO.search(stored):
        url = _USERINFO.sub(lambda found: userinfo[0] if found[0] == MASK else found[0], url, count=1)
    hidden: dict[str, list[str]] = {}
    for pair in stored.partition("#")[0].partition("?")[2].split("&"):
        if pair and not is_open(pair):
            hidden.setdefault(_masked_pair(pair), []).append(pair)
    base, mark, query = url.partition("?")
    return base + mark + "&".join(hidden[pair].pop(0) if hidden.get(pair) else pair for pair in query.split("&"))


def is_open(pair: str) -> bool:
    """Whether a URL's `name=value` is no secret: it is filled from the question, or is the API's version."""
    return bool(PLACEHOLDER.search(pair)) or pair.startswith("api-version=")


def masked_body(body: Any) -> Any:
    return _map_secrets(body, lambda *_: MASK)


def secret_values(config: TargetConfig, variables: Mapping[str, str]) -> set[str]:
    """The values to mask in replies. `lang=en` is hidden in the settings, but masking "en" would ruin answers."""
    named = list(variables.items())
    for name, value in config.headers.items():
        if not name.lower().startswith(_PLAIN_HEADERS):
            named += [(name, value), (name, value.rpartition(" ")[2])]
        if name.lower() == "cookie":
            named += [_split_pair(pair.strip()) for pair in value.split(";")]
    start = config.session.start if config.session else None
    for url in (config.url, start.url if start else "", config.auth.token_url if config.auth else ""):
        for pair in url.partition("#")[0].partition("?")[2].split("&"):
            if not is_open(pair):
                name, value = _split_pair(pair)
                named += [(name, value), (name, unquote_plus(value))]
    if config.auth:
        named += [("secret", config.auth.client_secret), ("secret", config.auth.basic_credentials)]
    if userinfo := _USERINFO.search(config.url):
        user, _, password = unquote(userinfo[0]).partition(":")
        named += [("password", password or user), ("password", b64encode(f"{user}:{password}".encode()).decode())]
    bodies = [config.body, start.body if start else None]
    # A number loses its key's name here, so that only a long one is masked: answers are full of short ones.
    _map_secrets(bodies, lambda key, value: named.append((key, value) if isinstance(value, str) else ("", str(value))))
    return {value for name, value in named if _could_be_a_credential(name, value)}


def compile_cleaner(secrets: Iterable[str]) -> Callable[[str], str]:
    """The cleaner makes a text storable and masks each secret, also as a URL or JSON would spell it."""
    spellings = {
        spelling
        for secret in secrets
        for spelling in (secret, quote(secret), quote(secret, safe=""), quote_plus(secret))
    }
    # Twice, for a JSON error that quotes our JSON request.
    for _ in range(2):
        spellings |= {json.dumps(text, ensure_ascii=plain)[1:-1] for text in spellings for plain in (True, False)}
    spellings |= {text.replace("/", "\\/") for text in spellings}
    longest_first = sorted(spellings, key=len, reverse=True)

    def clean(text: str) -> str:
        for spelling in longest_first:
            text = text.replace(spelling, MASK)
        return storable(text)

    return clean


def _could_be_a_credential(name: str, value: str) -> bool:
    if _CREDENTIAL.search(name):
        return len(value) >= 4
    return len(value) >= (16 if value.replace(" ", "").isalpha() else 8)


def _map_secrets(value: Any, change: Callable[[str, Any], Any], key: str = "", inside: bool = False) -> Any:
    """Changes each text and number that lies, at any depth, under a credential's name."""
    inside = inside or bool(_CREDENTIAL.search(key))
    if isinstance(value, Mapping):
        return {name: _map_secrets(item, change, str(name), inside) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_secrets(item, change, key, inside) for item in value]
    if isinstance(value, str):
        return change(key, value) if inside and value and not PLACEHOLDER.search(value) else value
    return change(key, value) if inside and type(value) in (int, float) and not _AMOUNT.match(key) else value


def _split_pair(pair: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    return (name, value) if equals else ("", name)


def _masked_pair(pair: str) -> str:
    name, _ = _split_pair(pair)
    return f"{name}={MASK}" if name else MASK


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {name: _map_texts(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
