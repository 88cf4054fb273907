"""CSV, TSV and Excel files. The headings may be in any of the first rows, and a cell is read as the sheet shows it."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import islice
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from core.csv_lines import FORMULA, csv_lines
from core.errors import Refused
from core.parsing import MAX_BYTES, decode, lines_of
from evals.queries.formats import columns, deepeval, promptfoo
from evals.queries.formats.base import (
    MAX_CHARS,
    Cell,
    Format,
    Notes,
    RawRow,
    UnreadableCell,
    check_rows,
    drained,
    listed,
    quoted,
)
from evals.queries.formats.columns import EXPORTED
from evals.queries.formats.values import as_cells

HEADINGS_WITHIN = 50
MAX_COLUMNS = 500
_TOTAL = re.compile(r"(?:(?:grand |sub)?totals?|sum|count):?", re.IGNORECASE)
_FENCE = re.compile(r"(?:`{3,}|~{3,})\w*")
_FIGURE = re.compile(r"[\d.,% -]*")

# A row's number, and its cells without the space around them.
SheetRow = tuple[int, Sequence[str | UnreadableCell]]

SEPARATORS = ",;\t|"
# The most rows that a sheet can have. A CSV file's empty rows count too.
MAX_LINES = 1_048_576
_TOP_CHARS = 200_000

csv.field_size_limit(MAX_BYTES)

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_CELLS = 5_000_000
MAX_CELL_CHARS = 32_767

# The number formats whose look is part of a fact: 0000, 0.00, #,##0, 0% and 0.0 "Nm".
_LITERAL = r'(?:"[^"]*"|\\.|[ $€£])*'
_NUMBER_FORMAT = re.compile(rf"({_LITERAL})([#,]*)(0+)(?:\.(0*)#*)?(%?)({_LITERAL})")
# 005F is an escaped underscore, which openpyxl reads only in shared strings. An export has none of those.
_CONTROL = re.compile("_x(00[01][0-9A-F]|FFF[EF]|005F)_")
# Scripts write formulas with no result, which openpyxl can't tell from empty cells.
_UNCALCULATED = re.compile(rb'(?<!"str">)<f>[^<]*</f>(?:<v ?/>|<v></v>|</c>)')
# From a row's first value to its end.
_FILLED_ROW = re.compile(rb"<(?:v>[^<]|is>).*?(?:</row>|\Z)", re.DOTALL)
_RETYPE = "Format the column as Text and type it again."


@dataclass(frozen=True)
class Headings:
    number: int
    names: tuple[str, ...]
    known: int


def read_delimited(data: bytes, filename: str, notes: Notes, *, usual: str) -> Iterator[RawRow]:
    text = decode(data, filename=filename)[:_TOP_CHARS]
    tops = {separator: _top(text, separator) for separator in dict.fromkeys(usual + SEPARATORS)}
    found = {separator: headings for separator, top in tops.items() if (headings := _find_headings(top))}
    if not found:
        widest = max(tops.values(), key=lambda top: sum(len(cells) for _, cells in top[:3]))
        raise _no_headings_error(filename, widest)
    separator = max(found, key=lambda separator: (found[separator].known, len(found[separator].names)))
    headings = found[separator]
    below = islice(_reader(lines_of(data, newline=""), separator, strict=True), headings.number, MAX_LINES + 1)
    # Reading the rows says where the quotes are wrong.
    with suppress(csv.Error):
        for count, _ in enumerate(filter(any, below), 1):
            check_rows(count, filename)
    return _raw_rows(_lines(data, separator, headings, filename), headings, notes)


def write_delimited(queries: Iterable[dict[str, Any]], *, separator: str) -> Iterator[bytes]:
    return map(str.encode, csv_lines(EXPORTED, (as_cells(query, keeps_text=False) for query in queries), separator))


def write_rows(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> bytes:
    return "".join(csv_lines(headings, rows)).encode()


def read_workbook(data: bytes, filename: str, notes: Notes) -> Iterator[RawRow]:
    sheets = _load(data, filename, notes)
    found = {title: _find_headings(_top_rows(lines)) for title, lines in sheets.items()}
    if not any(found.values()):
        longest = max(sheets.values(), key=len, default=[])
        raise _no_headings_error(filename, _top_rows(longest))
    for title, headings in found.items():
        if headings:
            yield from _raw_rows(drained(sheets[title]), headings, notes, sheet=title if len(sheets) > 1 else "")
        elif sheets[title]:
            notes.add(f"Skipped the sheet {quoted(title)}, which has no column of queries")


def write_workbook(queries: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    import xlsxwriter

    with TemporaryDirectory(prefix="planara-") as folder, TemporaryFile() as file:
        with xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder}) as book:
            _fill(book, queries)
        file.seek(0)
        yield from iter(partial(file.read, 2**20), b"")


def _fill(book: Any, queries: Iterable[dict[str, Any]]) -> None:
    sheet = book.add_worksheet("Queries")
    # The columns are Text, so that 0042 and 3-5 stay as they are when someone types them later.
    text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
    for column, name in enumerate(EXPORTED):
        sheet.set_column(column, column, 50 if name in ("query", "history", "expected_facts") else 20, text)
    sheet.write_row(0, 0, EXPORTED, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    for row, query in enumerate(queries, 1):
        for column, cell in enumerate(as_cells(query, keeps_text=True)):
            if len(cell) > MAX_CELL_CHARS:
                raise Refused(
                    f"{quoted(query['query'])} has more in {EXPORTED[column]} than a cell holds "
                    f"({MAX_CELL_CHARS:,} characters). Export as .jsonl instead."
                )
            if cell:
                sheet.write_string(row, column, cell, text)


def _top_rows(lines: Iterable[SheetRow]) -> list[SheetRow]:
    return list(islice((line for line in lines if any(line[1])), HEADINGS_WITHIN))


def _find_headings(lines: list[SheetRow]) -> Headings | None:
    """The row with the most column names that we know. It must name the query's column."""
    candidates = []
    for number, cells in lines:
        names = _names(cells)
        roles = columns.roles(names)
        is_another_tools = promptfoo.is_test(names) or deepeval.is_conversation(names)
        if "query" in roles or is_another_tools or columns.is_answers_by_id(names):
            candidates.append(Headings(number, names, sum(map(bool, roles)) + is_another_tools))
    return max(candidates, key=lambda headings: headings.known, default=None)


def _no_headings_error(filename: str, lines: list[SheetRow]) -> Refused:
    if not lines:
        return Refused(f"{filename} is empty. It needs a row of headings, and a query in each row below.")
    names = max((_names(cells) for _, cells in lines), key=lambda names: sum(map(bool, names)))
    return Refused(
        f"{filename} has no column that could be the query. Columns found: {listed(names)}. " + columns.NO_QUERY_COLUMN
    )


def _raw_rows(lines: Iterable[SheetRow], headings: Headings, notes: Notes, *, sheet: str = "") -> Iterator[RawRow]:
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
                yield RawRow(place, names, values)


def _is_total(cells: Sequence[str | UnreadableCell]) -> bool:
    label, *rest = (str(cell) for cell in cells if cell)
    return bool(_TOTAL.fullmatch(label)) and all(map(_FIGURE.fullmatch, rest))


def _names(cells: Sequence[str | UnreadableCell]) -> tuple[str, ...]:
    return tuple(cell[:200] if isinstance(cell, str) else "" for cell in cells[:MAX_COLUMNS])


def _reader(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _top(text: str, separator: str) -> list[SheetRow]:
    rows = _reader(io.StringIO(text, newline=""), separator, strict=False)
    return _top_rows((number, [cell.strip() for cell in row]) for number, row in enumerate(rows, 1))


def _lines(data: bytes, separator: str, headings: Headings, filename: str) -> Iterator[SheetRow]:
    number, width = 0, len(headings.names)
    try:
        for number, row in enumerate(_reader(lines_of(data, newline=""), separator, strict=True), 1):
            if number > MAX_LINES or len(row) > 16_384:
                raise Refused(f"{filename}, row {number}: the file has more rows or columns than a sheet. Split it.")
            if number > headings.number and any(map(str.strip, islice(row, width, None))):
                raise Refused(
                    f"{filename}, row {number}, column {width + 1}: there are more cells than headings. "
                    f"Put double quotes around a cell that holds {separator!r}, or give the column a heading."
                )
            yield number, [_without_formula_guard(cell.strip()) for cell in row[:MAX_COLUMNS]]
    except csv.Error as error:
        raise Refused(
            f"{filename}, row {number + 1}: a cell's double quotes don't pair up ({error}). "
            'Close the cell with ", and write a quote inside it as "".'
        ) from error


def _without_formula_guard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _load(data: bytes, filename: str, notes: Notes) -> dict[str, list[SheetRow]]:
    import openpyxl

    sheets: dict[str, list[SheetRow]] = {}
    cells = chars = 0
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        # zipfile stops at the size that a part declares, so this can't be got around by lying.
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Refused(f"{filename} unpacks to over {MAX_UNPACKED_BYTES // 2**20} MB. Split it, or save it as CSV.")
        with warnings.catch_warnings(action="ignore"):
            _scan_sheets(data, filename, notes)
            book: Any = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            for sheet in book.worksheets:
                if sheet.sheet_state != "visible":
                    notes.add(f"Skipped the hidden sheet {quoted(sheet.title)}")
                    continue
                # Some programs state the sheet's size wrongly, which would cut rows off.
                sheet.reset_dimensions()
                lines = sheets[sheet.title] = []
                for number, row in enumerate(sheet.iter_rows(), 1):
                    if (cells := cells + (len(row) or 1)) > MAX_CELLS:
                        raise Refused(f"{filename} spans over {MAX_CELLS:,} cells. Delete unused rows and columns.")
                    chars += sum(len(cell.value) for cell in row if isinstance(cell.value, str))
                    if chars > MAX_CHARS:
                        raise Refused(f"{filename} holds over {MAX_CHARS:,} characters. Split it into smaller files.")
                    if any(shown := [_cell_text(cell) for cell in row[:MAX_COLUMNS]]):
                        lines.append((number, shown))
    except Refused:
        raise
    except Exception as error:
        # openpyxl has no error of its own: a damaged file raises whatever its zip and XML parsers do.
        raise Refused(
            f"{filename} is not an xlsx workbook, is damaged, or has a password. Open it and save it again as .xlsx."
        ) from error
    return sheets


def _scan_sheets(data: bytes, filename: str, notes: Notes) -> None:
    """Counts the filled rows in the XML itself, and looks for formulas with no result."""
    from openpyxl.reader.excel import ExcelReader

    reader: Any = ExcelReader(io.BytesIO(data), read_only=True, keep_links=False)
    reader.read_manifest()
    reader.read_workbook()
    count = 0
    for sheet, part in reader.parser.find_sheets():
        if sheet.state != "visible" or part.target not in reader.valid_files:
            continue
        # Its headings are no row.
        count, xml = count - 1, reader.archive.read(part.target)
        for _ in _FILLED_ROW.finditer(xml):
            check_rows(count := count + 1, filename)
        if b"<f>" in xml and _UNCALCULATED.search(xml):
            notes.add("Formulas that were never calculated count as empty. To mend that, open and save the workbook")


def _cell_text(cell: Any) -> str | UnreadableCell:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return UnreadableCell(f"the cell holds the error {quoted(str(value))}. {_RETYPE}")
    if isinstance(value, str):
        return _CONTROL.sub(lambda found: chr(int(found[1], 16)), value).strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number(value, cell.number_format)
    if isinstance(value, datetime.time):
        return value.isoformat("seconds" if value.second else "minutes").removeprefix("0")
    if isinstance(value, datetime.date) and {"d", "y"} <= set(cell.number_format.lower()):
        return str(value).removesuffix(" 00:00:00")
    return UnreadableCell(f"the spreadsheet made a date or a duration of what was typed, as of 3-5 or 50:1. {_RETYPE}")


def _number(value: float, number_format: str) -> str:
    """With the format's zeros, percent sign and unit, but never rounded."""
    exact = Decimal(f"{value:.15g}")
    if not (parts := _NUMBER_FORMAT.fullmatch(number_format.partition(";")[0])):
        return f"{exact:f}"
    before, grouping, zeros, decimals, percent, after = parts.groups("")
    whole, _, fraction = f"{(abs(exact) * (100 if percent else 1)).normalize():f}".partition(".")
    whole = f"{int(whole):,}" if "," in grouping else whole.zfill(len(zeros))
    digits = f"{whole}.{fraction.ljust(len(decimals), '0')}".rstrip(".")
    return re.sub(r'["\\]', "", f"{'-' if value < 0 else ''}{before}{digits}{percent}{after}").strip()


CSV = Format("CSV", "text/csv", partial(read_delimited, usual=","), partial(write_delimited, separator=","))
TSV = Format(
    "TSV", "text/tab-separated-values", partial(read_delimited, usual="\t"), partial(write_delimited, separator="\t")
)
XLSX = Format(
    "Excel (.xlsx)", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", read_workbook, write_workbook
)
