"""Finds the secrets in a target's settings, masks them for display, and removes them from replies."""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from django.utils.crypto import salted_hmac

from core.errors import Refused
from core.text import storable
from evals.targets.config import PRESETS, TargetConfig
from evals.targets.templates import PLACEHOLDER

MASK = "[secret]"
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_USERINFO = re.compile(r"(?<=://)[^/?#]*(?=@)")
_HOST = re.compile(r"(?:[^/?#]*:)?//[^/?#]*|\$\{\w+\}[^/?#]*")
_PUBLIC_PATHS = {"", "/", "sessions", *(preset.path for preset in PRESETS.values())}
_PLAIN_WORD = re.compile(r"(?:[A-Z]?[a-z]{1,15}\d?|v\d{1,2}(?:beta\d?)?|\d{1,2})?")
_CREDENTIAL = re.compile(
    r"(key|token|jwt|bearer|secret|pass(word|phrase)?|pwd|auth|authorization|sig|signature|cookie|credentials?)$", re.I
)
# What a token looks like under any name: a long run of letters and digits, or a UUID, with no space around it.
_TOKEN = re.compile(r"(?:(?i:bearer|basic) )?(?=\S*?(?:[A-Za-z\d]{16}|[\da-f]{4}(?:-[\da-f]{4}){3}))(?=\S*\d)\S+")
_MAY_BE_A_CREDENTIAL = re.compile(rf"{_CREDENTIAL.pattern}|^code$|session", re.I)
# A few short words, or one in capitals. None changes between letters and digits more than twice.
_PRODUCT_WORD = r"(?:[A-Za-z]{1,12}(?:\d{1,5}[A-Za-z]{0,3})?|\d{1,5}[A-Za-z]{0,3})"
_PRODUCT_NAME = re.compile(rf"{_PRODUCT_WORD}(?:[ ._/-]{_PRODUCT_WORD}){{1,3}}|[A-Z]{{1,8}}\d{{1,5}}[A-Z]{{0,3}}")
_NAMES_A_THING = re.compile(r"(?:model|deployment|(?:\b|_)ids?|(?-i:Ids?))$", re.I)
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
    shown |= {"url": written["url"], "body": written.get("body", config.body)}
    if config.session and config.session.start:
        shown["session"]["start"] |= written["session"]["start"]
    if config.auth:
        shown["auth"] |= written["auth"]
    return masked(shown)


def masked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The same for whole settings as JSON, which may be masked in part already."""
    shown = {**_masked_request(settings), "headers": dict.fromkeys(settings.get("headers", ()), MASK)}
    if (session := settings.get("session")) and session.get("start"):
        shown["session"] = {**session, "start": _masked_request(session["start"])}
    if auth := settings.get("auth"):
        shown["auth"] = {**auth, "token_url": masked_url(auth["token_url"]), "client_secret": MASK}
    return shown


def _masked_request(request: Mapping[str, Any]) -> dict[str, Any]:
    return {**request, "url": masked_url(str(request["url"])), "body": masked_body(request.get("body"))}


def masked_url(url: str) -> str:
    """Any part of an address may be a token, so only its host is shown, and a path that a preset has made public."""
    host, rest = split_url(url)
    if rest not in _PUBLIC_PATHS:
        rest = f"/{MASK}" if host else MASK
    return _USERINFO.sub(MASK, host, count=1) + rest


def unmasked_url(url: str, stored: str) -> str:
    """Puts back what `masked_url` took from `stored`. A mask that stands for nothing there is left in place."""
    (host, rest), (_, stored_rest) = split_url(url), split_url(stored)
    if userinfo := _USERINFO.search(stored):
        host = _USERINFO.sub(lambda found: userinfo[0] if found[0] == MASK else found[0], host, count=1)
    # What stands before the mask came from a ${NAME} that holds the address's beginning.
    is_kept = rest.endswith(MASK) and stored_rest.startswith(rest.removesuffix(MASK).rstrip("/"))
    return host + (stored_rest if is_kept else rest)


def split_url(url: str) -> tuple[str, str]:
    """All up to the path, and the rest. A relative address has only the rest."""
    url = url.strip().partition("#")[0]
    host = found[0] if (found := _HOST.match(url)) else ""
    return host, url.removeprefix(host)


def path_mark(url: str) -> dict[str, str]:
    """For a run's snapshot: it shows that a hidden path changed. It is keyed, so guesses can't be tried against it."""
    path = split_url(url)[1].partition("?")[0]
    return {} if path in _PUBLIC_PATHS else {"path_mark": salted_hmac("path", path, algorithm="sha256").hexdigest()[:8]}


def is_plain_path(path: str) -> bool:
    """Whether it is only ordinary words, as /v1/chat-messages is."""
    return all(map(_PLAIN_WORD.fullmatch, re.split(r"[/._-]", PLACEHOLDER.sub("", path))))


def is_open(pair: str) -> bool:
    """Whether a URL's `name=value` is no secret: it is filled from the question, or is the API's version."""
    value = _split_pair(pair)[1]
    return bool(PLACEHOLDER.search(value) and is_plain_path(value)) or pair.startswith("api-version=")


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
        path, _, query = split_url(url)[1].partition("?")
        # A short part of a path may be the name of a machine, which answers must keep.
        tokens = [] if is_plain_path(path) else [path, *filter(_TOKEN.fullmatch, path.split("/"))]
        named += [("", spelling) for token in tokens for spelling in (token, unquote(token))]
        for pair in query.split("&"):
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


def product_names(config: TargetConfig, variables: Mapping[str, str]) -> set[str]:
    """Values such as the F115-2020 of `X-Model: F115-2020`. Masking them in answers would fail right ones."""
    pairs = [*config.headers.items(), *map(_split_pair, split_url(config.url)[1].partition("?")[2].split("&"))]
    values = {unquote_plus(value) for name, value in pairs if name and not _MAY_BE_A_CREDENTIAL.search(name)}
    values -= {value for name, value in pairs if _MAY_BE_A_CREDENTIAL.search(name)}
    return {value for value in values - set(variables.values()) if _PRODUCT_NAME.fullmatch(value)}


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
    """Changes each text that looks like a token, and each text or number at any depth under a credential's name."""
    inside = inside or bool(_CREDENTIAL.search(key))
    if isinstance(value, Mapping):
        return {name: _map_secrets(item, change, str(name), inside) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_secrets(item, change, key, inside) for item in value]
    if isinstance(value, str):
        is_secret = inside or (_TOKEN.fullmatch(value) and not _NAMES_A_THING.search(key))
        return change(key, value) if is_secret and value and not PLACEHOLDER.search(value) else value
    return change(key, value) if inside and type(value) in (int, float) and not _AMOUNT.match(key) else value


def _split_pair(pair: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    return (name, value) if equals else ("", name)


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {name: _map_texts(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
