"""Writes the files that a person names at the shell: whole or not at all, with errors in plain words."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from core.errors import Refused


def check_writable(path: Path) -> None:
    """Call it before long work, so that a mistyped path doesn't cost the work's result."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refused(f"Can't write {path}: {error.strerror}.") from error
    places = [path] if is_stream(path) else [path.resolve().parent, *([path] if path.exists() else [])]
    if path.is_dir() or not all(os.access(place, os.W_OK) for place in places):
        raise Refused(f"Can't write {path}: it is a folder, or you lack permission for it or its folder.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which then takes the place of `path`. A failure leaves the old file as it was."""
    check_writable(path)
    try:
        if is_stream(path):
            yield path
            return
        real = path.resolve()
        with tempfile.TemporaryDirectory(prefix=".planara-", dir=real.parent) as folder:
            draft = Path(folder, real.name)
            draft.touch()
            if real.exists():
                shutil.copymode(real, draft)
            yield draft
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(real)
    except OSError as error:
        raise Refused(f"Can't write {path}: {error.strerror}.") from error


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def is_stream(path: Path) -> bool:
    """Such as a pipe or /dev/stdout, which can only be written to."""
    return path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd")))
