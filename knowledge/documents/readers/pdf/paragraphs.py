"""Makes paragraphs, lists and tables of the parts between headings, and joins those that go on over a page's end."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from knowledge.documents.blocks import Block, Heading, Items, Paragraph, Table, squeezed, tabulate
from knowledge.documents.readers.pdf.geometry import UNREAD, Grid, Line, Sheet
from knowledge.documents.readers.pdf.headings import Stretch
from knowledge.documents.readers.pdf.hyphens import is_broken, run_on
from knowledge.documents.readers.pdf.lines import BULLETS, MARKER
from knowledge.documents.readers.pdf.table_rows import is_value

# Lines further apart than this many times their size are different paragraphs, unless the whole page is spaced so.
LEADING = 1.6
_BULLET = re.compile(f"^[{BULLETS}] (?=.*[^\\W\\d]{{3}})")
_FOOTNOTE = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹]")


def make_blocks(parts: Iterable[Heading | Stretch]) -> list[Block]:
    made: list[Block] = []
    last: Stretch | None = None
    for part in parts:
        if isinstance(part, Heading):
            made.append(part)
            last = None
        elif part.parts:
            blocks = list(_blocks(part))
            if last and made and blocks and last.sheet.page < part.sheet.page:
                _go_on(made, blocks, last, part)
            made += blocks
            last = part
    return made


def _go_on(made: list[Block], blocks: list[Block], last: Stretch, stretch: Stretch) -> None:
    before, after = made[-1], blocks[0]
    ending, start = last.parts[-1], stretch.parts[0]
    if isinstance(before, Table) and isinstance(ending, Grid) and isinstance(start, Grid):
        _widen(start, ending)
        if _is_continued(before, ending, start):
            rows = [[squeezed(cell) for cell in row] for row in start.rows]
            rows = rows[rows[0] == before.header :]
            # A cell that is merged over the page's end has its text on the first page.
            for row in rows if before.rows else ():
                if row[0]:
                    break
                row[0] = before.rows[-1][0]
            blocks[: len(tabulate(start.rows))] = [Table(before.header, rows, stretch.sheet.page)] if rows else []
        elif isinstance(after, Table) and any(after.header) and _starts_with_values(start):
            blocks[0] = Table([""] * len(after.header), [after.header, *after.rows], after.page)
        return
    # A block has one page, which says whether it came from OCR.
    if last.sheet.from_ocr != stretch.sheet.from_ocr:
        return
    match before, after:
        case Items(), Items() if before.items[0][0].isdigit() and re.match(r"(?!1\D)\d", after.items[0]):
            made[-1] = replace(before, items=before.items + after.items)
        case Paragraph(), Paragraph() if _is_unfinished(before.text, after.text):
            made[-1] = replace(before, text=run_on([before.text, after.text]))
        case Items(), Paragraph() if _is_unfinished(before.items[-1], after.text):
            made[-1] = replace(before, items=[*before.items[:-1], run_on([before.items[-1], after.text])])
        case _:
            return
    del blocks[0]


def _widen(start: Grid, ending: Grid) -> None:
    """Gives the rest of a table the columns that are empty on its page."""
    places = [next((n for n, x in enumerate(ending.columns) if abs(x - own) < 6), -1) for own in start.columns]
    if -1 not in places and 1 < len(set(places)) == len(places) < len(ending.columns):
        columns = range(len(ending.columns))
        start.rows = [[row[places.index(n)] if n in places else "" for n in columns] for row in start.rows]
        start.columns = ending.columns


def _starts_with_values(grid: Grid) -> bool:
    """Whether its first row is like its second, and so no header."""
    first, second = ([is_value(cell) for cell in row] for row in (grid.rows * 2)[:2])
    return not grid.has_header and any(first) and first == second


def _is_continued(table: Table, ending: Grid, start: Grid) -> bool:
    if len(ending.columns) != len(start.columns):
        return False
    if [squeezed(cell) for cell in start.rows[0]] == table.header:
        return True
    # Facing pages have different margins, so the columns are compared by their distances.
    shifts = [x - other for x, other in zip(ending.columns, start.columns, strict=True)]
    has_values = [any(map(is_value, row)) for row in start.rows]
    is_headed = start.has_header or (not has_values[0] and len(has_values) > 1 and all(has_values[1:]))
    return max(shifts) - min(shifts) < ending.box.width * 0.15 and not is_headed


def _is_unfinished(before: str, after: str) -> bool:
    if MARKER.match(after) and not is_broken(before, after):
        return False
    goes_on = after[0].islower() or (after[0].isdigit() and before[-1].islower()) or is_broken(before, after)
    return goes_on and before[-1] not in ".:!?"


def _blocks(stretch: Stretch) -> Iterator[Block]:
    page = stretch.sheet.page
    for is_table, run in groupby(stretch.parts, lambda part: isinstance(part, Grid)):
        if is_table:
            yield from (block for grid in run if isinstance(grid, Grid) for block in tabulate(grid.rows, page))
        else:
            lines = [line for line in run if isinstance(line, Line)]
            yield from _prose(_stacks(lines, _leading(stretch.sheet)), page)


def _leading(sheet: Sheet) -> float:
    pairs = pairwise(sheet.lines)
    steps = Counter(
        round((b.y - a.y) / b.size, 1) for a, b in pairs if a.width > a.size * 25 and a.text[-1] not in ".。"
    )
    usual, count = steps.most_common(1)[0] if steps else (0, 0)
    return max(LEADING, min(usual, 2.4) * 1.1 if count > 1 else 0)


def _stacks(lines: list[Line], leading: float) -> list[list[Line]]:
    """Lines that stand under one another."""
    stacks: list[list[Line]] = []
    for line in lines:
        last = stacks[-1][-1] if stacks else None
        if last and last.left < line.right and line.left < last.right and 0 < line.y - last.y < last.size * leading:
            stacks[-1].append(line)
        else:
            stacks.append([line])
    return stacks


def _prose(stacks: list[list[Line]], page: int) -> Iterator[Block]:
    paragraphs: list[tuple[Line, str]] = []
    for before, stack in pairwise([[], *stacks]):
        found = list(_paragraphs(stack))
        # The text goes on at the top of the next column, or after a wide line spacing.
        if before and _is_unfinished(paragraphs[-1][1], found[0][1]):
            is_next_column = stack[0].y < before[-1].y and len(before) > 1
            if is_next_column or is_broken(paragraphs[-1][1], found[0][1]):
                paragraphs[-1] = paragraphs[-1][0], run_on([paragraphs[-1][1], found.pop(0)[1]])
        paragraphs += found
    items: list[str] = []
    marker: Line | None = None
    for first, whole in paragraphs:
        text = _BULLET.sub("- ", whole)
        if not text.strip(f"{UNREAD} \n"):
            continue
        if items and marker and first.y > marker.y and first.left > marker.left + first.size / 2:
            items[-1] += f"\n  {text}"
        elif MARKER.match(text):
            items.append(text)
            marker = first
        else:
            yield from [Items(items, page)] if items else []
            yield Paragraph(text, page)
            items = []
    yield from [Items(items, page)] if items else []


def _paragraphs(stack: list[Line]) -> Iterator[tuple[Line, str]]:
    edge = max(line.right for line in stack)
    first, parts = stack[0], [stack[0].text]
    for before, line in pairwise(stack):
        # The next word would have fitted, so the line was ended on purpose.
        word = line.width * (min(len(line.text.split()[0]), 20) + 1) / len(line.text)
        is_ended = before.right + word * 1.3 < edge or before.width < before.size * 14
        is_item = MARKER.match(line.text) and (is_ended or MARKER.match(first.text) or before.text[-1] in ".:")
        is_answer = MARKER.match(first.text) and before.text.endswith("?")
        if (is_item and not is_broken(before.text, line.text)) or is_answer:
            yield first, run_on(parts)
            first, parts = line, [line.text]
        else:
            # A number stays with its unit, and with the words that lead to it.
            is_value_cut = before.text[-1].isdigit() and re.match(r"(?:[°%]|Nm|Hz|[A-Z]\b)", line.text)
            is_led = before.text[-1].islower() and line.text[0].isdigit() and before.right + word * 2.5 > edge
            is_new = is_ended and not (line.text[0].islower() or is_value_cut or is_led)
            parts.append(f"\n{line.text}" if is_new or _FOOTNOTE.match(line.text) else line.text)
    yield first, run_on(parts)
