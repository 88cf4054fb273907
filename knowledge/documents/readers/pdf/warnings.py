"""What a reader of the document should know about how it was read, with the pages."""

from collections import defaultdict
from enum import Enum
from itertools import groupby

MAX_RANGES = 60
MAX_TEXTS = 5


class Trouble(Enum):
    BROKEN = "{Pages} could not be read: the file is damaged there. Export or download it again."
    UNREAD = (
        "Text on {pages} could not be read, even by OCR. It may be unclear, or in a script that OCR doesn't know. "
        "Export the file again with its text and fonts, or add that text as another document."
    )
    NO_TEXT = "OCR found no text in the pictures on {pages}."
    SIGNS = "Some signs or lines on {pages} could not be read. Each is shown as \ufffd."
    OCR = "The text of {pages} comes from OCR. Check its values against the page."
    TABLE = "A table on {pages} has no ruling lines, and a value in it may be meant for several columns. Check it."
    STRUCK = "Struck-out text on {pages} was left out."
    PICTURES = "Any text inside the pictures on {pages} was not read."


class Warnings:
    def __init__(self) -> None:
        self.pages: defaultdict[Trouble, set[int]] = defaultdict(set)
        self._left_out: defaultdict[str, set[int]] = defaultdict(set)

    def add(self, trouble: Trouble, page: int) -> None:
        self.pages[trouble].add(page)

    def leave_out(self, texts: list[str], page: int) -> None:
        for text in texts:
            self._left_out[text[:60]].add(page)

    def notes(self) -> list[str]:
        self.pages[Trouble.SIGNS] -= self.pages[Trouble.UNREAD]
        listed = {trouble: _listed(self.pages[trouble]) for trouble in Trouble if self.pages[trouble]}
        notes = [trouble.value.format(pages=pages, Pages=pages.capitalize()) for trouble, pages in listed.items()]
        if self._left_out:
            texts = sorted(self._left_out, key=lambda text: -len(text) * len(self._left_out[text]))
            shown = ", ".join(f"“{text}”" for text in texts[:MAX_TEXTS]) + (", …" if texts[MAX_TEXTS:] else "")
            notes.append(
                f"Watermarks and side tabs on {_listed(set().union(*self._left_out.values()))} were left out: {shown}."
            )
        return notes


def _listed(pages: set[int]) -> str:
    """As in "pages 2, 5-9"."""
    runs = [[page for _, page in run] for _, run in groupby(enumerate(sorted(pages)), lambda pair: pair[1] - pair[0])]
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    more = sum(map(len, runs[MAX_RANGES:]))
    return f"page{'s' * (len(pages) > 1)} {', '.join(ranges[:MAX_RANGES])}" + (f" and {more} more" if more else "")
