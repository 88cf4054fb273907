"""What every reader makes of a file: headings, paragraphs, lists and tables, in reading order."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

MAX_CHARS = 10_000_000
MAX_COLUMNS = 200
_RAISED = str.maketrans("0123456789+-−–()abcdefghijkn", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏⁿ")

# Called with the pages that are read, and the pages in all.
Progress = Callable[[int, int], object]


class Unreadable(Exception):
    """The message is shown after the file's name, as in “manual.pdf is encrypted”."""


@dataclass(frozen=True)
class Heading:
    level: int
    text: str
    page: int | None = None


@dataclass(frozen=True)
class Paragraph:
    text: str
    page: int | None = None


@dataclass(frozen=True)
class Items:
    """A list or a procedure. Each item starts with its bullet or number, and holds the items under it."""

    items: list[str]
    page: int | None = None


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    page: int | None = None


@dataclass(frozen=True)
class Passage:
    """A chunk that is not stored yet."""

    title: str
    text: str
    page: int | None = None
    chunk_id: str = ""
    from_ocr: bool = False


Block = Heading | Paragraph | Items | Table


@dataclass
class Content:
    """A file that came already chunked has `passages` in place of `blocks`."""

    title: str = ""
    blocks: list[Block] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ocr_pages: set[int] = field(default_factory=set)


def check_length(chars: int) -> None:
    if chars > MAX_CHARS:
        raise Unreadable(f"holds over {MAX_CHARS:,} characters of text. Split it into smaller files.")


def squeezed(text: str) -> str:
    return " ".join(text.replace("\xad", "").split())


def raised(text: str) -> str:
    """A superscript. Left as plain digits, 10³ would read as 103."""
    bare = text.strip()
    if re.fullmatch(r"[-+−–(]?(?:\d+(?:, ?\d+)*|[a-kn])[-+)]?|[-+−]", bare):
        return text.translate(_RAISED)
    if bare == "o":
        return text.replace("o", "°")
    # Ordinals and signs such as ® are clear as they are.
    return text.replace(bare, f"^({bare})") if re.match(r"[-+−±]?\d", bare) else text


def tabulate(grid: Iterable[list[str]], page: int | None = None) -> list[Block]:
    """A table from its cells, where a merged cell is repeated in each place that it covers."""
    rows, chars = [], 0
    for row in grid:
        if len(row) > MAX_COLUMNS:
            raise Unreadable(f"has a table of over {MAX_COLUMNS} columns. Split the table.")
        check_length(chars := chars + sum(len(cell) + 3 for cell in row))
        if any(row):
            rows.append([squeezed(cell) for cell in row])
    start = next((place for place, row in enumerate(rows) if len(set(row) - {""}) > 1), len(rows))
    # An empty corner leaves a header of two columns with one word.
    if start and len(rows[start - 1]) == 2 and not rows[start - 1][0]:
        start -= 1
    captions: list[Block] = [Paragraph(next(filter(None, row), ""), page) for row in rows[:start]]
    if not (rows := rows[start:]):
        return captions
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    # "Oil capacity | 1.7 L" is a row of values: over the other rows it would mislead.
    if len(rows) == 1 or (width == 2 and re.match(r"\d|\D*\d.{20}", rows[0][1])):
        rows.insert(0, [""] * width)
    return [*captions, Table(rows[0], rows[1:], page)]


def header_names(rows: list[list[str]]) -> list[str]:
    """One name a column from several rows of headers, as in "Laden, Rear"."""
    return [", ".join(dict.fromkeys(filter(None, names))) for names in zip(*rows, strict=True)]


def table_row(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def as_text(block: Block) -> str:
    match block:
        case Items(items):
            return "\n".join(items)
        case Table(header, rows):
            return "\n".join([table_row(header), "|" + "---|" * len(header), *map(table_row, rows)])
        case _:
            return block.text
