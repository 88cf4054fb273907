"""Saves, edits and removes a namespace's targets, and loads one with its secrets, ready to be asked."""

import json
import re
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote, urlsplit

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac
from pydantic import ValidationError
from yarl import URL

from core.errors import Refused, explain
from evals import hooks
from evals.domain.replies import Assistant
from evals.models.run_settings import Target
from evals.targets.config import MAX_SETTINGS_CHARACTERS, TargetConfig, with_preset
from evals.targets.functions import PythonFunction
from evals.targets.overrides import OverrideValue
from evals.targets.secrets import (
    MASK,
    VARIABLE,
    EnvExpansion,
    is_open,
    is_plain_path,
    masked_settings,
    path_mark,
    product_names,
    secret_values,
    unmasked_url,
)
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import within
from tenants.secrets import seal, unseal

BUILTIN = {"builtin": True}

SEALED_KEYS = {"url", "headers", "body", "session", "auth"}
# These are masked in part. An address in a body or a header is masked whole, or not at all.
ADDRESSES = {"url", "session.start.url", "auth.token_url"}
NO_SECRETS: dict[str, Any] = {"settings": {}, "variables": {}}


@dataclass(frozen=True, slots=True)
class BuiltinTarget:
    """The built-in assistant. The site supplies it through `hooks`, since `evals` may not import `knowledge`."""

    name: str
    namespace: Namespace
    snapshot: dict[str, Any] = field(default_factory=BUILTIN.copy)
    digest: str = "builtin"
    notes: list[str] = field(default_factory=list)

    def open(self) -> AbstractAsyncContextManager[Assistant]:
        return hooks.open_builtin(self.namespace)


@dataclass(frozen=True, slots=True)
class ResolvedTarget:
    name: str
    config: TargetConfig = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    # The settings with their secrets masked, as JSON.
    snapshot: dict[str, Any]
    # Changes with any setting that a run uses, a secret too. It is keyed, so guesses can't be tried against it.
    digest: str
    # For the user to read.
    notes: list[str]
    # Values for its `overrides`. It is loaded with none, and only a dry run sets any.
    overridden: Mapping[str, OverrideValue] = field(default_factory=dict)
    # Those of `secrets` that answers keep.
    product_names: frozenset[str] = field(default=frozenset(), repr=False)


@dataclass(frozen=True, slots=True)
class FunctionTarget:
    """A function that the operator named at the shell. It is never stored."""

    function: PythonFunction
    notes: list[str] = field(default_factory=list)

    @property
    def snapshot(self) -> dict[str, Any]:
        return {"function": self.function.name}

    @property
    def digest(self) -> str:
        return f"function {self.function.name}"

    def open(self) -> AbstractAsyncContextManager[Assistant]:
        return nullcontext(self.function)


AnyTarget = ResolvedTarget | BuiltinTarget | FunctionTarget


def resolve_target(
    *, name: str = Target.DEFAULT, url: str | None = None, send_headers: bool = False
) -> ResolvedTarget | BuiltinTarget:
    """A target of the namespace in scope. `url` sends the same requests to another address, for a staging run."""
    target = Target.objects.filter(name=name).first()
    if target and target.is_builtin and url is None:
        return BuiltinTarget(name, target.namespace)
    if target is None or target.is_builtin:
        if url is None or (target is None and name != Target.DEFAULT):
            known = ", ".join(Target.objects.values_list("name", flat=True)[:20]) or "none yet"
            raise Refused(
                f"This namespace has no target {name!r} (known: {known}). "
                "Add one with `planara-eval configure FILE`, or pass --url."
            )
        config = _validated({"url": url})
        return _resolved(name, config, masked_settings(config, {"url": url}), secret_values(config, {}), [])

    opened = _open_secrets(target)
    config = _validated(target.config | opened["settings"])
    secrets = secret_values(config, opened["variables"])
    stored = _resolved(name, config, target.config, secrets, [])
    used = stored if url is None else _at_other_url(stored, url.strip(), send_headers, opened["variables"])
    return replace(used, product_names=frozenset(product_names(used.config, opened["variables"])))


def save_target(
    *,
    namespace: Namespace,
    settings: Mapping[str, Any],
    actor: str,
    name: str = Target.DEFAULT,
    environ: Mapping[str, str] | None = None,
) -> Target:
    """${NAME} is read only from `environ`: a tenant who types it into a page must not get the server's variables."""
    _check_size(settings)
    if "builtin" in settings:
        if settings != BUILTIN:
            raise Refused("For the built-in assistant, write `builtin: true` alone. For your own, leave `builtin` out.")
        return _store(namespace, name, dict(BUILTIN), NO_SECRETS, actor)
    settings = with_preset(settings)
    expansion = EnvExpansion(environ or {})
    config = _validated(settings if environ is None else expansion.apply(settings))
    return _write_target(
        namespace=namespace, name=name, config=config, written=settings, variables=expansion.used, actor=actor
    )


@transaction.atomic
def edit_target(*, namespace: Namespace, name: str, settings: Mapping[str, Any], actor: str, is_new: bool) -> Target:
    """Saves settings that were edited with masked secrets. A secret is kept only for the host it was entered for.

    Raises pydantic's `ValidationError` for settings that can't be used.
    """
    _check_size(settings)
    namespace.lock()
    target = Target.objects.filter(name=name).first()
    if target and is_new:
        raise Refused(f"There is a target named {name} already. Edit that one, or choose another name.")
    typed = json.dumps({key: value for key, value in settings.items() if key in SEALED_KEYS})
    named = set(VARIABLE.findall(typed))
    # Opened only when needed, so that secrets whose key is lost can be entered again.
    opened = _open_secrets(target) if target and (named or MASK in typed) else NO_SECRETS
    stored, variables = opened["settings"], opened["variables"]
    if unknown := named - variables.keys():
        raise Refused(f"${{{min(unknown)}}} is read only by `planara-eval configure`. Enter the value itself here.")

    filled = EnvExpansion(variables).apply(settings)
    for key in stored.keys() & filled.keys():
        filled[key] = _unmasked(filled[key], stored[key], key)
    if MASK in json.dumps(filled):
        raise Refused(f"One {MASK} stands where no secret is stored. Enter the whole value in its place.")
    config = TargetConfig.model_validate(filled)
    if stored and _destination(config.model_dump()) != _destination(stored):
        marks = " and ".join([*([MASK] if MASK in typed else []), *(f"${{{name}}}" for name in sorted(named))])
        raise Refused(
            "The address now leads to another host, and stored secrets are sent only to the host they were entered "
            f"for. Enter the value again in place of each {marks}, or remove it."
        )
    typed_auth = json.dumps(settings.get("auth"))
    keeps_secret = MASK in typed_auth or VARIABLE.search(typed_auth)
    if keeps_secret and _token_host(config.model_dump()) != _token_host(stored):
        raise Refused("The token address now leads to another host. Enter the client's id and secret again.")
    sealed = json.dumps(config.model_dump(include=SEALED_KEYS))
    kept = {key: value for key, value in variables.items() if key in named or json.dumps(value)[1:-1] in sealed}
    return _write_target(namespace=namespace, name=name, config=config, written=settings, variables=kept, actor=actor)


@transaction.atomic
def add_builtin(*, namespace: Namespace, actor: str) -> Target:
    """As the default target if there is none, else beside it: one click must not discard a target's secrets."""
    namespace.lock()
    taken = {target.name for target in Target.objects.all() if not target.is_builtin}
    if not (free := [name for name in (Target.DEFAULT, "builtin") if name not in taken]):
        raise Refused("Another target is named builtin. Remove it first.")
    return save_target(namespace=namespace, name=free[0], settings=BUILTIN, actor=actor)


def change_path(*, target: Target, setting: str, path: str, actor: str) -> Target:
    """`setting` is a name such as `answer` or `stream.delta`."""
    group, _, key = setting.rpartition(".")
    change = {group: (target.config[group] or {}) | {key: path}} if group else {key: path}
    settings = target.config | change
    return edit_target(namespace=target.namespace, name=target.name, settings=settings, actor=actor, is_new=False)


@transaction.atomic
def remove_target(*, target: Target, actor: str) -> None:
    """Runs keep their own copy of its settings."""
    summary = f"Removed the target {target.name}: {target.address}"
    audit.record(namespace=target.namespace, actor=actor, action="target_removed", summary=summary)
    target.delete()


def _write_target(
    *,
    namespace: Namespace,
    name: str,
    config: TargetConfig,
    written: Mapping[str, Any],
    variables: Mapping[str, str],
    actor: str,
) -> Target:
    """`written` is the settings before `variables` were put in, which is how they will be shown."""
    sealed = config.model_dump(include=SEALED_KEYS)
    if MASK in json.dumps(sealed):
        raise Refused(f"The target's settings hold {MASK} in place of a secret. Enter the secret again.")
    shown = masked_settings(config, written)
    hides_something = variables or any(shown[key] != value for key, value in sealed.items())
    secrets = {"settings": sealed, "variables": dict(variables)} if hides_something else NO_SECRETS
    return _store(namespace, name, shown, secrets, actor)


def _open_secrets(target: Target) -> dict[str, Any]:
    """A target that has none needs no key, so it works after a restore on another machine."""
    return unseal(target.secrets) if target.secrets else NO_SECRETS


def _store(namespace: Namespace, name: str, shown: dict[str, Any], secrets: dict[str, Any], actor: str) -> Target:
    if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        raise Refused("A target's name is 1 to 64 letters, digits, hyphens or underscores.")
    with within(namespace), transaction.atomic():
        namespace.lock()
        target = Target.objects.filter(name=name).first() or Target(namespace=namespace, name=name)
        # A secret whose key is lost is mended by saving it again.
        with suppress(Refused):
            if target.config == shown and _open_secrets(target) == secrets:
                return target
        target.config, target.updated_at = shown, timezone.now()
        target.secrets = "" if secrets == NO_SECRETS else seal(secrets)
        summary = f"{'Changed' if target.pk else 'Added'} the target {name}: {target.address}"
        target.save()
        audit.record(namespace=namespace, actor=actor, action="target_saved", summary=summary)
    return target


def _at_other_url(stored: ResolvedTarget, url: str, send_headers: bool, variables: Mapping[str, str]) -> ResolvedTarget:
    _validated({"url": url})
    old, new = urlsplit(stored.config.url), urlsplit(url)
    trusted = send_headers or _origin(url) == _origin(stored.config.url)
    settings = stored.config.model_dump()
    withheld = []
    if not trusted and settings["headers"]:
        settings["headers"] = {}
        withheld.append("headers")
    if not trusted and settings["body"] != stored.snapshot["body"]:
        settings["body"] = stored.snapshot["body"]
        withheld.append("secrets in the body")
    if not trusted and settings["auth"]:
        settings["auth"] = None
        withheld.append("OAuth credentials")
    if not trusted and _start_may_be_secret(stored, variables):
        raise Refused("The stored `session.start` holds a secret. Pass --send-headers to send it to that host.")

    if not new.path:
        pairs = [] if new.query else [pair for pair in old.query.split("&") if pair]
        if not trusted:
            kept = [pair for pair in pairs if is_open(pair) and not _overlaps(pair, variables)]
            withheld += ["URL parameters"] if kept != pairs else []
            pairs = kept
        if not trusted and (_overlaps(old.path, variables) or not is_plain_path(old.path)):
            raise Refused("The stored URL's path may hold a secret. Give --url with a path, or pass --send-headers.")
        new = new._replace(path=old.path, query=new.query or "&".join(pairs))
    if "@" in old.netloc and "@" not in new.netloc:
        if trusted:
            new = new._replace(netloc=f"{old.netloc.rpartition('@')[0]}@{new.netloc}")
        else:
            withheld.append("user and password")

    config = _validated(settings | {"url": new.geturl()})
    notes = [
        f"The stored {what} were not sent to {_origin(url)}; pass --send-headers to send them." for what in withheld
    ]
    snapshot = masked_settings(config, stored.snapshot | {"url": config.url})
    return _resolved(stored.name, config, snapshot, secret_values(config, {}) | stored.secrets, notes)


def _start_may_be_secret(stored: ResolvedTarget, variables: Mapping[str, str]) -> bool:
    if not (start := stored.config.session and stored.config.session.start):
        return False
    path, _, query = start.url.partition("?")
    is_plain = is_plain_path(path) and all(map(is_open, filter(None, query.split("&"))))
    return not is_plain or _overlaps(start.url, variables) or start.body != stored.snapshot["session"]["start"]["body"]


def _overlaps(part: str, variables: Mapping[str, str]) -> bool:
    """Whether some of this part of a URL came from a ${NAME}."""
    for value in variables.values():
        # A variable may hold the URL's beginning, and only what follows its host is of concern here.
        pieces = re.split("[?&]", re.sub(r"^\w+://[^/?]*", "", value))
        if any(piece.strip("/") and (piece in part or piece in unquote(part)) for piece in pieces):
            return True
    return False


def _origin(url: str) -> str:
    parsed = URL(url)
    return f"{parsed.scheme}://{parsed.host_port_subcomponent}"


def _check_size(settings: Any) -> None:
    """Call it before walking the settings: YAML aliases can make a short file expand without end."""
    if not isinstance(settings, Mapping):
        raise Refused("The target must be a mapping, such as {url: https://assistant.example/v1/query}.")
    level: list[Any] = [settings]
    for _ in range(32):
        inner = [
            item.values() if isinstance(item, Mapping) else item for item in level if isinstance(item, Mapping | list)
        ]
        if not inner:
            return
        if sum(map(len, inner)) > MAX_SETTINGS_CHARACTERS // 10:
            break
        level = [item for items in inner for item in items]
    raise Refused("The target's settings are too large, or nested more than 30 deep.")


def _validated(settings: Mapping[str, Any]) -> TargetConfig:
    try:
        return TargetConfig.model_validate(dict(settings))
    except ValidationError as error:
        raise Refused(f"The target's settings can't be used: {explain(error)}") from None


def _resolved(
    name: str, config: TargetConfig, snapshot: dict[str, Any], secrets: set[str], notes: list[str]
) -> ResolvedTarget:
    # Prices change no answer, so they are no part of what makes this the same target.
    settings = json.dumps(config.model_dump(exclude={"prices", "overrides"}), sort_keys=True)
    digest = salted_hmac("target", settings, algorithm="sha256").hexdigest()
    snapshot = {key: value for key, value in snapshot.items() if key not in ("prices", "overrides")}
    snapshot |= path_mark(config.url)
    return ResolvedTarget(name, config, frozenset(secrets), snapshot, digest, notes)


def _unmasked(typed: Any, stored: Any, place: str = "") -> Any:
    if isinstance(typed, dict) and isinstance(stored, dict):
        return {name: _unmasked(value, stored.get(name), f"{place}.{name}") for name, value in typed.items()}
    if isinstance(typed, list) and isinstance(stored, list):
        return [_unmasked(item, stored[at] if at < len(stored) else None) for at, item in enumerate(typed)]
    if place in ADDRESSES and isinstance(typed, str) and isinstance(stored, str):
        return unmasked_url(typed, stored)
    return stored if typed == MASK and type(stored) in (str, int, float) else typed


def _token_host(settings: Mapping[str, Any]) -> str:
    return _origin(settings["auth"]["token_url"]) if settings.get("auth") else ""


def _destination(settings: Mapping[str, Any]) -> tuple[str, list[str]]:
    """Behind a shared proxy, the Host header chooses the server."""
    return _origin(settings["url"]), [value for name, value in settings["headers"].items() if name.lower() == "host"]
