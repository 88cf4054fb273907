"""Writes the files that a person names at the shell, with errors in plain words."""

import os
from pathlib import Path

from core.errors import Refused


def check_writable(path: Path) -> None:
    """Call it before long work, so that a mistyped path doesn't cost the work's result."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refused(f"Can't write {path}: {error.strerror}.") from error
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise Refused(f"Can't write {path}: it is a folder, or you lack permission.")


def write_file(path: Path, data: bytes) -> None:
    check_writable(path)
    try:
        path.write_bytes(data)
    except OSError as error:
        raise Refused(f"Can't write {path}: {error.strerror}.") from error
