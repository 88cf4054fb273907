"""The template tag that shows a passage or an answer, with its marks, and its Markdown tables as tables."""

from collections.abc import Iterable, Sequence

from django import template
from django.utils.html import escape, format_html, format_html_join

from core.text import one_line
from facts.layout import Block, Piece, blocks

register = template.Library()

# The element and the colour of each mark.
MARKS = {
    "missed": ("mark", "bad"),
    "unsure": ("mark", "warn"),
    "unsupported": ("mark", "info"),
    "met": ("mark", "good"),
    "match": ("mark", "info"),
    "removed": ("del", "bad"),
    "added": ("ins", "good"),
}


@register.simple_tag
def passage(text: str | Sequence[Piece]) -> str:
    pieces = [Piece(text)] if isinstance(text, str) else text
    return format_html('<div class="pl-passage">{}</div>', _joined(map(_block, blocks(pieces))))


def _block(block: Block) -> str:
    if not block.rows:
        return format_html('<p dir="auto">{}</p>', _joined(map(_piece, block.pieces)))
    header, *rows = block.rows
    body = _joined([_row(header, "th") if any(header) else "", *(_row(row, "td") for row in rows)])
    return format_html('<div><table dir="auto">{}</table></div>', body)


def _row(cells: Sequence[Sequence[Piece]], element: str) -> str:
    inner = format_html_join("", "<{0}>{1}</{0}>", ((element, _joined(map(_piece, cell))) for cell in cells))
    return format_html("<tr>{}</tr>", inner)


def _piece(piece: Piece) -> str:
    if not piece.mark:
        return escape(piece.text)
    element, tone = MARKS[piece.mark]
    title = format_html(' title="{}: {}"', piece.mark.capitalize(), one_line(piece.note, 200)) if piece.note else ""
    return format_html('<{0} class="pl-mark {1}"{2}>{3}</{0}>', element, tone, title, piece.text)


def _joined(parts: Iterable[str]) -> str:
    return format_html_join("", "{}", ((part,) for part in parts))
