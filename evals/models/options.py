"""Field options that several tables share."""

from enum import StrEnum
from typing import Any

# For keys to rows that go only when their namespace does. An index and a constraint would slow every save for nothing.
UNINDEXED: dict[str, Any] = {"db_index": False, "db_constraint": False}


def choices(words: type[StrEnum]) -> list[tuple[str, str]]:
    return [(word.value, word.value.replace("_", " ").capitalize()) for word in words]
