"""Reads the tuning in force, and changes it against the version that the caller saw."""

import logging
from functools import lru_cache
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import TextField
from django.db.models.functions import Cast

from knowledge.models import TuningVersion
from knowledge.tuning import files
from knowledge.tuning.document import Tuning
from tenants import audit
from tenants.errors import Refused
from tenants.models import Namespace
from tenants.scoping import within
from tenants.text import storable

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


@lru_cache(maxsize=32)
def _parsed(content: str) -> Tuning:
    # Every search reads the tuning, and validating thousands of entries takes longer than the search.
    return Tuning.model_validate_json(content)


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
        files.check_folder(namespace)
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
        files.write(namespace, *current_tuning())


def catch_up_file(namespace: Namespace) -> None:
    """Write the file that a process didn't live to write after its commit."""
    with within(namespace):
        version = current_tuning().version
    if version and files.is_older(namespace, version):
        write_tuning_file(namespace)


def catch_up_files() -> None:
    for namespace in Namespace.objects.all() if settings.PLANARA_TUNING_DIR else ():
        try:
            catch_up_file(namespace)
        except Refused as refusal:
            logger.warning("%s", refusal)
