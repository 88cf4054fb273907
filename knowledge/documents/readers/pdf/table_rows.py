"""Tells a table's rows from the wrapped lines of its cells, where no ruling line does, and names its columns."""

import re
from collections import defaultdict
from itertools import pairwise

from knowledge.documents.readers.pdf.geometry import Box, Line
from knowledge.documents.readers.pdf.hyphens import is_broken, run_on
from knowledge.documents.readers.pdf.lines import MARKER

# The lines of each cell, by column.
Row = dict[int, list[Line]]

_VALUE = re.compile(r"[-+−±<>≤≥~]? ?\.?\d[^a-z]{0,14}(?:[^\d\s]{1,7}\d?)?|[Xx✓●•–—-]")


def is_value(text: str) -> bool:
    return bool(_VALUE.fullmatch(text))


def cell_text(lines: list[Line]) -> str:
    return run_on(line.text for line in lines)


def group_rows(levels: list[Row], rules: list[Box]) -> list[Row]:
    """Joins levels, which are the lines on one baseline, into rows."""
    steps = [_y(below) - _y(above) for above, below in pairwise(levels)]
    ruled = [any(_y(above) < rule.top < _y(below) for rule in rules) for above, below in pairwise(levels)]
    has_row_rules = sum(ruled) > 1 and sum(ruled) >= len(ruled) / 4
    # Rows usually stand further apart than the lines of a cell.
    usual = [step for step in steps if len(steps) < 7 or sum(abs(step - other) < 1 for other in steps) > 1]
    wide = max(usual, default=0)
    rows: list[Row] = []
    for level, step, is_ruled in zip(levels, [0, *steps], [True, *ruled], strict=False):
        is_close = has_row_rules or step < wide * 0.87
        if is_ruled or not _goes_on(rows[-1], level, step, is_close):
            rows.append(defaultdict(list))
        for column, lines in level.items():
            rows[-1][column] += lines
    return [dict(row) for row in rows]


def _y(level: Row) -> float:
    return next(iter(level.values()))[0].y


def _goes_on(row: Row, level: Row, step: float, is_close: bool) -> bool:
    size = next(iter(level.values()))[0].size
    pairs = [(row[column][-1], lines[0]) for column, lines in level.items() if column in row]
    if step > size * 1.7 or any(below.y - above.y > size * 1.7 for above, below in pairs):
        return False
    if any(is_value(above.text) and is_value(below.text) for above, below in pairs):
        return False
    wraps = [_wraps(above, below) for above, below in pairs]
    if len(pairs) > 1 and len(pairs) == len(row) and not any(wraps):
        return False
    if is_close or step < size * 0.9 or (0 not in row and wraps and all(wraps)):
        return True
    if 0 in level:
        return 0 in row and wraps[0] and len(pairs) == len(level) and (all(wraps) or len(level) < len(row))
    return len(pairs) == len(level) and (any(wraps) or (len(pairs) == 1 and len(pairs[0][0].text) > 25))


def _wraps(above: Line, below: Line) -> bool:
    if is_broken(above.text, below.text) or above.text.endswith(","):
        return True
    goes_on = below.text[0].islower() or below.text[0] == "("
    # Where every cell starts with a small letter, that is no sign.
    return goes_on and not MARKER.match(below.text) and (not above.text[0].islower() or len(above.text) > 20)
