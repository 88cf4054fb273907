"""A target's settings, checked before they are stored or used, with their presets and JMESPaths."""

import json
import re
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote_plus, urlsplit

import yaml
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationInfo,
    field_validator,
    model_validator,
)
from yarl import URL

from core.text import storable
from evals.domain.json_paths import parse_path
from evals.targets.overrides import Override, OverrideName
from evals.targets.templates import PLACEHOLDER, compile_json, compile_text, compile_url
from integrations.http import trusting

MAX_SETTINGS_CHARACTERS = 100_000
DEFAULT_BODY: JsonValue = {"query": "{{query}}"}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class OlderRoute(BaseModel, extra="forbid", frozen=True):
    """Settings for a product's earlier address, which is told by a body that lacks a key."""

    lacks: str
    settings: dict[str, Any]

    def fits(self, body: Any) -> bool:
        return not (isinstance(body, Mapping) and body.get(self.lacks))


class Preset(BaseModel, extra="forbid", frozen=True):
    label: str
    settings: dict[str, Any]
    example: dict[str, Any]
    path: str = ""
    key_header: str = "Authorization"
    older_route: OlderRoute | None = None
    # More defaults, for a body that has `stream: true`.
    when_streaming: dict[str, Any] = {}

    def complete(self, url: str) -> str:
        """Adds the API's path to a product's base address, which is what people paste. A lone `/` means the root."""
        base = re.fullmatch(r"(https?://[^/?#]+)((?:/[\w-]+)+/?)?", url.strip())
        return base[1] + self.path if base and self.path.startswith(f"{(base[2] or '').rstrip('/')}/") else url


PRESETS = {
    name: Preset(**preset)
    for name, preset in yaml.load(Path(__file__).with_name("presets.yaml").read_bytes(), yaml.CSafeLoader).items()
}


def preset_name(typed: str) -> str:
    """The name, however it is spelled: `Open WebUI` is `open-webui`."""
    for name in PRESETS:
        if name.replace("-", "") == re.sub(r"[-_ ]", "", typed.lower()):
            return name
    raise ValueError(f"must be one of {', '.join(PRESETS)}")


def with_preset(settings: Mapping[str, Any]) -> Mapping[str, Any]:
    """The settings laid over their preset, key by key. In the body, null removes a key. Done once, on saving."""
    try:
        preset = PRESETS[preset_name(str(settings.get("preset")))]
    except ValueError:
        # A wrong name is reported with the other mistakes, when the settings are checked.
        return settings
    defaults, older = preset.settings, preset.older_route
    if older and older.fits(settings.get("body")):
        defaults = _merged(defaults, older.settings)
    if isinstance(body := settings.get("body"), Mapping) and body.get("stream") is True:
        defaults = _merged(defaults, preset.when_streaming)
    merged = _merged(defaults, settings)
    return merged | {"url": preset.complete(merged["url"])} if isinstance(merged.get("url"), str) else merged


def _merged(defaults: Any, given: Any, in_body: bool = False) -> Any:
    if not (isinstance(defaults, Mapping) and isinstance(given, Mapping)):
        return given
    changed = {key: _merged(defaults.get(key), value, in_body or key == "body") for key, value in given.items()}
    merged = {**defaults, **changed}
    return {key: value for key, value in merged.items() if not (in_body and value is None and key in defaults)}


def _checked_path(path: str) -> str:
    parse_path(path)
    return path


def _checked_url(url: str) -> str:
    url = url.strip()
    try:
        parsed = URL(PLACEHOLDER.sub("x", url))
        valid = parsed.scheme in ("http", "https") and parsed.host and parsed.port and url.isprintable()
    except ValueError:
        valid = False
    if not valid or " " in urlsplit(url).netloc.rpartition("@")[2]:
        raise ValueError("must be a whole http or https address, such as https://assistant.example/v1/query")
    if "{" in urlsplit(url).netloc:
        raise ValueError("a placeholder may stand in the path or the query, but not in the host")
    if ":" in (parsed.user or "") or not f"{parsed.user}{parsed.password}".isascii():
        raise ValueError("this user and password can't stand in a URL; put them in an Authorization header")
    compile_url(url)
    return url


def _checked_body(body: JsonValue) -> JsonValue:
    if not isinstance(body, dict | list | None):
        raise ValueError('must be a mapping or a list, such as {query: "{{query}}"}, with no quotes around it')
    compile_json(body)
    return body


JmesPath = Annotated[str, Field(max_length=1000), AfterValidator(_checked_path)]

Address = Annotated[str, Field(max_length=8000), AfterValidator(_checked_url)]

Body = Annotated[JsonValue, AfterValidator(_checked_body)]


class _Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, hide_input_in_errors=True
    )


class StreamConfig(_Settings):
    delta: JmesPath
    # The last event's data or name. None: the answer ends when the server closes the stream.
    done: str | None = Field("[DONE]", min_length=1)
    # True for the last event.
    until: JmesPath | None = None
    # True for an event whose text takes the place of all before it.
    replace: JmesPath | None = None


class SessionStart(_Settings):
    # Relative to the target's own.
    url: str = Field(min_length=1, max_length=8000, repr=False)
    body: Body = Field({}, repr=False)


class SessionConfig(_Settings):
    # Read from the reply to `start` or, with no `start`, from each answer.
    id: JmesPath
    start: SessionStart | None = None


class AuthConfig(_Settings):
    token_url: Address = Field(repr=False)
    client_id: str = Field(min_length=1)
    client_secret: str = Field(min_length=1, repr=False)
    scope: str | None = None
    audience: str | None = None
    credentials_in: Literal["header", "body"] = "header"

    @field_validator("token_url")
    @classmethod
    def _no_user(cls, url: str) -> str:
        if "@" in urlsplit(url).netloc:
            raise ValueError("may hold no user or password; give them as client_id and client_secret")
        return url

    @property
    def basic_credentials(self) -> str:
        return b64encode(f"{quote_plus(self.client_id)}:{quote_plus(self.client_secret)}".encode()).decode()


class Prices(_Settings):
    """Of a million tokens, in any one currency."""

    input: float = Field(ge=0, le=10**9, validation_alias=AliasChoices("input", "input_tokens"))
    output: float = Field(ge=0, le=10**9, validation_alias=AliasChoices("output", "output_tokens"))


class TargetConfig(_Settings):
    # Only a label here: `with_preset` has filled in the other keys.
    preset: Annotated[str, AfterValidator(preset_name)] | None = None
    url: Address = Field(repr=False)
    method: Literal["GET", "POST", "PUT"] = "POST"
    headers: dict[str, str] = Field({}, repr=False)
    body: Body = Field(DEFAULT_BODY, repr=False)
    answer: JmesPath = "answer"
    confidence: JmesPath | None = "confidence"
    sources: JmesPath | None = "sources"
    error: JmesPath | None = None
    finish_reason: JmesPath | None = "choices[0].finish_reason || finish_reason"
    diagnostic: JmesPath | None = "diagnostic"
    tuning_version: JmesPath | None = "tuning_version"
    model: JmesPath | None = "model"
    usage: JmesPath | None = "usage"
    prices: Prices | None = None
    overrides: Annotated[dict[OverrideName, Override], Field(max_length=10)] | None = None
    stream: StreamConfig | None = None
    session: SessionConfig | None = None
    auth: AuthConfig | None = None
    ca_certificate: str | None = Field(None, repr=False)
    requests_per_minute: float | None = Field(None, ge=1, le=1_000_000)
    concurrency: int = Field(8, ge=1, le=1024)
    timeout_s: float = Field(120.0, gt=0, le=3600)
    retries: int = Field(3, ge=0, le=10)
    max_reply_bytes: int = Field(5_000_000, ge=1000, le=50_000_000)

    @model_validator(mode="before")
    @classmethod
    def _no_body_for_get(cls, settings: Any) -> Any:
        if isinstance(settings, dict) and str(settings.get("method")).upper() == "GET":
            return {"body": None, **settings}
        return settings

    @field_validator("method", mode="before")
    @classmethod
    def _any_case(cls, method: Any) -> Any:
        return method.upper() if isinstance(method, str) else method

    @field_validator("usage", mode="before")
    @classmethod
    def _one_path(cls, usage: Any) -> Any:
        """A path for each count becomes one path to an object of both."""
        if not isinstance(usage, Mapping):
            return usage
        paths = {f"{str(name).removesuffix('_tokens')}_tokens": path for name, path in usage.items()}
        if not paths or paths.keys() - {"input_tokens", "output_tokens"}:
            raise ValueError("must be a path to the token counts, or {input_tokens: PATH, output_tokens: PATH}")
        return "{" + ", ".join(f"{name}: {_checked_path(str(path))}" for name, path in paths.items()) + "}"

    @field_validator("headers", mode="before")
    @classmethod
    def _left_empty(cls, headers: Any) -> Any:
        return {} if headers is None else headers

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError("a header's name may hold no spaces, colons or accents; write `Name: value`")
            if name.lower() in ("content-length", "transfer-encoding"):
                raise ValueError(f"{name} is worked out for each request; leave it out")
            if not value.strip().isprintable():
                raise ValueError(f"the value of {name} holds a line break or a control character")
            if set(PLACEHOLDER.findall(value)) - {"session_id", "namespace"}:
                raise ValueError(name + " may hold no placeholder but {{session_id}} and {{namespace}}")
        return {name: value.strip() for name, value in headers.items()}

    @field_validator("session")
    @classmethod
    def _check_session(cls, session: SessionConfig | None, info: ValidationInfo) -> SessionConfig | None:
        """The start is kept without its host, so that it follows the target to a staging server."""
        if not (session and session.start and "url" in info.data):
            return session
        target, start = URL(PLACEHOLDER.sub("x", info.data["url"])), session.start.url
        relative = urlsplit(start)._replace(scheme="", netloc="").geturl()
        if any(target.join(URL(PLACEHOLDER.sub("x", url))).origin() != target.origin() for url in (start, relative)):
            raise ValueError("start.url must be on the target's own host, since it is sent the same headers")
        compile_text(relative)
        return session.model_copy(update={"start": session.start.model_copy(update={"url": relative})})

    @field_validator("ca_certificate")
    @classmethod
    def _check_authority(cls, pem: str | None) -> str | None:
        if pem is not None:
            if "PRIVATE KEY" in pem:
                raise ValueError("holds a private key; give only the certificate")
            trusting(pem)
        return pem

    @model_validator(mode="after")
    def _check_request(self) -> Self:
        if self.method == "GET" and self.body is not None:
            raise ValueError("a GET request has no body: put {{query}} in the url, or use POST")
        if not {"query", "messages"} & set(PLACEHOLDER.findall(self.url + json.dumps(self.body))):
            raise ValueError("the query would never be sent: put {{query}} or {{messages}} in the body or the url")
        for name, override in (self.overrides or {}).items():
            if self.body is None:
                raise ValueError("`overrides` are keys of the body, and this request has none")
            override.check(name, self.body)
        if self.prices and not self.usage:
            raise ValueError("`prices` needs `usage`, the path to the reply's token counts")
        preset = PRESETS.get(self.preset or "")
        if preset and (older := preset.older_route) and older.fits(self.body) and self.url.endswith(preset.path):
            raise ValueError(f"{preset.label} needs `{older.lacks}` in the body at this address; add it")
        has_user, has_header = "@" in urlsplit(self.url).netloc, "authorization" in map(str.lower, self.headers)
        if has_user and has_header:
            raise ValueError("give either a user and password in the url or an Authorization header, not both")
        if self.auth and (has_user or has_header):
            raise ValueError("`auth` sets the Authorization header; remove the other key, or user and password")
        text = json.dumps(self.model_dump(), ensure_ascii=False)
        if len(text) > MAX_SETTINGS_CHARACTERS:
            raise ValueError(f"the settings are longer than {MAX_SETTINGS_CHARACTERS:,} characters")
        if storable(text) != text or "\\u0000" in text:
            raise ValueError("the settings hold a NUL or half a surrogate pair; remove it")
        return self
