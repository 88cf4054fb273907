"""What a file format is, and what its reader gives: raw rows, and notes on what it skipped."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from core.errors import Refused
from core.text import one_line

Item = TypeVar("Item")

MAX_ROWS = 200_000
# A small file can expand to much text, through a workbook's shared strings or promptfoo's defaults.
MAX_CHARS = 100_000_000


class Cell(str):
    """A spreadsheet's text, in which lines and ` | ` have a meaning that they lack in JSON or YAML."""


@dataclass(frozen=True)
class UnreadableCell:
    """A cell that is an error only if its column is one that we use."""

    reason: str


@dataclass(frozen=True, slots=True)
class RawRow:
    place: str
    # Two sequences and no dict, since a sheet may have two columns of one name.
    names: tuple[str, ...]
    values: Sequence[Any]
    # Fields that the row sets without naming them. For example, promptfoo's assertions set every kind of check.
    covers: frozenset[str] = frozenset()
    # Why its checks were left out, if they were.
    held: str = ""

    @classmethod
    def of(cls, place: str, fields: Mapping[Any, Any]) -> "RawRow":
        """`place` is for error messages, such as "line 3". The keys may be any names that `columns` knows."""
        return cls(place, tuple(map(str, fields)), list(fields.values()))


class BadValue(Exception):
    def __init__(self, column: str, problem: str) -> None:
        super().__init__(f", column {quoted(column)}: {problem}" if column else f": {problem}")


class Notes:
    """Remarks for the import's report. Each is given once, with the places that it applies to."""

    def __init__(self) -> None:
        self._places: dict[str, list[str]] = defaultdict(list)

    def add(self, text: str, place: str = "") -> None:
        self._places[text].extend([place] if place else [])

    def lines(self) -> list[str]:
        return [f"{text} ({some(places)})." if places else f"{text}." for text, places in self._places.items()]


@dataclass(frozen=True)
class Format:
    label: str
    media_type: str
    # Takes the file's bytes and name. Raises `Refused` if the file can't be read. The caller checks the values.
    read: Callable[[bytes, str, Notes], Iterable[RawRow]]
    # Takes queries as JSON objects, and gives the file in pieces. Reading that file must give the same queries.
    write: Callable[[Iterable[dict[str, Any]]], Iterator[bytes]]
    other_extensions: tuple[str, ...] = ()


def check_rows(count: int, filename: str) -> None:
    """Each format counts its rows first. Checking them takes a hundred times as long."""
    if count > MAX_ROWS:
        raise Refused(f"{filename} is over the limit of {MAX_ROWS:,} rows. Split it into smaller files.")


def drained(items: list[Item]) -> Iterator[Item]:
    """Empties the list as it goes, so that a file is not held both as it was parsed and as it was checked."""
    items.reverse()
    while items:
        yield items.pop()


def quoted(text: str) -> str:
    return f"“{one_line(text, 80)}”"


def some(items: Sequence[str], limit: int = 5) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def listed(names: Iterable[str]) -> str:
    return some([quoted(name) for name in islice(filter(None, names), 1000)], 20) or "none"
