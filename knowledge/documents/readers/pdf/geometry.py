"""What stands on a page, and where.

Lengths are in points, and y runs down the page. Text may run in four directions. A `turn` counts the quarter turns
clockwise that bring it upright, and a word is measured as it stands after those turns.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

# Stands for a sign or a line that can't be read, so that the text around it is never joined.
UNREAD = "\ufffd"
# Stands for a drawn tick or icon.
SYMBOL = "[symbol]"


class Box(NamedTuple):
    """A rectangle. A ruling line is one with no height or no width."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def meets(self, other: Box) -> bool:
        return (
            self.left < other.right and other.left < self.right and self.top < other.bottom and other.top < self.bottom
        )

    def grown(self, by: float) -> Box:
        return Box(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def turned(self, turns: int) -> Box:
        box = self
        for _ in range(turns % 4):
            box = Box(-box.bottom, box.left, -box.top, box.right)
        return box


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


@dataclass(slots=True, eq=False)
class Span:
    """Text that stands together on one line. `y` is its baseline."""

    text: str
    left: float
    right: float
    y: float
    size: float
    is_bold: bool = False
    is_italic: bool = field(default=False, kw_only=True)

    @property
    def box(self) -> Box:
        return Box(self.left, self.y - self.size * 0.75, self.right, self.y + self.size * 0.2)

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2

    @property
    def width(self) -> float:
        return self.right - self.left


@dataclass(slots=True, eq=False)
class Word(Span):
    turn: int = 0
    # Whether a space comes before it. None if the file doesn't say, which leaves it to the gap.
    is_spaced: bool | None = None
    # Its place in the order in which the file draws its text.
    order: int = 0

    def box_at(self, turn: int) -> Box:
        return self.box if turn == self.turn else self.box.turned(turn - self.turn)


@dataclass(slots=True, eq=False)
class Line(Span):
    order: int = 0


@dataclass
class Ink:
    """A page as it is drawn. Its boxes are measured with no turn."""

    box: Box
    # The turn at which a viewer shows the page.
    upright: int = 0
    words: list[Word] = field(default_factory=list)
    rules: list[Box] = field(default_factory=list)
    fills: list[Box] = field(default_factory=list)
    # Small shapes and pictures, such as a tick.
    symbols: list[Box] = field(default_factory=list)
    pictures: list[Box] = field(default_factory=list)
    # Words in a font that doesn't say which letters it draws.
    garbled: list[Word] = field(default_factory=list)
    watermarks: list[str] = field(default_factory=list)
    has_struck_text: bool = False
    from_ocr: bool = False


@dataclass(eq=False)
class Grid:
    """A table. A merged cell's text is repeated in each place that it covers."""

    box: Box
    rows: list[list[str]]
    # The middle of each column.
    columns: list[float]
    # Whether the first row is set apart as a header. If not, the table may go on from the page before.
    has_header: bool
    # Whether a value may belong to more cells than it stands in, with no ruling lines to tell.
    is_doubtful: bool = False
    order: int = 0


Part = Line | Grid


@dataclass
class Sheet:
    """The part of a page that is read at one turn. Most pages are one sheet."""

    page: int
    box: Box
    parts: list[Part]
    # Horizontal ones only.
    rules: list[Box]
    from_ocr: bool = False
    # A few turned words, such as a drawing's labels. They are no headings.
    is_aside: bool = False

    @property
    def lines(self) -> list[Line]:
        return [part for part in self.parts if isinstance(part, Line)]


def body_size(spans: Iterable[Span]) -> float:
    """The size that most of the letters have."""
    letters: Counter[float] = Counter()
    for span in spans:
        letters[span.size] += len(span.text)
    return max(letters, key=letters.__getitem__, default=10)
