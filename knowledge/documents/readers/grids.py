"""Tables whose cells are marked, as in HTML and Word: merged cells, and headers of several rows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from knowledge.documents.blocks import (
    MAX_COLUMNS,
    Block,
    Items,
    Table,
    Unreadable,
    as_text,
    check_length,
    header_names,
    tabulate,
)

MAX_HEADER_ROWS = 4


@dataclass(frozen=True, eq=False)
class Cell:
    """A merged cell is the same object in each place that it covers."""

    text: str = ""
    is_header: bool = False
    is_bold: bool = False


Row = list[Cell]


def table(grid: Iterable[Row], page: int | None = None) -> list[Block]:
    rows, chars = [], 0
    for row in grid:
        if len(row) > MAX_COLUMNS:
            raise Unreadable(f"has a table of over {MAX_COLUMNS} columns. Split the table.")
        check_length(chars := chars + sum(len(cell.text) + 3 for cell in row))
        if any(cell.text for cell in row):
            rows.append(row)
    rows = _without_doubled_columns(rows)
    start = next((place for place, row in enumerate(rows) if len(set(row)) > 1), len(rows))
    end = start + _header_rows(rows[start:])
    texts = [[cell.text for cell in row] for row in rows]
    if end > start + 1:
        texts[start:end] = [header_names(texts[start:end])]
    return tabulate(texts, page)


def in_cell(block: Block) -> str:
    """A table within a cell can't keep its grid, so each value is given with its column's name."""
    if isinstance(block, Items):
        # On one line, the dash before "20 °C" would read as a minus sign.
        return re.sub(r"(?m)^ *- ", "• ", as_text(block))
    if not isinstance(block, Table):
        return as_text(block)
    if not any(block.header) or not block.rows:
        return "; ".join(" ".join(row) for row in [block.header, *block.rows] if any(row))
    named = (zip(block.header, row, strict=True) for row in block.rows)
    return "; ".join(", ".join(f"{name}: {text}" if name else text for name, text in row if text) for row in named)


def _without_doubled_columns(rows: list[Row]) -> list[Row]:
    """Also makes the rows equally long. A column that every row merges with its neighbour is only layout."""
    width = max(map(len, rows), default=0)
    rows = [row + [row[0] if len(set(row)) == 1 < len(row) else Cell()] * (width - len(row)) for row in rows]
    kept = [column for column in range(width) if not column or any(row[column] is not row[column - 1] for row in rows)]
    return [[row[column] for column in kept] for row in rows]


def _header_rows(rows: list[Row]) -> int:
    count = 1
    while count < min(len(rows) - 1, MAX_HEADER_ROWS) and _continues_header(rows, count):
        count += 1
    return count


def _continues_header(rows: list[Row], place: int) -> bool:
    above, row, below, last = rows[place - 1], rows[place], rows[place + 1], rows[-1]
    if len(set(row)) == 1:
        return False
    # Some tables mark every row as a header.
    if [_is_header(one) for one in (above, row, last)] == [True, True, False]:
        return True
    splits = [a is b and c is not d for (a, b), (c, d) in zip(pairwise(above), pairwise(row), strict=True)]
    if not any(splits):
        return False
    own = [cell for cell, upper in zip(row, above, strict=True) if cell is not upper]
    reaches_down = len(own) < len(row) or not row[0].text or not (above[0].text or _has_number(row))
    is_bold = _is_bold(row) and not _is_bold(last)
    return bool(reaches_down or is_bold or (not _has_number(row) and _has_number(below)))


def _is_header(row: Row) -> bool:
    # The corner is often an empty, plain cell.
    return all(cell.is_header for cell in row[0 if row[0].text else 1 :])


def _is_bold(row: Row) -> bool:
    return all(cell.is_bold for cell in row if cell.text)


def _has_number(row: Row) -> bool:
    return any(re.match(r"\W*\d", cell.text) for cell in row)
