"""Lays out a passage or an answer for a card: a Markdown table becomes rows and cells, and JSON becomes lines."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from evals.highlights import Piece
from facts.statements import cell_spans, tables

_FENCED = re.compile(r"```(?:json)?\s*(.*?)\s*```", re.DOTALL)


@dataclass(frozen=True)
class Block:
    """Prose has `pieces`. A table has `rows` of cells, the first of them its header."""

    pieces: Sequence[Piece] = ()
    rows: Sequence[Sequence[Sequence[Piece]]] = ()


def blocks(pieces: Sequence[Piece]) -> list[Block]:
    """Marks stay on their words."""
    text = "".join(piece.text for piece in pieces)
    starts = list(accumulate((len(piece.text) for piece in pieces), initial=0))

    def cut(start: int, end: int) -> list[Piece]:
        parts = (
            (one, one.text[max(start - at, 0) : max(end - at, 0)]) for at, one in zip(starts, pieces, strict=False)
        )
        return [Piece(part.replace("\\|", "|"), one.mark, one.note) for one, part in parts if part]

    def prose(start: int, end: int) -> list[Block]:
        between = text[start:end]
        return [Block(cut(end - len(between.lstrip()), start + len(between.rstrip())))] if between.strip() else []

    made, done = [], 0
    for (start, end), rows in tables(text):
        cells = [[cut(*span) for span in cell_spans(text, row)] for row in rows]
        made += [*prose(done, start), Block(rows=cells)]
        done = end
    return [*made, *prose(done, len(text))]


def readable(text: str) -> str:
    """A text that is all JSON, as lines of `name: value`. Any other text is returned as it is."""
    fenced = _FENCED.fullmatch(text.strip())
    try:
        value = json.loads(fenced[1] if fenced else text, parse_float=str, parse_int=str)
        return "\n".join(_lines(value, "")) or text if isinstance(value, dict | list) else text
    except (ValueError, RecursionError):
        return text


def _lines(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _lines(inner, f"{name} {key}".strip())
    elif isinstance(value, list):
        for inner in value:
            yield from _lines(inner, name)
    elif value is not None:
        yield f"{name}: {value}" if name else str(value)
