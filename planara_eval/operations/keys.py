"""Encrypts every stored secret again, so that an old key can be given up."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from core.errors import Refused
from planara_eval import key_file
from tenants.scoping import across_namespaces
from tenants.secrets import SealedField, seal, unseal


def rotate_keys(*, drop_old: bool) -> int:
    """With keys from the environment, the operator has put the new one first. Returns how many secrets there are."""
    if os.environ.get("PLANARA_ENCRYPTION_KEYS"):
        if drop_old:
            raise Refused("The keys come from PLANARA_ENCRYPTION_KEYS. Take the old ones out of it after rotating.")
        return _seal_again()
    stored = key_file.stored_keys(settings.PLANARA_HOME)
    # Save the new key before using it, and drop the old ones last, so that a crash loses no secret.
    keys = settings.PLANARA_ENCRYPTION_KEYS = [key_file.new_encryption_key(), *stored.encryption_keys]
    key_file.replace_keys(settings.PLANARA_HOME, replace(stored, encryption_keys=keys))
    count = _seal_again()
    if drop_old:
        key_file.replace_keys(settings.PLANARA_HOME, replace(stored, encryption_keys=keys[:1]))
    return count


def count_unreadable() -> int:
    unreadable = 0
    with across_namespaces():
        for rows, column in _sealed():
            for value in rows.values_list(column, flat=True):
                try:
                    unseal(value)
                except Refused:
                    unreadable += 1
    return unreadable


@transaction.atomic
def _seal_again() -> int:
    with across_namespaces():
        return sum(
            rows.filter(pk=pk).update(**{column: seal(unseal(value))})
            for rows, column in _sealed()
            for pk, value in rows.select_for_update().values_list("pk", column)
        )


def _sealed() -> Iterator[tuple[QuerySet[Any], str]]:
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if isinstance(field, SealedField):
                yield model._default_manager.exclude(**{field.name: ""}), field.name
