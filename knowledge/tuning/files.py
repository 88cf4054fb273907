"""Writes the tuning as YAML into the operator's folder, for assistants that read a file."""

import os
from pathlib import Path

import yaml
from django.conf import settings
from django.utils import timezone

from knowledge.tuning.document import Tuning
from tenants.errors import Refused
from tenants.files import check_writable
from tenants.models import Namespace


def path_of(namespace: Namespace) -> Path | None:
    return Path(settings.PLANARA_TUNING_DIR) / f"{namespace.slug}.yaml" if settings.PLANARA_TUNING_DIR else None


def as_yaml(version: int, tuning: Tuning) -> str:
    return yaml.safe_dump({"version": version, **tuning.model_dump(mode="json")}, sort_keys=False, allow_unicode=True)


def is_behind(namespace: Namespace, version: int, tuning: Tuning) -> bool:
    try:
        return (path := path_of(namespace)) is not None and path.read_bytes() != as_yaml(version, tuning).encode()
    except OSError:
        return True


def is_older(namespace: Namespace, version: int) -> bool:
    """Whether the file is missing, or names another version. An edit by hand alone doesn't make it so."""
    try:
        return (path := path_of(namespace)) is not None and f"version: {version}".encode() not in (
            path.read_bytes().splitlines()
        )
    except OSError:
        return True


def check_folder(namespace: Namespace) -> None:
    if path := path_of(namespace):
        try:
            check_writable(path.with_suffix(".new"))
        except Refused as error:
            raise Refused(f"{error} The tuning was not changed. Check PLANARA_TUNING_DIR.") from error


def write(namespace: Namespace, version: int, tuning: Tuning) -> None:
    """A reader sees the old file or the new one. The old one, edits by hand and all, is kept in `backups`."""
    if not (path := path_of(namespace)):
        return
    data = as_yaml(version, tuning).encode()
    try:
        old = path.read_bytes() if path.exists() else None
        if old == data:
            return
        if old is not None:
            stamp = timezone.now().strftime("%Y%m%dT%H%M%S.%fZ")
            _replace(path.parent / "backups" / f"{namespace.slug}.{stamp}.yaml", old)
        _replace(path, data)
    except OSError as error:
        raise Refused(f"Can't write {path}: {error.strerror}. Check PLANARA_TUNING_DIR.") from error


def remove(namespace: Namespace) -> None:
    if path := path_of(namespace):
        for file in (path, *path.parent.glob(f"backups/{namespace.slug}.*.yaml")):
            file.unlink(missing_ok=True)


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with (draft := path.with_suffix(".new")).open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
