"""Puts a sheet's parts in reading order: down each column of text, and across each table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from knowledge.documents.readers.pdf.aligned_tables import with_tables
from knowledge.documents.readers.pdf.geometry import Box, Grid, Line, Part, Sheet, around, body_size
from knowledge.documents.readers.pdf.lines import MARKER, is_right_to_left, levels

# In font sizes: the narrowest column of running text, and the narrowest gap between two.
MIN_WIDTH = 7.5
MIN_GUTTER = 0.6
MAX_DEPTH = 12
MAX_GUTTERS = 30

Band = list[Part]


@dataclass(frozen=True)
class Gutter:
    """White space at `x`, down the bands from `start` to before `end`."""

    x: float
    start: int
    end: int


def in_reading_order(sheet: Sheet) -> list[Part]:
    parts, rules = sheet.parts, sheet.rules
    if is_right_to_left(sheet.lines):
        parts, rules = [_mirrored(part) for part in parts], [_mirror(rule) for rule in rules]
    body = body_size(sheet.lines)
    ordered: list[Part] = []
    for region in _regions(parts, body, 0):
        region.sort(key=lambda part: part.y if isinstance(part, Line) else part.box.top)
        for is_table, group in groupby(region, lambda part: isinstance(part, Grid)):
            run = list(group)
            ordered += run if is_table else with_tables([a for a in run if isinstance(a, Line)], rules, body)
    return ordered


def _mirror(box: Box) -> Box:
    return Box(-box.right, box.top, -box.left, box.bottom)


def _mirrored(part: Part) -> Part:
    if isinstance(part, Grid):
        return replace(part, box=_mirror(part.box))
    return replace(part, left=-part.right, right=-part.left)


def _regions(parts: list[Part], body: float, depth: int) -> Iterator[list[Part]]:
    bands = _bands(parts)
    for gutter in _gutters(bands, body) if depth < MAX_DEPTH else ():
        inside = [part for band in bands[gutter.start : gutter.end] for part in band]
        left, right = [a for a in inside if a.box.left < gutter.x], [a for a in inside if a.box.left >= gutter.x]
        if _are_columns(left, right, body):
            above = [part for band in bands[: gutter.start] for part in band]
            below = [part for band in bands[gutter.end :] for part in band]
            for region in (above, left, right, below):
                yield from _regions(region, body, depth + 1)
            return
    yield parts


def _bands(parts: list[Part]) -> list[Band]:
    """Strips of the page with white space between them."""
    bands: list[Band] = []
    bottom = float("-inf")
    for part in sorted(parts, key=lambda part: part.box.top):
        box = part.box
        if box.top > bottom - 1:
            bands.append([])
        bands[-1].append(part)
        bottom = max(bottom, box.bottom)
    return bands


def _gutters(bands: list[Band], body: float) -> list[Gutter]:
    """The tallest first, since a table inside a column has gaps of its own."""
    boxes = [[part.box for part in band] for band in bands]
    starts = sorted({round(box.left) for band in boxes for box in band if any(a.right < box.left for a in band)})
    found: dict[tuple[int, int, int], Gutter] = {}
    for x in (start - 1 for start in starts[: MAX_GUTTERS * 10]):
        is_clear = [all(box.right < x - body * MIN_GUTTER + 1 or box.left >= x for box in band) for band in boxes]
        for clear, group in groupby(range(len(bands)), is_clear.__getitem__):
            places = list(group)
            for start, end in _sections(bands, places, x, body) if clear else ():
                count = sum(box.left < x for band in boxes[start:end] for box in band)
                found[start, end, count] = Gutter(x, start, end)

    def height(gutter: Gutter) -> float:
        return max(box.bottom for box in boxes[gutter.end - 1]) - boxes[gutter.start][0].top

    return sorted(found.values(), key=height, reverse=True)[:MAX_GUTTERS]


def _sections(bands: list[Band], places: list[int], x: float, body: float) -> Iterator[tuple[int, int]]:
    """A short heading across the page reaches no gutter, but the columns above it end there."""
    on_right = [n for n in places if any(part.box.left >= x for part in bands[n])]
    if not on_right:
        return
    right_order = [part.order for n in on_right for part in bands[n] if part.box.left >= x]
    start = places[0]
    for place in places[1:]:
        part = bands[place][0]
        if place in on_right or place < on_right[0]:
            continue
        gap = part.box.top - max(other.box.bottom for other in bands[place - 1])
        is_heading = isinstance(part, Line) and (part.size > body * 1.12 or part.is_bold)
        is_drawn_later = part.order > min(right_order)
        if is_drawn_later and gap > body * (0.7 if is_heading else 1.4) and (is_heading or place > on_right[-1]):
            if any(start <= n < place for n in on_right):
                yield start, place
            start = place
    if on_right[-1] >= start:
        yield start, places[-1] + 1


def _are_columns(left: list[Part], right: list[Part], body: float) -> bool:
    if not left or not right:
        return False
    boxes = [around(part.box for part in side) for side in (left, right)]
    if any(isinstance(part, Grid) for part in left + right):
        return True
    # A title or a paragraph's last line may stand above the columns.
    top = boxes[1].top - body
    sides = [[a for a in side if isinstance(a, Line) and a.y > top] for side in (left, right)]
    if not all(sides):
        return False
    nearest = [max(sides[0], key=lambda line: line.right), min(sides[1], key=lambda line: line.left)]
    near = [
        [line for level in levels(side) if (line := level[end]).left < edge.right and edge.left < line.right]
        for side, end, edge in zip(sides, (-1, 0), nearest, strict=True)
    ]
    if min(map(len, near)) < 2 or min(box.width for box in boxes) < body * MIN_WIDTH:
        return False
    is_wordy = [sum(_is_wordy(line) for line in side) >= len(side) * 0.4 for side in near]
    is_drawn_apart = max(line.order for line in sides[0]) < min(line.order for line in sides[1])
    if is_drawn_apart and any(is_wordy) and (all(is_wordy) or not _are_level(near)):
        return True
    if not all(is_wordy):
        # Running text beside a table.
        return any(is_wordy) and not _are_level(near) and any(_is_running(side) for side in near) and _is_apart(near)
    if all(side[0].size > body * 1.12 for side in near):
        return True
    paragraphs = [_paragraphs(side) for side in near]
    has_header = all(side[0].is_bold and not side[-1].is_bold for side in near)
    if not has_header and all(sum(bool(MARKER.match(p[0].text)) for p in side) > len(side) / 2 for side in paragraphs):
        return True
    is_prose = all(sum(p[-1].text[-1] in ".!:。" for p in side) >= len(side) * 0.6 for side in paragraphs)
    if is_prose and not has_header:
        return True
    lines_each = min(len(side) / len(found) for side, found in zip(near, paragraphs, strict=True))
    if lines_each < (2.5 if has_header else 1.5):
        return False
    return len(paragraphs[0]) < 2 + has_header or not _are_rows(*paragraphs)


def _is_wordy(line: Line) -> bool:
    return line.width > line.size * 6 and (line.text.count(" ") > 1 or not line.text.isascii())


def _is_running(lines: list[Line]) -> bool:
    return any(len(paragraph) > 3 for paragraph in _paragraphs(lines))


def _are_level(sides: list[list[Line]]) -> bool:
    fewer, more = sorted(sides, key=len)
    return sum(any(abs(line.y - other.y) < 1.5 for other in more) for line in fewer) >= len(fewer) * 0.8


def _is_apart(sides: list[list[Line]]) -> bool:
    return not _are_rows(*map(_paragraphs, sides)) and not _are_rows(*map(_paragraphs, reversed(sides)))


def _paragraphs(lines: list[Line]) -> list[list[Line]]:
    found = [[lines[0]]]
    edge = max(line.right for line in lines)
    leading = min((line.y - before.y for before, line in pairwise(lines)), default=0)
    for before, line in pairwise(lines):
        is_full = before.right > edge - before.size * 4 and before.text[-1] not in ".!?" and leading < line.size * 1.35
        goes_on = (line.text[0].islower() or (is_full and not line.text[0].isupper())) and not MARKER.match(line.text)
        if goes_on and line.y - before.y < max(leading * 1.15, line.size * 1.3) and line.is_bold == before.is_bold:
            found[-1].append(line)
        else:
            found.append([line])
    return found


def _are_rows(left: list[list[Line]], right: list[list[Line]]) -> bool:
    """In a table, each cell has a neighbour that shares its top, its middle or its bottom."""
    for share in (0, 0.5, 1):
        lefts, rights = ([p[0].y + (p[-1].y - p[0].y) * share for p in side] for side in (left, right))
        if sum(any(abs(y - other) < left[0][0].size * 0.35 for other in rights) for y in lefts) >= len(lefts) * 0.75:
            return True
    return False
