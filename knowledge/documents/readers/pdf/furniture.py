"""Leaves out what is no part of the text: running headers and footers, side tabs, stamps and the table of contents."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

from knowledge.documents.readers.pdf.geometry import Box, Grid, Line, Part, Sheet, body_size

# The share of a page, on each side, where headers, footers and tabs can be.
MARGIN = 0.12
_LEADER = re.compile(r"(?:[.·…] ?){5}\s*(\d{1,4}|[ivx]+)$")
_DOTS = re.compile(r" ?(?:[.·] ?){5,}")
_PAGE_NUMBER = re.compile(r"(?:page |- ?)?\d{1,4}(?: ?-| ?(?:/|of) ?\d{1,4})?", re.I)


def is_in_margin(box: Box, page: Box) -> bool:
    return box.bottom < page.top + page.height * MARGIN or box.top > page.bottom - page.height * MARGIN


def side_tabs(lines: list[Line], page: Box) -> list[Line]:
    """Upright words in a side margin, clear of the text. Turned ones are in the top margin at their own turn."""
    body = body_size(lines)
    tabs: list[Line] = []
    for side in (
        [line for line in lines if line.right < page.left + page.width * MARGIN * 0.7],
        [line for line in lines if line.left > page.right - page.width * MARGIN * 1.1],
    ):
        rest = [line for line in lines if line not in side]
        is_clear = not any(a.left < b.right and b.left < a.right for a in side[:30] for b in rest)
        is_stacked = len(side) > 3 and all(len(line.text) == 1 and line.text.isalpha() for line in side)
        is_stacked = is_stacked and len({line.text for line in side}) > 2
        is_alone = not any(abs(a.y - b.y) < 1 and a.size <= body * 1.12 for a in side[:30] for b in rest)
        is_outermost = all(min(a.left - page.left, page.right - a.right) < page.width * 0.055 for a in side)
        if len(rest) > len(side) / 8 and is_clear and is_outermost and (is_stacked or (len(side) < 3 and is_alone)):
            tabs += side
    return tabs


def without_furniture(sheets: list[Sheet]) -> list[Sheet]:
    body = body_size(line for sheet in sheets for line in sheet.lines)
    pages = len({sheet.page for sheet in sheets})
    found: defaultdict[tuple[int, str], set[int]] = defaultdict(set)
    stamped: defaultdict[tuple[int, int, str], set[int]] = defaultdict(set)
    outermost = [_outermost(sheet) for sheet in sheets]
    for sheet, parts in zip(sheets, outermost, strict=True):
        for part in parts:
            for place, text in _likenesses(part, sheet, body):
                for near in (place - 1, place, place + 1):
                    found[near, text].add(sheet.page)
        for line in sheet.lines:
            if line.size > body * 1.8:
                stamped[_stamp(line)].add(sheet.page)
    enough = max(2, min(3, pages))
    kept = []
    for sheet, parts in zip(sheets, outermost, strict=True):
        running = {a for a in parts if any(len(found[key]) >= enough for key in _likenesses(a, sheet, body))}
        small = [part for part in parts if isinstance(part, Line) and part.size <= body * 1.12]
        running.update(line for line in small if _is_page_number(line, small, sheet))
        # A chapter's name may stand beside the page number on only a page or two.
        heights = [line.y for line in small if line in running]
        running.update(line for line in small if any(abs(line.y - y) < 2 for y in heights))
        running |= {a for a in sheet.lines if len(stamped.get(_stamp(a), ())) >= max(enough, pages * 0.7)}
        kept.append(replace(sheet, parts=_without_contents([part for part in sheet.parts if part not in running])))
    return kept


def _is_page_number(line: Line, others: list[Line], sheet: Sheet) -> bool:
    """Alone at the foot of the page, or in its corner."""
    if not _PAGE_NUMBER.fullmatch(line.text) or line.y < sheet.box.bottom - sheet.box.height * MARGIN * 0.7:
        return False
    beside = [other for other in others if other is not line and abs(other.y - line.y) < line.size * 2]
    is_at_edge = min(line.left - sheet.box.left, sheet.box.right - line.right) < sheet.box.width * MARGIN
    return not beside or (len(beside) == 1 and is_at_edge)


def _are_rows(above: list[Part], below: list[Part]) -> bool:
    """Whether a table's rows stand on both sides of a gap."""
    upper = [a.box for a in above if above[-1].box.top - a.box.top < 3]
    lower = [b.box for b in below if b.box.top - below[0].box.top < 3]
    aligned = sum(
        any(min(abs(a.left - b.left), abs(a.right - b.right), abs(a.centre[0] - b.centre[0])) < 2 for b in lower)
        for a in upper
    )
    return aligned > 1 and lower[0].top - upper[0].bottom < 24


def _stamp(line: Line) -> tuple[int, int, str]:
    return round(line.left / 4), round(line.y / 4), line.text


def _outermost(sheet: Sheet) -> list[Part]:
    """Parts in a margin that stand clear of the page's body, as a table's repeated header doesn't."""
    parts = sorted(sheet.parts, key=lambda part: part.box.top)
    reach, cuts = float("-inf"), []
    for place, (part, following) in enumerate(pairwise(parts), 1):
        reach = max(reach, part.box.bottom)
        is_ruled_off = any(
            reach - 2 < rule.top < following.box.top and rule.width > sheet.box.width / 2 for rule in sheet.rules[:200]
        )
        # A table's header may have a rule under it too, but it has a row of cells.
        if following.box.top - reach > (4 if is_ruled_off and place < 2 else 14) and not _are_rows(
            parts[max(place - 20, 0) : place], parts[place : place + 20]
        ):
            cuts.append(place)
    cuts = [0, *cuts, len(parts)] if len(parts) < 4 else cuts
    head = max((n for n in cuts if all(_is_at(a, sheet, top=True) for a in parts[:n])), default=0)
    foot = min((n for n in cuts if all(_is_at(a, sheet, top=False) for a in parts[n:])), default=len(parts))
    return (parts[:head] + parts[foot:])[:20]


def _is_at(part: Part, sheet: Sheet, *, top: bool) -> bool:
    return is_in_margin(part.box, sheet.box) and (part.box.top < sheet.box.centre[1]) == top


def _likenesses(part: Part, sheet: Sheet, body: float) -> list[tuple[int, str]]:
    """The same text in the same place, but for a number that goes up with the page's."""
    text = " ".join(cell for row in part.rows for cell in row) if isinstance(part, Grid) else part.text
    text = text.replace(" ", "")
    texts = [text]
    if isinstance(part, Grid) or part.size <= body * 1.12:
        for number in re.finditer(r"\d{1,5}", text):
            texts.append(f"{text[: number.start()]}\0{int(number[0]) - sheet.page}{text[number.end() :]}")
    from_edge = min(part.box.bottom - sheet.box.top, part.box.bottom - sheet.box.bottom, key=abs)
    return [(round(from_edge / 5), text) for text in texts]


def _without_contents(parts: list[Part]) -> list[Part]:
    entries = {a: end[1] for a in parts if isinstance(a, Line) and (end := _LEADER.search(a.text[-40:]))}
    numbers = [int(entries[a]) for a in sorted(entries, key=lambda a: a.order) if entries[a].isdigit()]
    # Specifications are set with dots too, but their values don't only rise.
    if len(numbers) >= 5 and numbers == sorted(numbers):
        ys = [entry.y for entry in entries]
        parts = [a for a in parts if isinstance(a, Grid) or all(abs(a.y - y) > 2 for y in ys)]
        if len(parts) < len(entries) * 0.4:
            return []
    return [replace(a, text=_DOTS.sub(" … ", a.text).strip()) if isinstance(a, Line) else a for a in parts]
