"""Excel workbooks, with each cell read as the sheet shows it."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from evals.queries.formats import tables
from evals.queries.formats.cells import as_cells
from evals.queries.formats.columns import EXPORTED
from evals.queries.formats.records import MAX_CHARS, Notes, Record, Unreadable, quoted
from tenants.errors import Refused

MAX_UNPACKED_BYTES = 200 * 2**20
MAX_CELLS = 5_000_000
MAX_CELL_CHARS = 32_767

# The number formats whose look is part of a fact: 0000, 0.00, #,##0, 0% and 0.0 "Nm".
_LITERAL = r'(?:"[^"]*"|\\.|[ $€£])*'
_NUMBER_FORMAT = re.compile(rf"({_LITERAL})([#,]*)(0+)(?:\.(0*)#*)?(%?)({_LITERAL})")
_CONTROL = re.compile("_x(00[01][0-9A-F]|FFF[EF])_")
# Scripts write formulas with no result, which openpyxl can't tell from empty cells.
_UNCALCULATED = re.compile(rb'(?<!"str">)<f>[^<]*</f>(?:<v ?/>|<v></v>|</c>)')
_RETYPE = "Format the column as Text and type it again."


def read(data: bytes, filename: str, notes: Notes) -> Iterator[Record]:
    sheets = _load(data, filename, notes)
    found = {title: tables.find_headings(tables.top(lines)) for title, lines in sheets.items()}
    if not any(found.values()):
        longest = max(sheets.values(), key=len, default=[])
        raise tables.no_headings(filename, tables.top(longest))
    for title, headings in found.items():
        if headings:
            yield from tables.records(sheets[title], headings, notes, sheet=title if len(sheets) > 1 else "")
        elif sheets[title]:
            notes.add(f"Skipped the sheet {quoted(title)}, which has no column of queries")


def _load(data: bytes, filename: str, notes: Notes) -> dict[str, list[tables.Line]]:
    import openpyxl

    sheets: dict[str, list[tables.Line]] = {}
    cells = chars = 0
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        # zipfile stops at the size that a part declares, so this can't be got around by lying.
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Refused(f"{filename} unpacks to over {MAX_UNPACKED_BYTES // 2**20} MB. Split it, or save it as CSV.")
        if any(_UNCALCULATED.search(archive.read(name)) for name in archive.namelist() if "worksheets/" in name):
            notes.add("Formulas that were never calculated count as empty. To mend that, open and save the workbook")
        with warnings.catch_warnings(action="ignore"):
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
                    if any(shown := [_shown(cell) for cell in row[: tables.MAX_COLUMNS]]):
                        lines.append((number, shown))
    except Refused:
        raise
    except Exception as error:
        # openpyxl has no error of its own: a damaged file raises whatever its zip and XML parsers do.
        raise Refused(
            f"{filename} is not an xlsx workbook, is damaged, or has a password. Open it and save it again as .xlsx."
        ) from error
    return sheets


def _shown(cell: Any) -> str | Unreadable:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return Unreadable(f"the cell holds the error {quoted(str(value))}. {_RETYPE}")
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
    return Unreadable(f"the spreadsheet made a date or a duration of what was typed, as of 3-5 or 50:1. {_RETYPE}")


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


def write(queries: list[dict[str, Any]]) -> bytes:
    import xlsxwriter

    file = io.BytesIO()
    book = xlsxwriter.Workbook(file, {"in_memory": True})
    sheet = book.add_worksheet("Queries")
    # The columns are Text, so that 0042 and 3-5 stay as they are when someone types them later.
    text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
    for column, name in enumerate(EXPORTED):
        sheet.set_column(column, column, 50 if name in ("query", "expected_facts") else 20, text)
    sheet.write_row(0, 0, EXPORTED, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    for row, query in enumerate(queries, 1):
        for column, cell in enumerate(as_cells(query, keeps_text=True)):
            if len(cell) > MAX_CELL_CHARS:
                raise Refused(
                    f"{quoted(query['query'])} has more in {EXPORTED[column]} than a cell holds "
                    f"({MAX_CELL_CHARS:,} characters). Export as .jsonl instead."
                )
            if cell.startswith("<r>") and cell.endswith("</r>"):
                # XlsxWriter would put such a string into the file as XML.
                sheet.write_rich_string(row, column, "<", "r", cell[2:], text)
            elif cell:
                sheet.write_string(row, column, cell, text)
    book.close()
    return file.getvalue()
