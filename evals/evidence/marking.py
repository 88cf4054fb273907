"""Cuts a record into pieces, so that a page can mark what a draft quotes from it."""

from collections.abc import Iterable
from itertools import pairwise


def marked(text: str, quotes: Iterable[str]) -> list[tuple[str, bool]]:
    """The pieces join up to the text. A quote is marked where it first stands."""
    spans = {(start, start + len(quote)) for quote in quotes if (start := text.find(quote)) >= 0}
    cuts = sorted({0, len(text), *(edge for span in spans for edge in span)})
    return [(text[start:end], any(a <= start and end <= b for a, b in spans)) for start, end in pairwise(cuts)]
