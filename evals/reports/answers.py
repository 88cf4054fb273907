"""An answer on one line, for the reports that have no room for its layout."""

import re

from core.text import one_line

_RULE = re.compile(r":?-+:?")
_BAR = re.compile(r"(?<!\\)\|")


def answer_line(answer: str, limit: int = 200) -> str:
    """A Markdown table becomes “[Bolt, Torque; M6, 10 Nm; M8, 25 Nm]”."""
    lines, parts, at = answer[: limit * 10].splitlines(), [], 0
    while at < len(lines):
        end = at + 1
        if "|" in lines[at] and end < len(lines) and _is_rule(lines[end]):
            while end < len(lines) and "|" in lines[end]:
                end += 1
            rows = (", ".join(cell or "-" for cell in _cells(row)) for row in lines[at:end] if not _is_rule(row))
            parts.append(f"[{'; '.join(rows)}]")
        else:
            parts.append(lines[at])
        at = end
    return one_line(" ".join(parts), limit)


def _cells(row: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _BAR.split(row.strip().removeprefix("|").removesuffix("|"))]


def _is_rule(row: str) -> bool:
    """The line of dashes under a table's header."""
    return "|" in row and "--" in row and all(map(_RULE.fullmatch, _cells(row)))
