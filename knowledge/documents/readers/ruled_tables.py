"""Pandoc's tables, whose columns are marked by runs of dashes, rewritten as pipe tables."""

import re
from bisect import bisect_right

from knowledge.documents.blocks import MAX_COLUMNS, Table, as_text

_COLUMNS = re.compile(rf" *-{{3,}}(?: +-{{3,}}){{1,{MAX_COLUMNS}}} *")
_BORDER = re.compile(r" *-{3}[- ]*")
_CELL = re.compile(r"\S+(?: \S+)*")


def with_pipe_tables(text: str) -> str:
    lines, kept, place = text.split("\n"), [""], 0
    while place < len(lines):
        if not (_COLUMNS.fullmatch(lines[place]) and kept[-1].strip()):
            kept.append(lines[place])
            place += 1
            continue
        starts = [run.start() for run in re.finditer("-+", lines[place])]
        header = _row([kept.pop()], starts)
        # Under a top border, rows may take several lines, and empty lines part them.
        if is_tall := bool(_BORDER.fullmatch(kept[-1])):
            kept.pop()
        end = place + 1
        while end < len(lines) and not _BORDER.fullmatch(lines[end]) and (is_tall or lines[end].strip()):
            end += 1
        body = "\n".join(line.rstrip() for line in lines[place + 1 : end])
        rows = [_row(row.split("\n"), starts) for row in body.split("\n\n" if "\n\n" in body else "\n")]
        kept += ["", as_text(Table(header, rows)), ""]
        place = end + 1
    return "\n".join(kept[1:])


def _row(lines: list[str], starts: list[int]) -> list[str]:
    cells: list[list[str]] = [[] for _ in starts]
    for line in lines:
        for cell in _CELL.finditer(line):
            # By its middle, since columns are seldom typed exactly under their dashes.
            middle = min((cell.start() + cell.end()) // 2, cell.start() + 6)
            cells[max(bisect_right(starts, middle) - 1, 0)].append(cell[0])
    return [" ".join(cell) for cell in cells]
