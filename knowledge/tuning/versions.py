"""Reads and changes the tuning, version by version, and copies it to a YAML file for assistants that read one."""

import logging
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import yaml
from django.conf import settings
from django.db import transaction
from django.db.models import TextField
from django.db.models.functions import Cast
from django.utils import timezone

from core.errors import Refused
from core.files import check_writable, write_file
from core.text import storable
from knowledge.models import Chunk, Posting, TuningVersion
from knowledge.search.corpus import section_label
from knowledge.tuning.schema import Tuning
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import within

logger = logging.getLogger(__name__)


class Versioned(NamedTuple):
    version: int  # 0 until the first change
    tuning: Tuning


class StaleTuning(Refused):
    """The tuning was changed after the caller read it."""


def current_tuning() -> Versioned:
    row = TuningVersion.objects.values_list("number", Cast("content", TextField())).first()
    return Versioned(row[0], _parsed(row[1])) if row else Versioned(0, Tuning())


def tuning_at(version: int) -> Tuning:
    """The defaults, for version 0."""
    row = TuningVersion.objects.filter(number=version).first()
    return Tuning.model_validate(row.content) if row else Tuning()


def change_tuning(*, namespace: Namespace, tuning: Tuning, expected_version: int, actor: str, reason: str = "") -> int:
    """Make `tuning` the next version, unless it is the same as this one. Returns the version now in force."""
    with transaction.atomic():
        namespace.lock()
        version, before = current_tuning()
        if version != expected_version:
            raise StaleTuning(
                f"The tuning is now at version {version}, and this change was made to version {expected_version}. "
                "Look at what changed, and make yours again."
            )
        _check_folder(namespace)
        # Only after the commit: the file must never hold a version that was rolled back.
        transaction.on_commit(lambda: write_tuning_file(namespace), robust=True)
        if tuning == before:
            return version
        content, reason = tuning.model_dump(mode="json"), storable(reason)
        TuningVersion.objects.create(
            namespace=namespace, number=version + 1, content=content, reason=reason, created_by=actor
        )
        summary = f"Version {version + 1}. {reason}".strip()
        audit.record(namespace=namespace, actor=actor, action="tuning.changed", summary=summary)
    return version + 1


def write_tuning_file(namespace: Namespace) -> None:
    """Bring the namespace's file up to date, if the operator named a folder."""
    with transaction.atomic(), within(namespace):
        namespace.lock()
        _write_file(namespace, *current_tuning())


def catch_up_file(namespace: Namespace) -> None:
    """Write the file if a process died between its commit and writing it."""
    with within(namespace):
        version = current_tuning().version
    if version and _file_is_older(namespace, version):
        write_tuning_file(namespace)


def catch_up_files() -> None:
    for namespace in Namespace.objects.all() if settings.PLANARA_TUNING_DIR else ():
        try:
            catch_up_file(namespace)
        except Refused as refusal:
            logger.warning("%s", refusal)


def file_differs(namespace: Namespace, version: int, tuning: Tuning) -> bool:
    try:
        return (path := _file_path(namespace)) is not None and path.read_bytes() != _as_yaml(version, tuning).encode()
    except OSError:
        return True


def remove_files(namespace: Namespace) -> None:
    if path := _file_path(namespace):
        for file in (path, *path.parent.glob(f"backups/{namespace.slug}.*.yaml")):
            file.unlink(missing_ok=True)


def lost_fault_codes(tuning: Tuning) -> list[str]:
    """The codes whose section no longer exists, after a typing mistake or a new revision."""
    mapped = {entry: section_label(entry.section) for entry in tuning.fault_codes if entry.section}
    named = Chunk.objects.filter(is_current=True, chunk_id__in={entry.section for entry in mapped})
    chunks = set(named.values_list("chunk_id", flat=True))
    headings = set(Posting.objects.filter(key__in=mapped.values()).values_list("key", flat=True).distinct())
    return [entry.code for entry, label in mapped.items() if entry.section not in chunks and label not in headings]


def _file_path(namespace: Namespace) -> Path | None:
    return Path(settings.PLANARA_TUNING_DIR) / f"{namespace.slug}.yaml" if settings.PLANARA_TUNING_DIR else None


def _as_yaml(version: int, tuning: Tuning) -> str:
    return yaml.safe_dump({"version": version, **tuning.model_dump(mode="json")}, sort_keys=False, allow_unicode=True)


def _file_is_older(namespace: Namespace, version: int) -> bool:
    """Whether the file is missing, or names another version. An edit by hand alone doesn't make it so."""
    try:
        return (path := _file_path(namespace)) is not None and f"version: {version}".encode() not in (
            path.read_bytes().splitlines()
        )
    except OSError:
        return True


def _check_folder(namespace: Namespace) -> None:
    if path := _file_path(namespace):
        try:
            check_writable(path)
        except Refused as error:
            raise Refused(f"{error} The tuning was not changed. Check PLANARA_TUNING_DIR.") from error


def _write_file(namespace: Namespace, version: int, tuning: Tuning) -> None:
    """A reader sees the old file or the new one. The old one, edits by hand and all, is kept in `backups`."""
    if not (path := _file_path(namespace)):
        return
    data = _as_yaml(version, tuning).encode()
    try:
        old = path.read_bytes() if path.exists() else None
        if old == data:
            return
        if old is not None:
            stamp = timezone.now().strftime("%Y%m%dT%H%M%S.%fZ")
            write_file(path.parent / "backups" / f"{namespace.slug}.{stamp}.yaml", old)
        write_file(path, data)
    except OSError as error:
        raise Refused(f"Can't read {path}: {error.strerror}. Check PLANARA_TUNING_DIR.") from error
    except Refused as error:
        raise Refused(f"{error} Check PLANARA_TUNING_DIR.") from error


@lru_cache(maxsize=32)
def _parsed(content: str) -> Tuning:
    # Every search reads the tuning, and validating thousands of entries takes longer than the search.
    return Tuning.model_validate_json(content)
