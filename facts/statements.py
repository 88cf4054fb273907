"""Splits a passage of Markdown into statements: its sentences, and its table rows with their header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from facts.reading import read
from facts.verdicts import Span

_BAR = re.compile(r"(?<!\\)\|")
_ROWS = re.compile(r"(?:^[ \t]*\|.*\n?)+", re.MULTILINE)
_LINE = re.compile(r".+")
_UNDER_HEADER = re.compile(r"\|[:| ]*-[-:| ]*")


@dataclass(frozen=True)
class Statement:
    text: str
    # The line above its list or table, if that ends in a colon.
    lead_in: str = ""
    # Set only for a table row. In a table with two columns, both header cells may be blank.
    header: str = ""
    is_step: bool = False

    @property
    def in_context(self) -> str:
        """As Markdown that can be read alone."""
        return "\n".join(filter(None, [self.lead_in, self.header, self.header and "|---|", self.text]))


def cells(row: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _BAR.split(row.strip())[1:-1]]


@lru_cache(maxsize=4096)
def statements(text: str) -> tuple[Statement, ...]:
    found: list[Statement] = []
    lead_in = header = ""
    for block in text.split("\n\n"):
        lines = block.splitlines()
        if len(lines) > 2 and _UNDER_HEADER.fullmatch(lines[1].strip()):
            header, _, *rows = lines
            found += [Statement(row, lead_in, header) for row in rows]
        else:
            is_steps = bool(re.match(r"\d+[.)] ", block))
            spans = [sentence.span for sentence in read(block).sentences]
            found += [Statement(" ".join(block[a:b].split()), lead_in, is_step=is_steps) for a, b in spans]
        lead_in = block if block.endswith(":") and len(lines) == 1 else ""
    return tuple(found)


def tables(text: str) -> Iterator[tuple[Span, list[Span]]]:
    """Where each table is, and its rows, the header first. The rule under the header is left out."""
    for block in _ROWS.finditer(text):
        rows = [line.span() for line in _LINE.finditer(text, *block.span())]
        if len(rows) > 2 and _UNDER_HEADER.fullmatch(text[slice(*rows[1])].strip()):
            yield block.span(), [rows[0], *rows[2:]]


def cell_spans(text: str, row: Span) -> list[Span]:
    bars = [bar.start() for bar in _BAR.finditer(text, *row)]
    # A row that was cut short has no closing bar.
    ends = [*bars, row[1]] if text[bars[-1] + 1 : row[1]].strip() else bars
    return [(start + 1, end) for start, end in pairwise(ends)]
