"""PLANARA_HOME: the folder that holds the generated secrets and the embedded database."""

import base64
import json
import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path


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
    path = home / "secrets.json"
    try:
        if not path.exists():
            _generate(path)
        stored = Keys(**json.loads(path.read_text()))
    except (OSError, ValueError, TypeError) as error:
        raise ImproperlyConfigured(f"Can't use {path}: {error}. Set PLANARA_HOME to a folder of your own.") from error
    return Keys(secret_key or stored.secret_key, encryption_keys or stored.encryption_keys)


def _generate(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    keys = Keys(secrets.token_urlsafe(50), [base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()])
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        json.dump(asdict(keys), draft)
        draft.flush()
        os.fsync(draft.fileno())
        # A link appears whole and never replaces: of two commands that start at once, one's keys win.
        with suppress(FileExistsError):
            os.link(draft.name, path)
