"""Plain text, with headings, lists and tables as people type them."""

import re
from collections.abc import Iterator

from knowledge.documents.blocks import Block, Content, Heading, Items, Paragraph, check_length, squeezed, tabulate
from tenants.structured import decode
from tenants.text import storable

_UNDERLINE = re.compile(r"={3,}|-{3,}")
_HASHES = re.compile(r"(#{1,6}) +(.+)")
_SECTION_NUMBER = re.compile(r"\d+((?:\.\d+)+)\.? +(\w)")
_ITEM = re.compile(r"(?:[-*•]|\d{1,3}[.)]) ")
_BETWEEN_CELLS = re.compile(r"\t|\|| {3,}")
# A line this long that stops in mid-sentence was wrapped.
_WRAPPED = re.compile(r"(?<=[^\n]{55}[^.:!?\n])\n")


def read(data: bytes, filename: str) -> Content:
    text = storable(decode(data, filename=filename)).replace("\r\n", "\n").replace("\r", "\n")
    check_length(len(text))
    blocks: list[Block] = []
    for number, page in enumerate(pages := text.split("\f"), 1):
        for run in "\n".join(line.strip() for line in page.split("\n")).split("\n\n"):
            for block in _blocks(list(filter(None, run.split("\n"))), number if len(pages) > 1 else None):
                if isinstance(block, Items) and blocks and isinstance(blocks[-1], Items):
                    blocks[-1].items.extend(block.items)
                else:
                    blocks.append(block)
    return Content(blocks=blocks)


def _blocks(lines: list[str], page: int | None) -> Iterator[Block]:
    if lines and (heading := _heading(lines)):
        yield heading
        lines = lines[1:]
    lines = [line for line in lines if line.strip("-=|:+ ")]
    grid = [_BETWEEN_CELLS.split(line.strip("| ")) for line in lines]
    if len(grid) > 1 and all(len(row) > 1 for row in grid) and not _ITEM.match(lines[0].expandtabs()):
        yield from tabulate(([cell for cell in row if cell] for row in grid), page)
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
