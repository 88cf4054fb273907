"""A condition on telemetry, such as `coolant_c > 100`."""

import math
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from tenants.text import one_line

_SIGNS = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, ">": operator.gt, "<": operator.lt, "=": operator.eq}
_SPELLINGS = {"≥": ">=", "≤": "<=", "≠": "!=", "==": "="}
_CONDITION = re.compile(r"([^<>=!≥≤≠]+)(>=|<=|!=|==|[<>=≥≤≠])([^<>=]+)")


@dataclass(frozen=True)
class Condition:
    key: str
    sign: str
    value: str

    @classmethod
    def read(cls, text: str) -> Self:
        if not (found := _CONDITION.fullmatch(text.strip())):
            raise ValueError(f"“{one_line(text, 60)}” is no condition. Write one as “coolant_c > 100”.")
        condition = cls(found[1].strip(), _SPELLINGS.get(found[2], found[2]), found[3].strip())
        if condition.sign not in ("=", "!=") and _number(condition.value) is None:
            raise ValueError(f"“{one_line(text, 60)}” needs a plain number, such as 12.5, after {condition.sign}.")
        return condition

    def __str__(self) -> str:
        return f"{self.key} {self.sign} {self.value}"

    def holds(self, telemetry: Mapping[str, Any]) -> bool | None:
        """None if the telemetry doesn't say."""
        if (given := telemetry.get(self.key)) is None:
            return None
        reading, bound = _number(str(given)), _number(self.value)
        if reading is not None and bound is not None:
            return bool(_SIGNS[self.sign](reading, bound))
        if self.sign in ("=", "!="):
            return bool(_SIGNS[self.sign](str(given).casefold(), self.value.casefold()))
        return None

    def example(self) -> float | str:
        """A reading that meets it."""
        if (bound := _number(self.value)) is None:
            return self.value if self.sign == "=" else f"not {self.value}"
        step = min(abs(bound) / 20, 1) or 1
        return round(bound + {">": step, "!=": step, "<": -step}.get(self.sign, 0), 12)


def example_telemetry(conditions: list[Condition]) -> dict[str, float | str]:
    """Readings that meet all the conditions, as far as any do."""
    telemetry: dict[str, float | str] = {}
    for key in dict.fromkeys(condition.key for condition in conditions):
        own = [condition for condition in conditions if condition.key == key]
        tries = [condition.example() for condition in own]
        if bounds := [bound for condition in own if (bound := _number(condition.value)) is not None]:
            tries.append((min(bounds) + max(bounds)) / 2)
        telemetry[key] = max(tries, key=lambda reading: sum(bool(one.holds({key: reading})) for one in own))
    return telemetry


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
