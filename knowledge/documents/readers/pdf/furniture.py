"""Drops what a PDF repeats or only points with: running headers and footers, page numbers, the table of contents."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

from knowledge.documents.readers.pdf.spans import Page, Span

# The share of a page's height, at its head and at its foot, where such lines stand.
MARGIN = 0.1
_LEADER = re.compile(r"(?:\. ?){5}\s*\d{1,4}$")


def body_size(pages: list[Page]) -> float:
    chars: Counter[float] = Counter()
    for span in (span for page in pages for span in page.spans):
        chars[span.size] += len(span.text)
    return max(chars, key=chars.__getitem__, default=0)


def stripped(pages: list[Page]) -> list[Page]:
    body = body_size(pages)
    found: defaultdict[tuple[int, str], set[int]] = defaultdict(set)
    for page in pages:
        for span in _outermost(page):
            for likeness in _likenesses(span, page, body):
                found[likeness].add(page.number)
    enough = max(2, min(3, len(pages)))
    kept = []
    for page in pages:
        running = [s for s in _outermost(page) if any(len(found[key]) >= enough for key in _likenesses(s, page, body))]
        spans = _without_contents([span for span in page.spans if span not in running])
        kept.append(replace(page, spans=spans, is_picture=page.is_picture and len(running) == len(page.spans)))
    return kept


def _outermost(page: Page) -> list[Span]:
    """Spans in a margin that stand clear of the page's body, as a table's repeated header doesn't."""
    low, high = page.height * MARGIN, page.height * (1 - MARGIN)
    heights = sorted({round(span.y) for span in page.spans})
    gaps = [(below, above) for below, above in pairwise(heights) if above - below > 24]
    foot = min((below for below, _ in gaps), default=-1) if gaps else low
    head = max((above for _, above in gaps), default=-1) if gaps else high
    is_lone = len(heights) < 3
    return [
        span
        for span in page.spans
        if (span.y < low and round(span.y) <= foot and (gaps or is_lone))
        or (span.y > high and round(span.y) >= head - 1 and (gaps or is_lone))
    ][:20]


def _likenesses(span: Span, page: Page, body: float) -> list[tuple[int, str]]:
    """The same text in the same place, but for a number that goes up with the page's."""
    texts = [span.text]
    if span.size <= body * 1.1:
        for number in re.finditer(r"\d{1,5}", span.text):
            texts.append(f"{span.text[: number.start()]}\0{int(number[0]) - page.number}{span.text[number.end() :]}")
    return [(round(span.y / 4), text) for text in texts]


def _without_contents(spans: list[Span]) -> list[Span]:
    entries = [span for span in spans if _LEADER.search(span.text[-40:])]
    numbers = [int(re.findall(r"\d+", span.text)[-1]) for span in entries]
    # Specifications are set with dots too, but their values don't only rise.
    if len(entries) < 5 or numbers != sorted(numbers):
        return spans
    if len(entries) > len(spans) * 0.7:
        return []
    return [span for span in spans if not _LEADER.search(span.text[-40:])]
