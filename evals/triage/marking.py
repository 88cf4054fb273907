"""Cuts an answer into pieces, so that a page can mark the words that decided each check."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from evals.grading.attempts import Check


@dataclass(frozen=True)
class Piece:
    text: str
    # "met", "missed", or blank for words that decided nothing.
    mark: str = ""
    note: str = ""


def marked(answer: str, checks: Iterable[Check]) -> list[Piece]:
    """The pieces join up to the answer. Where spans overlap, a miss shows."""
    spans = [(check.span, check) for check in checks if check.span and check.passed is not None]
    cuts = {0, len(answer)} | {edge for span, _ in spans for edge in span if 0 < edge < len(answer)}
    pieces = []
    for start, end in pairwise(sorted(cuts)):
        covering = [check for span, check in spans if span[0] <= start and end <= span[1]]
        if check := min(covering, key=lambda check: bool(check.passed), default=None):
            pieces.append(Piece(answer[start:end], "met" if check.passed else "missed", check.expected))
        else:
            pieces.append(Piece(answer[start:end]))
    return pieces
