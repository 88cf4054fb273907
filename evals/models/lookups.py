"""A filter for a long list of keys."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import BooleanField, F, Func, Value


def among(field: str, keys: Iterable[int | UUID]) -> Func:
    """One parameter, where `__in` prepares each key. As a subquery it would be joined in quadratic time."""
    array = Value("{" + ",".join(map(str, keys)) + "}")
    return Func(F(field), array, template="%(expressions)s)", arg_joiner=" = ANY(", output_field=BooleanField())
