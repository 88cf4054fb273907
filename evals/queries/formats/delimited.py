"""CSV and TSV, with whichever separator the spreadsheet used."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from evals.queries.formats import tables
from evals.queries.formats.cells import as_cells
from evals.queries.formats.columns import EXPORTED
from evals.queries.formats.records import Notes, Record
from tenants.errors import Refused
from tenants.structured import MAX_BYTES, decode

SEPARATORS = ",;\t|"
# A sheet's own last row: the empty rows of a CSV file count toward it.
MAX_LINES = 1_048_576
_TOP_CHARS = 200_000
# A spreadsheet runs a cell that starts like this. Export puts an apostrophe in front, and import takes one away.
_FORMULA = re.compile(r"'*[=+\-@＝＋－＠]")

csv.field_size_limit(MAX_BYTES)


def read(data: bytes, filename: str, notes: Notes, *, usual: str) -> Iterator[Record]:
    text = decode(data, filename=filename)
    tops = {separator: _top(text, separator) for separator in dict.fromkeys(usual + SEPARATORS)}
    found = {separator: headings for separator, top in tops.items() if (headings := tables.find_headings(top))}
    if not found:
        widest = max(tops.values(), key=lambda top: sum(len(cells) for _, cells in top[:3]))
        raise tables.no_headings(filename, widest)
    separator = max(found, key=lambda separator: (found[separator].known, len(found[separator].names)))
    headings = found[separator]
    return tables.records(_lines(text, separator, headings, filename), headings, notes)


def _reader(text: str, separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)


def _top(text: str, separator: str) -> list[tables.Line]:
    rows = _reader(text[:_TOP_CHARS], separator, strict=False)
    return tables.top((number, [cell.strip() for cell in row]) for number, row in enumerate(rows, 1))


def _lines(text: str, separator: str, headings: tables.Headings, filename: str) -> Iterator[tables.Line]:
    number, width = 0, len(headings.names)
    try:
        for number, row in enumerate(_reader(text, separator, strict=True), 1):
            if number > MAX_LINES or len(row) > 16_384:
                raise Refused(f"{filename}, row {number}: the file has more rows or columns than a sheet. Split it.")
            if number > headings.number and any(map(str.strip, islice(row, width, None))):
                raise Refused(
                    f"{filename}, row {number}, column {width + 1}: there are more cells than headings. "
                    f"Put double quotes around a cell that holds {separator!r}, or give the column a heading."
                )
            yield number, [_unguarded(cell.strip()) for cell in row[: tables.MAX_COLUMNS]]
    except csv.Error as error:
        raise Refused(
            f"{filename}, row {number + 1}: a cell's double quotes don't pair up ({error}). "
            'Close the cell with ", and write a quote inside it as "".'
        ) from error


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write(queries: list[dict[str, Any]], *, separator: str) -> bytes:
    return write_rows(EXPORTED, (as_cells(query, keeps_text=False) for query in queries), separator)


def write_rows(headings: Iterable[str], rows: Iterable[Iterable[str]], separator: str = ",") -> bytes:
    text = io.StringIO()
    # Quoting all keeps "a;=b" in one cell where the spreadsheet splits on semicolons too.
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL)
    text.write(separator.join(headings) + "\r\n")
    for row in rows:
        writer.writerow("'" + cell if _FORMULA.match(cell) else cell for cell in row)
    # Without the byte-order mark, Excel doesn't read it as UTF-8.
    return text.getvalue().encode("utf-8-sig")
