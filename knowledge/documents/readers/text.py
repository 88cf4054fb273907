"""Plain text, with headings, lists and tables as people type them."""

import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent

from core.parsing import decode
from core.text import storable
from knowledge.documents.blocks import (
    MAX_COLUMNS,
    Block,
    Content,
    Heading,
    Items,
    Paragraph,
    Progress,
    check_length,
    squeezed,
    tabulate,
)

_UNDERLINE = re.compile(r"={3,}|-{3,}")
_HASHES = re.compile(r"(#{1,6}) +(.+)")
_SECTION_NUMBER = re.compile(r"\d+((?:\.\d+)+)\.? +(\w)")
_ITEM = re.compile(r"(?:[-*•]|\d{1,3}[.)]) ")
_BETWEEN_CELLS = re.compile(r"\t|\|| {3,}")
_CELL = re.compile(r"[^\t| ]+(?: {1,2}[^\t| ]+)*")
# A line this long that stops in mid-sentence was wrapped.
_WRAPPED = re.compile(r"(?<=[^\n]{55}[^.:!?\n])\n")


def read(path: Path, filename: str, progress: Progress) -> Content:
    text = storable(decode(path.read_bytes(), filename=filename)).replace("\r\n", "\n").replace("\r", "\n")
    check_length(len(text))
    blocks: list[Block] = []
    for number, page in enumerate(pages := text.split("\f"), 1):
        for run in "\n".join(line.rstrip() for line in page.split("\n")).split("\n\n"):
            for block in _blocks(list(filter(None, run.split("\n"))), number if len(pages) > 1 else None):
                if isinstance(block, Items) and blocks and isinstance(blocks[-1], Items):
                    blocks[-1].items.extend(block.items)
                else:
                    blocks.append(block)
    return Content(blocks=blocks)


def _blocks(lines: list[str], page: int | None) -> Iterator[Block]:
    if lines and (heading := _heading([line.strip() for line in lines[:2]])):
        yield heading
        lines = lines[1:]
    lines = [line for line in lines if line.strip("-=|:+ \t")]
    has_cells = all(_BETWEEN_CELLS.search(line.strip().removeprefix("|").removesuffix("|")) for line in lines)
    if len(lines) > 1 and has_cells and not _ITEM.match(lines[0].strip().expandtabs()):
        rows = dedent("\n".join(lines)).split("\n")
        yield from tabulate((_cells(row, header=rows[0]) for row in rows), page)
        return
    lead: list[str] = []
    items: list[list[str]] = []
    for line in map(squeezed, lines):
        if _ITEM.match(line):
            items.append([])
        (items[-1] if items else lead).append(line)
    if lead:
        yield Paragraph(_WRAPPED.sub(" ", "\n".join(lead)), page)
    if items:
        yield Items([" ".join(item) for item in items], page)


def _cells(row: str, *, header: str) -> list[str]:
    """An empty cell keeps its place, or the values after it would stand under the wrong headings."""
    if "|" in header and "|" in row:
        return (row.removeprefix("|") if header.startswith("|") else row).removesuffix("|").split("|")
    filled, columns = list(_CELL.finditer(row)), [cell.start() for cell in _CELL.finditer(header)]
    if 0 < len(filled) < len(columns):
        if "\t" in row and "\t\t" not in header:
            return row.split("\t")
        starts = [len(header[:at].expandtabs()) for at in columns[:MAX_COLUMNS]]
        placed = {_nearest(starts, len(row[: cell.start()].expandtabs())): cell[0] for cell in filled[:MAX_COLUMNS]}
        if len(placed) == len(filled):
            return [placed.get(start, "") for start in starts]
    return [cell[0] for cell in filled]


def _nearest(starts: list[int], at: int) -> int:
    return min(starts, key=lambda start: abs(start - at))


def _heading(lines: list[str]) -> Heading | None:
    line = squeezed(lines[0])
    if marked := _HASHES.fullmatch(line):
        return Heading(len(marked[1]), marked[2])
    if len(line) > 80 or line[-1] in ".,:;!" or _BETWEEN_CELLS.search(lines[0]):
        return None
    if len(lines) > 1 and _UNDERLINE.fullmatch(lines[1]):
        return Heading(1 if lines[1][0] == "=" else 2, line)
    if (numbered := _SECTION_NUMBER.match(line)) and numbered[2].isupper() and len(lines) == 1:
        return Heading(1 + numbered[1].count("."), line)
    if len(lines) > 1 and len(line) > 50:
        return None
    is_capitals = (
        line.isupper() and re.search(r"[^\W\d]{4}", line) and line not in ("WARNING", "CAUTION", "DANGER", "NOTE")
    )
    return Heading(1, line) if is_capitals else None
