"""secrets.json in PLANARA_HOME: the generated keys that sign sessions and encrypt stored secrets."""

import base64
import json
import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

KEYS_FILE = "secrets.json"


@dataclass(frozen=True, repr=False)
class Keys:
    secret_key: str
    encryption_keys: list[str]


def load_keys(home: Path) -> Keys:
    """Keys from the environment come first. The others come from the file, which is made on first use."""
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
            # A hard link is atomic and never overwrites. If two commands start at once, both use the first one's keys.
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
