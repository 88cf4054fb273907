"""What every reader gives: named values from one place in a file, and notes on what was passed over."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from tenants.text import one_line

MAX_ROWS = 200_000
# A small file can stand for much text: through a workbook's shared strings, or promptfoo's defaults.
MAX_CHARS = 100_000_000


class Cell(str):
    """A spreadsheet's text, in which lines and ` | ` have a meaning that they lack in JSON or YAML."""


@dataclass(frozen=True)
class Unreadable:
    """A cell that is an error only if its column is one that we use."""

    reason: str


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    # Two sequences and no dict, since a sheet may have two columns of one name.
    names: tuple[str, ...]
    values: Sequence[Any]
    # Fields that it speaks for without naming them, as a list of assertions does for each kind that it lacks.
    covers: frozenset[str] = frozenset()
    # Why its checks were left out, if they were.
    held: str = ""


class BadValue(Exception):
    def __init__(self, column: str, problem: str) -> None:
        super().__init__(f", column {quoted(column)}: {problem}" if column else f": {problem}")


class Notes:
    """Each thing is said once, with the places where it holds."""

    def __init__(self) -> None:
        self._places: dict[str, list[str]] = defaultdict(list)

    def add(self, text: str, place: str = "") -> None:
        self._places[text].extend([place] if place else [])

    def lines(self) -> list[str]:
        return [f"{text} ({some(places)})." if places else f"{text}." for text, places in self._places.items()]


def quoted(text: str) -> str:
    return f"“{one_line(text, 80)}”"


def some(items: Sequence[str], limit: int = 5) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def listed(names: Iterable[str]) -> str:
    return some([quoted(name) for name in islice(filter(None, names), 1000)], 20) or "none"
