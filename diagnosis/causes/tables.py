"""Finds the rows that a chunker has parted from their table's header."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from knowledge.search.corpus import Passage

# With the line that leads in to the table, if there is one.
_HEADER = re.compile(r"^(?:.*:\n+)?\|.*(?=\n\|[-:| ]+$)", re.MULTILINE)
_ROWS = re.compile(r"(?:\|.*\n?)*")


@dataclass(frozen=True)
class Head:
    chunk: Passage
    words: str  # the heading, the lead-in and the header


def stray_rows(text: str) -> str:
    """The rows with which a text starts, if they have no header."""
    rows = _ROWS.match(text.lstrip())
    return rows[0] if rows and not _HEADER.match(rows[0]) else ""


def lost_heads(chunks: Iterable[Passage]) -> dict[Passage, Head]:
    """For each chunk that goes on with a table, where that table began. The chunks are in reading order."""
    heads: dict[Passage, Head] = {}
    head = None
    for chunk in chunks:
        if head and head.chunk.document_id == chunk.document_id and stray_rows(chunk.text):
            heads[chunk] = head
        if not chunk.text.rstrip().rpartition("\n")[2].startswith("|"):
            head = None
        elif (headers := _HEADER.findall(chunk.text)) or chunk not in heads:
            title = chunk.title or (head.chunk.title if head and chunk in heads else "")
            head = Head(chunk, " ".join([title, *headers[-1:]]))
    return heads
