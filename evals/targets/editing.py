"""Saves a target that a person edited with its secrets masked. They are kept, but only for the host they were for."""

import json
from collections.abc import Mapping
from typing import Any

from django.db import transaction

from evals.models.targets import Target
from evals.targets.builtin import BUILTIN
from evals.targets.config import TargetConfig
from evals.targets.secrets import MASK, VARIABLE, Expansion, unmasked_url
from evals.targets.store import NO_SECRETS, SEALED_KEYS, check_size, open_secrets, origin, save_target, write_target
from tenants import audit
from tenants.errors import Refused
from tenants.models import Namespace


@transaction.atomic
def edit_target(*, namespace: Namespace, name: str, settings: Mapping[str, Any], actor: str, is_new: bool) -> Target:
    """A mask or a ${NAME} stands for what is stored. Raises pydantic's error for settings that can't be used."""
    check_size(settings)
    namespace.lock()
    target = Target.objects.filter(name=name).first()
    if target and is_new:
        raise Refused(f"There is a target named {name} already. Edit that one, or choose another name.")
    typed = json.dumps({key: value for key, value in settings.items() if key in SEALED_KEYS})
    named = set(VARIABLE.findall(typed))
    # Opened only when needed, so that secrets whose key is lost can be entered again.
    opened = open_secrets(target) if target and (named or MASK in typed) else NO_SECRETS
    stored, variables = opened["settings"], opened["variables"]
    if unknown := named - variables.keys():
        raise Refused(f"${{{min(unknown)}}} is read only by `planara-eval configure`. Enter the value itself here.")

    filled = Expansion(variables).apply(settings)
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
    return write_target(namespace=namespace, name=name, config=config, written=settings, variables=kept, actor=actor)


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


def _unmasked(typed: Any, stored: Any, key: str = "") -> Any:
    if isinstance(typed, dict) and isinstance(stored, dict):
        return {name: _unmasked(value, stored.get(name), name) for name, value in typed.items()}
    if isinstance(typed, list) and isinstance(stored, list):
        return [_unmasked(item, stored[at] if at < len(stored) else None) for at, item in enumerate(typed)]
    if key in ("url", "token_url") and isinstance(typed, str) and isinstance(stored, str):
        return unmasked_url(typed, stored)
    return stored if typed == MASK and type(stored) in (str, int, float) else typed


def _token_host(settings: Mapping[str, Any]) -> str:
    return origin(settings["auth"]["token_url"]) if settings.get("auth") else ""


def _destination(settings: Mapping[str, Any]) -> tuple[str, list[str]]:
    """Behind a shared proxy, the Host header chooses the server."""
    return origin(settings["url"]), [value for name, value in settings["headers"].items() if name.lower() == "host"]
