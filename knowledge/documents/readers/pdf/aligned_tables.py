"""Tables with no vertical lines, found by how their text lines up."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from knowledge.documents.blocks import MAX_COLUMNS, header_names
from knowledge.documents.readers.pdf.geometry import Box, Grid, Line, Part, around
from knowledge.documents.readers.pdf.lines import MARKER, levels
from knowledge.documents.readers.pdf.table_rows import Row, cell_text, group_rows, is_value

Level = list[Line]
Column = tuple[float, float]
# Rows further apart than this many font sizes are not one table.
MAX_STEP = 3.5


def with_tables(lines: list[Line], rules: list[Box], body: float) -> Iterator[Part]:
    """The lines of one column of a page, with each table in place of its lines."""
    found = levels(lines)
    start = 0
    while start < len(found):
        end = _table_end(found, start, body) if len(found[start]) > 1 else start
        grid = _grid(found[start:end], rules) if end - start > 1 else None
        yield from [grid] if grid else map(_one_line, found[start : max(end, start + 1)])
        start = max(end, start + 1)


def _one_line(level: Level) -> Line:
    if len(level) == 1:
        return level[0]
    main = max(level, key=lambda line: len(line.text))
    text = " ".join(line.text for line in level)
    is_bold = all(line.is_bold for line in level)
    # Large or bold words spread over the page are labels. A heading may have only its number set apart.
    is_heading = len(level) == 2 and re.fullmatch(r"(\w+ )?[\dA-Z.]{1,8}", level[0].text)
    size = main.size if is_heading else min(line.size for line in level)
    return Line(text, level[0].left, level[-1].right, main.y, size, is_bold and bool(is_heading), main.order)


def _table_end(found: list[Level], start: int, body: float) -> int:
    rows = [found[start]]
    end = start + 1
    for place in range(start + 1, len(found)):
        level, before = found[place], found[place - 1]
        size, step = level[0].size, level[0].y - before[0].y
        if step > size * MAX_STEP or size > max(body, max(line.size for line in rows[0])) * 1.12:
            break
        columns = _columns(rows[:3] + rows[3:][-12:])
        covered = [_covered(line, columns) for line in level]
        if len(level) == 1:
            if len(covered[0]) > 1 and covered[0][0] == 0:
                break
            # Cells that are centred on their row have their lines between one another's.
            if step < size * 0.9 and covered[0] and covered[0] != _covered(before[0], columns):
                rows.append(level)
                end = place + 1
                continue
            # A short line under the first column is part of the table only if it is close, or more rows follow.
            is_wrapped = step < size * 1.45 and (covered[0] != [0] or level[0].text[0].islower())
            if (is_wrapped or (covered[0] and covered[0] != [0] and step < size * 2)) and end == place:
                end = place + 1
            elif place - end > 3 or level[0].text.endswith(":"):
                break
            continue
        # A paragraph's justified line, or another table, doesn't keep to the columns.
        is_astray = len(covered[0]) > 1 and covered[0][0] == 0 and len(rows) > 1
        is_new_header = len(rows) > 2 and _is_bold(level) and not _is_bold(rows[-1]) and step > size * 2.2
        if is_astray or is_new_header or (end < place and len(level) != len(columns) and not all(covered)):
            break
        rows.append(level)
        end = place + 1
    return end if len(rows) > 1 else start


def _is_bold(level: Level) -> bool:
    return all(line.is_bold for line in level)


def _columns(found: list[Level]) -> list[Column]:
    """The fullest levels give the columns. The others widen them, and add those that the fullest leave empty."""
    columns: list[Column] = []
    for level in sorted(found, key=len, reverse=True):
        for line in level:
            covered = _covered(line, columns)
            if not covered and not _is_centred_between(line, level, columns, found):
                columns = sorted([*columns, (line.left, line.right)])
            elif len(covered) == 1:
                left, right = columns[covered[0]]
                columns[covered[0]] = min(left, line.left), max(right, line.right)
    return columns


def _is_centred_between(line: Line, level: Level, columns: list[Column], found: list[Level]) -> bool:
    """A merged cell's short text may fall into the gap between its two columns."""
    after = sum(right <= line.left for _, right in columns)
    if not 0 < after < len(columns) or any({after - 1, after} & set(_covered(other, columns)) for other in level):
        return False
    is_shared = any(
        other.left < line.right and line.left < other.right and len(row) >= len(columns)
        for row in found
        for other in row
    )
    return not is_shared


def _covered(line: Line, columns: list[Column]) -> list[int]:
    return [n for n, (left, right) in enumerate(columns) if line.left < right and left < line.right]


def _placed(line: Line, columns: list[Column]) -> list[int]:
    after = sum(right <= line.left for _, right in columns)
    return _covered(line, columns) or [n for n in (after - 1, after) if 0 <= n < len(columns)]


def _level(level: Level, columns: list[Column]) -> Row:
    row: Row = defaultdict(list)
    for line in level:
        places = _placed(line, columns)
        # A long text runs on into an empty cell. Only a centred one is meant for each cell that it reaches.
        if len(places) > 1 and abs(line.left - columns[places[0]][0]) < 1 and line.right < columns[places[-1]][1] - 1:
            places = places[:1]
        for place in places:
            row[place].append(line)
    return dict(row)


def _grid(found: list[Level], rules: list[Box]) -> Grid | None:
    columns = _columns(found)
    box = around(line.box for level in found for line in level)
    if not 1 < len(columns) <= MAX_COLUMNS or _is_prose(found, columns):
        return None
    rules = [rule for rule in rules if rule.meets(box.grown(2))]
    long = [rule for rule in rules if rule.left <= columns[-1][0] + 2 and rule.right >= columns[-1][1] - 2]
    placed = [_level(level, columns) for level in found]
    depth = _header_depth(found, placed, long)
    rows = group_rows(placed[depth:], long)
    texts = [[cell_text(row.get(n, [])) for n in range(len(columns))] for row in rows]
    if not _fill_between_rules(rows, texts, columns, rules):
        _fill_merged_rows(rows, texts)
    is_doubtful = any(_may_be_merged(row) for row in texts)
    if depth:
        texts.insert(0, _header(found[:depth], placed[:depth], columns, rules))
    if len(texts) < 2:
        return None
    has_header = depth > 1 or (_is_bold(found[0]) and not _is_bold(found[-1]))
    return Grid(box, texts, [(left + right) / 2 for left, right in columns], has_header, is_doubtful, found[0][0].order)


def _is_prose(found: list[Level], columns: list[Column]) -> bool:
    """A list whose markers stand far from their text, or justified lines with wide gaps."""
    firsts = [level[0].text for level in found if len(level) > 1]
    if len(columns) == 2 and all(MARKER.fullmatch(text) for text in firsts):
        return True
    gaps = [after.left - line.right for level in found for line, after in pairwise(level)]
    is_running = any(level[0].text[0].islower() for level in found[1:])
    return is_running and max(gaps) < found[0][0].size * 2 and not any(is_value(a.text) for b in found for a in b)


def _header_depth(found: list[Level], placed: list[Row], rules: list[Box]) -> int:
    """How many levels name the columns. With none set apart, the first row may still be a header."""
    bold = next((n for n, level in enumerate(found) if not _is_bold(level)), 0)
    if 0 < bold <= 5:
        return bold - (bold > 1 and list(placed[bold - 1]) == [0] and 0 in placed[0] and len(found[bold - 1]) == 1)
    ruled = [n for n in range(1, len(found)) if any(found[n - 1][0].y < rule.top < found[n][0].y for rule in rules)]
    has_values = [any(is_value(line.text) for line in level) for level in found]
    first_values = has_values.index(True) if any(has_values) else 0
    is_grouped = len(found[0]) < max(map(len, found[1:3])) and 1 < first_values <= 3
    if is_grouped and (0 not in placed[0] or 0 not in placed[first_values - 1] or ruled[:1] == [first_values]):
        return first_values
    return ruled[0] if ruled and ruled[0] <= 3 and not any(has_values[: ruled[0]]) else 0


def _header(found: list[Level], placed: list[Row], columns: list[Column], rules: list[Box]) -> list[str]:
    groups: list[list[str]] = []
    names: Row = defaultdict(list)
    for depth, (level, row) in enumerate(zip(found, placed, strict=True)):
        below = {n: cell_text(lines) for later in placed[depth + 1 :] for n, lines in later.items()}
        reach = _reach(level, row, below, columns, rules)
        groups.append([""] * len(columns))
        for line in level:
            for n in reach[line]:
                if len(reach[line]) > 1:
                    groups[-1][n] = line.text
                else:
                    names[n].append(line)
    return header_names([*groups, [cell_text(names[n]) for n in range(len(columns))]])


def _reach(
    level: Level, row: Row, below: dict[int, str], columns: list[Column], rules: list[Box]
) -> dict[Line, list[int]]:
    """The columns that each header names. One over a group names them all."""
    reach = {line: [n for n, lines in row.items() if line in lines] for line in level}
    over = [line for line in level if all(n in below for n in reach[line]) and reach[line] != [0]]
    free = [n for n in sorted(below) if n > 0 and (n not in row or row[n][0] in over)]
    names = [below[n] for n in free]
    width = len(free) // max(len(over), 1)
    if len(over) > 1 and width > 1 and names == names[:width] * len(over):
        return reach | {line: free[n * width : (n + 1) * width] for n, line in enumerate(over)}
    if len(free) > len(over) > 1 and _is_ruled_off(over[0], columns[free[0]][0], columns[free[-1]][1], rules):
        return reach | _shared_out(over, free, columns)
    for line in over:
        under = [rule for rule in rules if 0 < rule.top - line.y < line.size and rule.left < line.middle < rule.right]
        if under and sum(under[0].left < other.middle < under[0].right for other in level) == 1:
            reach[line] = [n for n in free if under[0].left < sum(columns[n]) / 2 < under[0].right] or reach[line]
        elif len(reach[line]) > 1 or (len(over) > 1 and len(free) > len(over) * 2):
            first, last = reach[line][0], reach[line][-1]
            while {first - 1, last + 1} <= set(free) - set(row) and not any(
                {first - 1, last + 1} & set(places) for places in reach.values()
            ):
                first, last = first - 1, last + 1
            reach[line] = list(range(first, last + 1))
    return reach


def _is_ruled_off(line: Line, left: float, right: float, rules: list[Box]) -> bool:
    """Whether one unbroken rule runs under a header. Then it names a group, and is no first line of a wrapped name."""
    for rule in sorted(rule for rule in rules if 0 < rule.top - line.y < line.size * 1.2):
        if rule.left < left + 1:
            left = max(left, rule.right)
    return left > right - 1


def _shared_out(names: Level, free: list[int], columns: list[Column]) -> dict[Line, list[int]]:
    """Each name starts at its group's left edge, or stands over its middle. Empty if the names do neither."""
    starts = [place for line in names for place, n in enumerate(free) if abs(columns[n][0] - line.left) < 1]
    if len(starts) != len(names) or starts[0]:
        starts = [0]
        for line in names[:-1]:
            left = columns[free[starts[-1]]][0]
            misses = {
                end: abs((left + columns[free[end - 1]][1]) / 2 - line.middle)
                for end in range(starts[-1] + 1, len(free))
            }
            if not misses:
                return {}
            starts.append(min(misses, key=misses.__getitem__))
    return {line: free[start:end] for line, start, end in zip(names, starts, [*starts[1:], len(free)], strict=True)}


def _fill_between_rules(rows: list[Row], texts: list[list[str]], columns: list[Column], rules: list[Box]) -> bool:
    """Where every row is ruled off, a rule that skips a column shows a merged cell. False if there is none."""
    ys = [_height([line for lines in row.values() for line in lines]) for row in rows]
    between = [[rule for rule in rules if above < rule.top < below] for above, below in pairwise(ys)]
    if not all(between):
        return False
    is_filled = False
    for column, sides in enumerate(columns):
        cuts = [n for n, own in enumerate(between, 1) if any(a.left < sum(sides) / 2 < a.right for a in own)]
        for start, end in pairwise([0, *cuts, len(rows)]) if cuts else ():
            said = [row[column] for row in texts[start:end] if row[column]]
            if len(said) == 1 < end - start:
                is_filled = True
                for row in texts[start:end]:
                    row[column] = said[0]
    return is_filled


def _fill_merged_rows(rows: list[Row], texts: list[list[str]]) -> None:
    """A label that stands once for a group of rows, at its top or in its middle, is given to each of them."""
    labelled = [n for n, row in enumerate(rows) if 0 in row]
    if not 1 < len(labelled) < len(rows):
        return
    heights = [_height(rows[n][0]) for n in labelled]
    shared = [
        column
        for column in range(len(texts[0]))
        if [n for n, row in enumerate(rows) if column in row] == labelled
        and all(abs(_height(rows[n][column]) - y) < rows[n][0][0].size for n, y in zip(labelled, heights, strict=True))
    ]
    others = [[line for column, lines in row.items() if column not in shared for line in lines] for row in rows]
    if not all(others):
        return
    ys = [_height(lines) for lines in others]
    centred = _centred_groups(heights, ys, rows[labelled[0]][0][0].size)
    for label, group in zip(labelled, centred or map(range, labelled, [*labelled[1:], len(rows)]), strict=True):
        for n in group:
            for column in shared if centred else [c for c in shared if not c or not is_value(texts[label][c])]:
                texts[n][column] = texts[label][column]


def _height(lines: list[Line]) -> float:
    return (min(line.y for line in lines) + max(line.y for line in lines)) / 2


def _centred_groups(labels: list[float], rows: list[float], size: float) -> list[range]:
    groups, start = [], 0
    for label in labels:
        ends = [end for end in range(start, len(rows)) if abs((rows[start] + rows[end]) / 2 - label) < size * 0.3]
        if not ends:
            return []
        groups.append(range(start, ends[0] + 1))
        start = ends[0] + 1
    return groups if start == len(rows) else []


def _may_be_merged(row: list[str]) -> bool:
    """One value in a row of several columns may be meant for all of them. A tick is not."""
    values = [text for text in row[1:] if text]
    return len(row) > 2 and len(values) == 1 and is_value(values[0]) and len(values[0]) > 1
