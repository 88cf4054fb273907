"""Cuts a text into pieces, so that a page can highlight some of them."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

from facts.verdicts import Span

Label = TypeVar("Label")


def highlight(text: str, marks: Sequence[tuple[Span, Label]], *, unmarked: Label) -> list[tuple[str, Label]]:
    """The whole text in pieces, each with the label of its span. Where spans overlap, the first in `marks` wins."""
    cuts = sorted({0, len(text), *(edge for span, _ in marks for edge in span if 0 < edge < len(text))})
    labels = [unmarked] * len(cuts)
    for (start, end), label in reversed(marks):
        for piece in range(bisect_left(cuts, start), bisect_left(cuts, end)):
            labels[piece] = label
    return [(text[start:end], label) for (start, end), label in zip(pairwise(cuts), labels, strict=False)]
