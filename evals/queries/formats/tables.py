"""Finds the headings in a grid of cells, and reads the rows below them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from evals.queries.formats import columns, promptfoo
from evals.queries.formats.records import Cell, Notes, Record, Unreadable, listed, quoted
from tenants.errors import Refused

HEADINGS_WITHIN = 50
MAX_COLUMNS = 500
_TOTAL = re.compile(r"(?:(?:grand |sub)?totals?|sum|count):?", re.IGNORECASE)
_FENCE = re.compile(r"(?:`{3,}|~{3,})\w*")
_FIGURE = re.compile(r"[\d.,% -]*")

# A row's number, and its cells without the space around them.
Line = tuple[int, Sequence[str | Unreadable]]


@dataclass(frozen=True)
class Headings:
    number: int
    names: tuple[str, ...]
    known: int


def top(lines: Iterable[Line]) -> list[Line]:
    return list(islice((line for line in lines if any(line[1])), HEADINGS_WITHIN))


def find_headings(lines: list[Line]) -> Headings | None:
    """The row that names the most columns that we know, the question's among them."""
    candidates = []
    for number, cells in lines:
        names = _names(cells)
        roles = columns.roles(names)
        if "query" in roles or promptfoo.is_test(names):
            candidates.append(Headings(number, names, sum(map(bool, roles)) + promptfoo.is_test(names)))
    return max(candidates, key=lambda headings: headings.known, default=None)


def no_headings(filename: str, lines: list[Line]) -> Refused:
    if not lines:
        return Refused(f"{filename} is empty. It needs a row of headings, and a query in each row below.")
    names = max((_names(cells) for _, cells in lines), key=lambda names: sum(map(bool, names)))
    return Refused(
        f"{filename} has no column that could be the query. Columns found: {listed(names)}. "
        + columns.no_query_column(names)
    )


def records(lines: Iterable[Line], headings: Headings, notes: Notes, *, sheet: str = "") -> Iterator[Record]:
    names = headings.names
    for number, cells in lines:
        if not any(cells) or number == headings.number:
            continue
        place = f"sheet {quoted(sheet)}, row {number}" if sheet else f"row {number}"
        if number < headings.number:
            notes.add("Skipped what stands above the headings", place)
        elif tuple(cells) == names:
            notes.add("Skipped a repeat of the headings", place)
        elif _FENCE.fullmatch("".join(map(str, cells))):
            notes.add("Skipped a Markdown code fence", place)
        elif _is_total(cells):
            notes.add("Skipped a row of totals", place)
        else:
            if any(cell and (index >= len(names) or not names[index]) for index, cell in enumerate(cells)):
                notes.add("Ignored a value with no heading; check that the row's cells haven't slipped", place)
            values = [Cell(cell) if cell and isinstance(cell, str) else cell for cell in cells[: len(names)]]
            if any(value for name, value in zip(names, values, strict=False) if name):
                yield Record(place, names, values)


def _is_total(cells: Sequence[str | Unreadable]) -> bool:
    label, *rest = (str(cell) for cell in cells if cell)
    return bool(_TOTAL.fullmatch(label)) and all(map(_FIGURE.fullmatch, rest))


def _names(cells: Sequence[str | Unreadable]) -> tuple[str, ...]:
    return tuple(cell[:200] if isinstance(cell, str) else "" for cell in cells[:MAX_COLUMNS])
