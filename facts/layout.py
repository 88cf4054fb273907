"""Lays out a passage or an answer: a Markdown table becomes rows and cells, and marks stay on their words."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from facts.statements import cell_spans, tables


@dataclass(frozen=True)
class Piece:
    text: str
    # Why the words are highlighted, such as "missed". Blank for words that aren't.
    mark: str = ""
    note: str = ""


@dataclass(frozen=True)
class Block:
    """Prose has `pieces`. A table has `rows` of cells, the first of them its header."""

    pieces: Sequence[Piece] = ()
    rows: Sequence[Sequence[Sequence[Piece]]] = ()


def blocks(pieces: Sequence[Piece]) -> list[Block]:
    text = "".join(piece.text for piece in pieces)
    starts = list(accumulate((len(piece.text) for piece in pieces), initial=0))

    def cut(start: int, end: int) -> list[Piece]:
        """Without the white space at either end."""
        between = text[start:end]
        start, end = end - len(between.lstrip()), start + len(between.rstrip())
        return [
            replace(pieces[at], text=part)
            for at in range(bisect_right(starts, start) - 1, bisect_left(starts, end))
            if (part := text[max(start, starts[at]) : min(end, starts[at + 1])])
        ]

    def cell(start: int, end: int) -> list[Piece]:
        return [replace(piece, text=piece.text.replace("\\|", "|")) for piece in cut(start, end)]

    made, done = [], 0
    for (start, end), rows in tables(text):
        cells = [[cell(*span) for span in cell_spans(text, row)] for row in rows]
        made += [Block(cut(done, start)), Block(rows=cells)]
        done = end
    return [block for block in (*made, Block(cut(done, len(text)))) if block.pieces or block.rows]
