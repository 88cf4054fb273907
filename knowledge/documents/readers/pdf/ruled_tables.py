"""Tables with ruling lines or shaded cells. pdfplumber finds the cells, merged ones included."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from pdfplumber import table as plumber

from knowledge.documents.blocks import MAX_COLUMNS, header_names
from knowledge.documents.readers.pdf.geometry import SYMBOL, Box, Grid, Ink, Line, Word, around
from knowledge.documents.readers.pdf.lines import (
    is_right_to_left,
    join_words,
    levels,
    with_fractions,
    with_upright_headers,
)
from knowledge.documents.readers.pdf.table_rows import Row, cell_text, group_rows, is_value

# Lines this close are one line.
SNAP = 3.0
# More lines than this are a drawing. The search for cells takes time by the square of the crossings.
MAX_RULES = 8000
MAX_CROSSINGS = 3000


@dataclass(eq=False)
class Cell:
    box: Box
    words: list[Word] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    text: str = ""


def take_tables(ink: Ink) -> tuple[dict[int, list[Grid]], list[Word]]:
    """The tables by their turn, and the words that are in none."""
    grids: defaultdict[int, list[Grid]] = defaultdict(list)
    words = ink.words
    ruled = list(_lattices(ink.rules, words, ink.fills[:MAX_RULES]))
    taken = [around(cells) for cells in ruled]
    shaded = [fill for fill in ink.fills[:MAX_RULES] if not any(fill.meets(box) for box in taken)]
    lattices = [(cells, True) for cells in ruled] + [(cells, False) for cells in _lattices(_borders(shaded), words, [])]
    # A table inside a frame gets its words first.
    for boxes, is_ruled in sorted(lattices, key=lambda lattice: around(lattice[0]).area):
        whole = around(boxes)
        inside = [word for word in words if whole.holds(*word.box_at(0).centre)]
        if not inside or max(box.area for box in boxes) > ink.box.area * 0.4:
            continue
        turn = _turn(inside, ink.upright)
        cells = _filled([Cell(box.turned(turn)) for box in boxes], inside, turn, ink)
        used = {word for cell in cells for word in cell.words}
        rest = with_upright_headers([word for word in words if word not in used], turn, used)
        if found := _grid(cells, [word for word in rest if word.turn == turn], is_ruled):
            grid, header_words = found
            grids[turn].append(grid)
            words = [word for word in rest if word not in header_words]
    return grids, words


def _borders(fills: list[Box]) -> list[Box]:
    return [
        side
        for left, top, right, bottom in fills
        for side in (
            Box(left, top, right, top),
            Box(left, bottom, right, bottom),
            Box(left, top, left, bottom),
            Box(right, top, right, bottom),
        )
    ]


def _edge(rule: Box) -> dict[str, Any]:
    sides = {"x0": rule.left, "x1": rule.right, "top": rule.top, "bottom": rule.bottom}
    return sides | {"width": rule.width, "height": rule.height, "orientation": "v" if rule.height else "h"}


def _merged(rules: list[Box]) -> list[Box]:
    edges = plumber.merge_edges([_edge(rule) for rule in rules], SNAP, SNAP, SNAP, SNAP)
    return [Box(edge["x0"], edge["top"], edge["x1"], edge["bottom"]) for edge in edges]


def _lattices(rules: list[Box], words: list[Word], fills: list[Box]) -> Iterator[list[Box]]:
    """The cells of each group of lines that cross."""
    if not words or len(rules) > MAX_RULES or not any(rule.height for rule in rules):
        return
    merged = [rule for rule in _merged(rules) if rule.width + rule.height > SNAP * 2]
    across, down = [rule for rule in merged if not rule.height], [rule for rule in merged if rule.height]
    if not across or not down:
        return
    h, v = np.array(across)[:, None, :], np.array(down)[None, :, :]
    crosses = (h[..., 0] - SNAP <= v[..., 0]) & (v[..., 0] <= h[..., 2] + SNAP)
    crosses &= (v[..., 1] - SNAP <= h[..., 1]) & (h[..., 1] <= v[..., 3] + SNAP)
    left = crosses.any(axis=1)
    while left.any():
        rows = np.arange(len(across)) == left.argmax()
        while ((reached := crosses[:, columns := crosses[rows].any(axis=0)].any(axis=1)) != rows).any():
            rows = reached
        left &= ~rows
        if rows.sum() + columns.sum() > 2 and crosses[rows].sum() < MAX_CROSSINGS:
            group = [across[n] for n in np.flatnonzero(rows)] + [down[n] for n in np.flatnonzero(columns)]
            group += _under_shaded_header(group, fills)
            # Many tables have no outer border.
            edges = [_edge(rule) for rule in _merged(group + _borders([around(group)]))]
            cells = plumber.intersections_to_cells(plumber.edges_to_intersections(edges, SNAP, SNAP))
            if len(cells) > 1:
                yield [Box(*cell) for cell in cells]


def _under_shaded_header(rules: list[Box], fills: list[Box]) -> list[Box]:
    """A header may be set off by its colour alone."""
    whole = around(rules)
    shaded = [fill for fill in fills if fill.meets(whole) and abs(fill.top - whole.top) < SNAP]
    band = around(shaded) if shaded else whole
    is_ruled = any(rule.width and whole.top + SNAP < rule.top < band.bottom + SNAP for rule in rules)
    return (
        [] if is_ruled or band.width < whole.width - SNAP * 2 else [whole._replace(top=band.bottom, bottom=band.bottom)]
    )


def _turn(words: list[Word], upright: int) -> int:
    """Turned headers may have more letters than the rest of their table, but they fill only a strip of it."""
    by_turn: defaultdict[int, list[Box]] = defaultdict(list)
    for word in words:
        by_turn[word.turn].append(word.box)
    return max(by_turn, key=lambda turn: around(by_turn[turn]).area * (4 if turn == upright else 1))


def _filled(cells: list[Cell], words: list[Word], turn: int, ink: Ink) -> list[Cell]:
    boxes = np.array([cell.box for cell in cells])
    xs = _sides(cells, 0)

    def cell_at(x: float, y: float) -> Cell | None:
        hits = (boxes[:, 0] <= x) & (x <= boxes[:, 2]) & (boxes[:, 1] <= y) & (y <= boxes[:, 3])
        return cells[hits.argmax()] if hits.any() else None

    for word in words:
        if cell := cell_at(*word.box_at(turn).centre):
            cell.words.append(word)
    for symbol in ink.symbols[:MAX_RULES]:
        if (cell := cell_at(*symbol.turned(turn).centre)) and not cell.words:
            cell.text = SYMBOL
    bars = [rule.turned(turn) for rule in ink.rules if rule.width + rule.height < 40]
    parts = [part for cell in cells for part in _unmerged(cell, xs, turn)]
    for cell in parts:
        for own in sorted({word.turn for word in cell.words}, key=lambda own: own != turn):
            alike = [word for word in cell.words if word.turn == own]
            cell.lines += join_words(with_fractions(alike, bars) if len(alike) > 2 else alike)
        if is_right_to_left(cell.lines):
            cell.lines = [line for level in levels(cell.lines) for line in reversed(level)]
        cell.text = cell_text(cell.lines) or cell.text
    return parts


def _sides(cells: list[Cell], axis: int) -> list[float]:
    return sorted({side for cell in cells for side in (cell.box[axis], cell.box[axis + 2])})


def _unmerged(cell: Cell, xs: list[float], turn: int) -> list[Cell]:
    """A row may have no vertical lines and still keep to the columns. A merged cell has one text across them."""
    sides = [x for x in xs if cell.box.left <= x <= cell.box.right]
    if len(sides) < 3 or any(word.turn != turn for word in cell.words):
        return [cell]
    lines = join_words(cell.words)
    is_crossed = any(line.left + 1 < x < line.right - 1 for line in lines for x in sides)
    if is_crossed or len({bisect_left(sides, line.middle) for line in lines}) < max(2, len(sides) / 2):
        return [cell]
    return [
        Cell(cell.box._replace(left=left, right=right), [word for word in cell.words if left <= word.middle < right])
        for left, right in pairwise(sides)
    ]


def _grid(cells: list[Cell], outside: list[Word], is_ruled: bool) -> tuple[Grid, list[Word]] | None:
    whole = around(cell.box for cell in cells)
    xs, ys = _sides(cells, 0), _sides(cells, 1)
    blank = Cell(whole)
    places = [[blank] * (len(xs) - 1) for _ in ys[1:]]
    for cell in cells:
        for row in places[bisect_left(ys, cell.box.top) : bisect_left(ys, cell.box.bottom)]:
            first, last = bisect_left(xs, cell.box.left), bisect_left(xs, cell.box.right)
            row[first:last] = [cell] * (last - first)
    # The cells of a drawing may overlap.
    if {cell for cell in cells if cell.words} - {cell for row in places for cell in row}:
        return None
    places = [places[n] for n in _telling(places)]
    columns = _telling([list(column) for column in zip(*places, strict=True)])
    places = [[row[n] for n in columns] for row in places]
    full = [row for row in places if len({cell for cell in row if cell.text}) > 1]
    if not full or len(columns) > MAX_COLUMNS or sum(bool(cell.words) for cell in cells) < len(cells) * 0.08:
        return None
    sides = [(xs[n], xs[n + 1]) for n in columns]
    is_header = len(places) == 1 or (len(places) < 4 and all(map(_is_bold, places)))
    if (len(places) == 1 and not is_ruled) or (is_header and _stands_beside(outside, whole, sides)):
        return None

    header_words = [] if _is_bold(full[0]) else _header_above(outside, whole, sides)
    start = places.index(full[0]) if all(len(set(row)) == 1 for row in places[: places.index(full[0])]) else 0
    depth = 0 if header_words else _header_depth(places[start:])
    rows = [[row[0].text] + [""] * (len(sides) - 1) for row in places[:start]]
    body = places[start + depth :]
    if header_words:
        rows.insert(0, [cell_text(join_words(w for w in header_words if a <= w.middle < b)) for a, b in sides])
    elif body:
        rows.append(header_names([[cell.text for cell in row] for row in places[start : start + depth]]))
    else:
        body = places[start:]
    for row in body:
        rows += _body_rows(row, is_only=len(body) == 1)
    middles = [(left + right) / 2 for left, right in sides]
    if is_right_to_left(line for cell in cells for line in cell.lines):
        rows = [row[::-1] for row in rows]
    has_header = bool(header_words) or depth > 1 or (_is_bold(full[0]) and not _is_bold(full[-1]))
    order = min(word.order for cell in cells for word in cell.words) if any(cell.words for cell in cells) else 0
    return Grid(whole, rows, middles, has_header, order=order), header_words


def _telling(rows: list[list[Cell]]) -> list[int]:
    """Leaves out the rows that have no text of their own, such as the gap in a double line."""
    texts = [{cell for cell in row if cell.text} for row in rows]
    kept: list[int] = []
    for number, own in enumerate(texts):
        if kept and own and own > texts[kept[-1]] and _is_sliver(rows[kept[-1]], rows[number]):
            kept[-1] = number
        elif kept and own == texts[kept[-1]]:
            continue
        elif own and not (kept and own < texts[kept[-1]] and _is_sliver(rows[number], rows[kept[-1]])):
            kept.append(number)
    return kept


def _is_sliver(row: list[Cell], beside: list[Cell]) -> bool:
    """A row of merged and empty cells still counts if an empty cell has room for text."""
    return all(min(cell.box.width, cell.box.height) < 8 for cell in set(row) - set(beside))


def _is_bold(row: list[Cell]) -> bool:
    return all(line.is_bold for cell in row for line in cell.lines) and any(cell.lines for cell in row)


def _stands_beside(words: list[Word], box: Box, sides: list[tuple[float, float]]) -> bool:
    """Whether unruled rows follow a boxed header."""
    below = join_words(word for word in words if 0 < word.y - box.bottom < word.size * 2.5)
    return (
        len({n for line in below for n, (a, b) in enumerate(sides) if a - SNAP < line.left < line.right < b + SNAP}) > 1
    )


def _header_above(words: list[Word], box: Box, sides: list[tuple[float, float]]) -> list[Word]:
    near = [word for word in words if 0 <= box.top - word.y < word.size * 1.3 and box.left < word.middle < box.right]
    lines = join_words(near)
    columns = [n for line in lines for n, (a, b) in enumerate(sides) if a - SNAP < line.left < line.right < b + SNAP]
    return near if len(lines) == len(set(columns)) >= max(2, len(sides) - 1) else []


def _header_depth(places: list[list[Cell]]) -> int:
    """A header goes on while a row names the columns under a merged cell, and says nothing in the others."""
    depth = 1
    for above, row in pairwise(places[:-1][:4]):
        widths = Counter(above)
        split = [
            cell for over, cell in zip(above, row, strict=True) if widths[over] > 1 and over is not cell and over.text
        ]
        others = [(over, cell) for over, cell in zip(above, row, strict=True) if cell not in split]
        is_named = len({cell for cell in split if cell.text}) > 1
        is_quiet = all(over is cell or not cell.text or not over.text for over, cell in others)
        is_set_apart = _is_bold(row) and not _is_bold(places[-1]) and len(set(row)) > 1
        is_units = any(over is cell for over, cell in others) and all(
            over is cell or re.fullmatch(r"[(\[].*[)\]]|", cell.text) for over, cell in zip(above, row, strict=True)
        )
        if not ((is_named and (is_quiet or is_set_apart)) or is_units):
            break
        depth += 1
    return depth


def _body_rows(row: list[Cell], *, is_only: bool) -> list[list[str]]:
    """Between two horizontal lines there may be several rows."""
    if len(set(row)) == 1:
        return [[row[0].text] + [""] * (len(row) - 1)]
    texts = [cell.text for cell in row]
    height = min(cell.box.height for cell in row)
    stacked = {n: cell.lines for n, cell in enumerate(row) if len(cell.lines) > 1 and cell.box.height == height}
    if is_only and len(row[0].lines) > 2:
        stacked = {n: cell.lines for n, cell in enumerate(row) if len(cell.lines) > 1 or is_value(cell.text)}
    if len(stacked) < 2 or len({word.turn for cell in row for word in cell.words}) > 1:
        return [texts]
    # "27 Nm" over "20 lb ft" is one value in two units.
    is_list = any(
        len(lines) > 1
        and all(is_value(line.text) for line in lines)
        and len({re.sub(r"[\d.,\s]", "", line.text) for line in lines}) == 1
        for lines in stacked.values()
    )
    if not is_list and not (is_only and len(row[0].lines) > 2):
        return [texts]
    by_level: list[Row] = [
        {n: own for n, lines in stacked.items() if (own := [line for line in level if line in lines])}
        for level in levels(list({line for lines in stacked.values() for line in lines}))
    ]
    parts = group_rows(by_level, [])
    # A cell whose lines don't come in step with those rows is one text for all of them.
    shared = {n for n, lines in stacked.items() if _is_one_text(lines, [part.get(n, []) for part in parts], is_only)}
    if len(stacked) - len(shared) < 2:
        return [texts]
    whole = [n not in stacked or n in shared for n in range(len(row))]
    return [
        [_share(row[n], part, is_only and n > 0) if whole[n] else cell_text(part.get(n, [])) for n in range(len(row))]
        for part in parts
    ]


def _is_one_text(lines: list[Line], parts: list[list[Line]], is_only: bool) -> bool:
    is_wrapped = not lines[0].text[0].islower() and any(part[0].text[0].islower() for part in parts if part)
    return is_wrapped or (not is_only and not all(parts))


def _share(cell: Cell, part: Row, is_sparse: bool) -> str:
    """In a table with no row lines at all, a column's only entry belongs to the row that it is level with."""
    if is_sparse and len(cell.lines) == 1:
        own = cell.lines[0]
        is_level = any(abs(line.y - own.y) < own.size / 2 for lines in part.values() for line in lines)
        return own.text if is_level else ""
    return cell.text
