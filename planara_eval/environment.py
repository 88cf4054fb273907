"""Reads settings from environment variables, with an error that names the variable."""

import base64
import ipaddress
import json
import logging
import os
import re
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

from django.core.exceptions import ImproperlyConfigured
from django_scopes import get_scope
from platformdirs import user_data_path

# PART Reads settings from environment variables, with an error that names the variable.


def words(name: str, default: str = "") -> list[str]:
    return os.environ.get(name, default).replace(",", " ").split()


def positive_number(name: str, default: int) -> int:
    if not (value := os.environ.get(name, "").strip()):
        return default
    if not value.isdecimal() or int(value) < 1:
        raise ImproperlyConfigured(f"{name} must be a whole number above 0, not {value!r}.")
    return int(value)


def choice(name: str, default: str, *others: str) -> str:
    value = os.environ.get(name, "").strip().lower() or default
    if value not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of {', '.join([default, *others])}, not {value!r}.")
    return value


def networks(name: str, default: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    try:
        return [ipaddress.ip_network(word, strict=False) for word in words(name, default)]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} takes ranges such as 10.0.0.0/8, apart by commas: {error}") from error


def proxy(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if value and not re.fullmatch(r"http://([^\s/@]+@)?([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?/?", value):
        raise ImproperlyConfigured(f"{name} takes an address such as http://user:password@proxy.example:3128.")
    return value


def origin(name: str, default: str) -> SplitResult:
    value = (os.environ.get(name, "").strip() or default).rstrip("/").lower()
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", value):
        raise ImproperlyConfigured(f"{name} takes an address with no path, such as https://evals.example.com.")
    return urlsplit(value)


# PART PLANARA_HOME: the folder that holds the generated secrets and the embedded database.

KEYS_FILE = "secrets.json"


@dataclass(frozen=True, repr=False)
class Keys:
    secret_key: str
    encryption_keys: list[str]


def find_home() -> Path:
    return Path(os.environ.get("PLANARA_HOME") or user_data_path("planara-eval")).expanduser().resolve()


def load_keys(home: Path) -> Keys:
    """The keys that the environment gives; what it leaves out comes from a file made on first use."""
    secret_key = os.environ.get("PLANARA_SECRET_KEY", "")
    encryption_keys = os.environ.get("PLANARA_ENCRYPTION_KEYS", "").replace(",", " ").split()
    if secret_key and encryption_keys:
        return Keys(secret_key, encryption_keys)
    stored = stored_keys(home)
    return Keys(secret_key or stored.secret_key, encryption_keys or stored.encryption_keys)


def stored_keys(home: Path) -> Keys:
    path = home / KEYS_FILE
    try:
        if not path.exists():
            # A link appears whole and never replaces: of two commands that start at once, one's keys win.
            with suppress(FileExistsError):
                _write(path, Keys(secrets.token_urlsafe(50), [new_encryption_key()]), put=os.link)
        return Keys(**json.loads(path.read_text()))
    except (OSError, ValueError, TypeError) as error:
        raise ImproperlyConfigured(f"Can't use {path}: {error}. Set PLANARA_HOME to a folder of your own.") from error


def replace_keys(home: Path, keys: Keys) -> None:
    _write(home / KEYS_FILE, keys, put=os.replace)


def new_encryption_key() -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()


def _write(path: Path, keys: Keys, *, put: Callable[[Path, Path], None]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, KEYS_FILE)
        draft.touch(mode=0o600)
        with draft.open("w") as file:
            json.dump(asdict(keys), file)
            file.flush()
            os.fsync(file.fileno())
        put(draft, path)


# PART The logging settings: plain lines for people, or a JSON object a line for a collector.

FORMATS = {
    "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
    "json": {
        "()": "pythonjsonlogger.json.JsonFormatter",
        "fmt": ["levelname", "name", "message", "process"],
        "rename_fields": {"levelname": "level", "name": "logger"},
        "timestamp": "time",
    },
}
# At INFO these write whole URLs, which may hold secrets, or a line for every task.
QUIET = ("aiohttp", "axes", "django-q", "gunicorn.access", "httpx", "httpx2", "openai")


def logging_settings(*, form: str, level: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {form: FORMATS[form]},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": form, "filters": [_with_namespace]}},
        "loggers": {name: {"level": "WARNING", "propagate": True} for name in (*QUIET, "gunicorn.error")},
        "root": {"handlers": ["stderr"], "level": level.upper()},
    }


def _with_namespace(record: logging.LogRecord) -> bool:
    if namespace := get_scope().get("namespace"):
        record.namespace = namespace.slug
    # Django attaches the request, which prints with its query string, and so with an invitation's token.
    vars(record).pop("request", None)
    return True
