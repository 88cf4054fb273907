"""Joins words into lines, with their superscripts, fractions and right-to-left text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import median

from knowledge.documents.blocks import raised
from knowledge.documents.readers.pdf.geometry import SYMBOL, UNREAD, Box, Line, Span, Word

BULLETS = f"•◦▪■●○‣*–◆◇►▶➢·{UNREAD}"
MARKER = re.compile(rf"(?:[{BULLETS}\-]|\(?(?:\d{{1,2}}|[a-z])[.)])(?= |$)")
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# These scripts put no spaces between words.
UNSPACED = "\u2e80-\u30ff\u3400-\u9fff\uff00-\uffef"
_SECTION_NUMBER = re.compile(r"\d+(\.\d+)+\.?")
_NUMBER = re.compile(r"[-+−±]?\d+([.,]\d+)?")
_UNKNOWN_BULLET = re.compile(rf"^{UNREAD} (?=(?:A |[^\W\d]{{2}}))")
# In right-to-left text, a unit stands to the left of its number, and the two look like one left-to-right phrase.
_UNIT_FIRST = re.compile(
    r"(?<![A-Za-z0-9] )(?<!\S)(Nm|[kcm]?[mgLVAW]|ml|bar|psi|rpm|k?Hz|[kM]Pa|Ah|°[CF]) (\d+(?:[.,]\d+)?)\b"
)
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
# The widest gap inside a line, in font sizes.
GAP = 0.9
_BAND = 6


def join_words(words: Iterable[Word], *, gap: float = GAP) -> list[Line]:
    """Lines from the top down. Columns and cells side by side are different lines."""
    runs = _runs(list(words), gap)
    lines = [_line(part) for part in _cut_at_columns(runs)]
    return [line for level in levels(lines) for line in level]


def levels(lines: list[Line]) -> list[list[Line]]:
    """The lines that share a baseline, from the top down and from left to right."""
    found: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: line.y):
        if found and line.y - found[-1][0].y < min(line.size, found[-1][0].size) * 0.35:
            found[-1].append(line)
        else:
            found.append([line])
    return [sorted(level, key=lambda line: line.left) for level in found]


def is_right_to_left(spans: Iterable[Span]) -> bool:
    text = "".join(span.text for span in spans)
    return not text.isascii() and len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text)) * 0.4


def with_upright_headers(words: list[Word], turn: int, table: Iterable[Word] = ()) -> list[Word]:
    """Turned phrases in a row, each over a column of text, become narrow upright words at their feet."""
    for side in (1, 3):
        own = [word for word in words if word.turn == (turn + side) % 4]
        feet: defaultdict[int, list[Line]] = defaultdict(list)
        for line in join_words(own):
            feet[round(line.box.turned(-side).bottom / _BAND)].append(line)
        for row in feet.values():
            boxes = [line.box.turned(-side) for line in row]
            under = [w for w in (*words, *table) if w.turn == turn and 0 < w.y - boxes[0].bottom < w.size * 12]
            is_over = [
                any(abs(w.middle - box.centre[0]) < w.size and w.width < w.size * 3 for w in under) for box in boxes
            ]
            if sum(is_over) < max(2, len(row) / 2):
                continue
            words = [w for w in words if w not in own or not any(line.box.holds(*w.box.centre) for line in row)]
            for line, box in zip(row, boxes, strict=True):
                x = box.centre[0]
                words.append(Word(line.text, x - 1, x + 1, box.bottom, line.size, line.is_bold, turn, True, line.order))
    return words


def with_fractions(words: list[Word], rules: list[Box]) -> list[Word]:
    """Makes one word of the numbers over and under a fraction's bar."""
    numbers = [word for word in words if word.text.isdigit()]
    for bar in [rule for rule in rules if not rule.height and rule.width < 40][: 500 if numbers else 0]:
        x, y = bar.centre
        near = [n for n in numbers if abs(n.middle - x) < 1.5 and abs(n.y - n.size * 0.35 - y) < n.size * 1.1]
        if len(near) != 2:
            continue
        over, under = sorted(near, key=lambda word: word.y)
        if not over.y <= y < under.y or bar.width > max(over.width, under.width) + over.size * 0.7:
            continue
        # An underlined number in a column has no text beside it at the height of its line.
        beside = (w for w in words if over.y + 1 < w.y < under.y - 1 and abs(w.middle - x) < w.width / 2 + w.size * 2.5)
        if neighbour := next(beside, None):
            text = f"{over.text}/{under.text}"
            whole = replace(neighbour, text=text, left=bar.left, right=bar.right, is_spaced=True, order=over.order)
            words = [word for word in words if word is not over and word is not under] + [whole]
    return words


def with_icons(words: list[Word], symbols: list[Box]) -> list[Word]:
    """An icon inside a sentence becomes a word. As a hole, it would cut the line into two cells."""
    icons = []
    for before, after in pairwise(words) if symbols else ():
        size = after.size
        if abs(before.y - after.y) < size * 0.2 and size * GAP < after.left - before.right < size * 5:
            hole = after.box._replace(left=before.right, right=after.left)
            if any(hole.holds(*box.centre) and box.width > hole.width - size * 1.2 for box in symbols):
                left, right = hole.left + size * 0.2, hole.right - size * 0.2
                icons.append(replace(before, text=SYMBOL, left=left, right=right, is_spaced=True))
    return words + icons


class _Run:
    """Words on one line. `main` is a word on its baseline, in its full size."""

    def __init__(self, word: Word) -> None:
        self.words, self.main, self.right = [word], word, word.right

    def takes(self, word: Word, gap: float) -> bool:
        size = max(self.main.size, word.size)
        rise, space = abs(word.y - self.main.y) / size, (word.left - self.right) / size
        if rise > 0.3:
            is_script = min(self.main.size, word.size) < size * 0.9
            is_stacked = is_script and word.left > self.words[-1].left - size * 0.6 and self.words[-1].size < size * 0.9
            return rise < 0.62 and (space > -0.3 or is_stacked) and space < (0.6 if is_script else 0.15)
        if space > gap and len(self.words) == 1:
            first = self.words[0].text
            if MARKER.fullmatch(first) and first not in f"-–●○{UNREAD}" and word.text not in BULLETS:
                return space < 3
            if first in BULLETS or first == "-" or _SECTION_NUMBER.fullmatch(first):
                return space < 3 and any(map(str.isalpha, word.text)) and word.text not in "Xx"
        return space < gap

    def add(self, word: Word) -> None:
        for last in self.words[-3:]:
            # Some programs make type bold by printing it twice.
            if word.text == last.text and abs(word.left - last.left) + abs(word.y - last.y) < min(word.width / 2, 1.5):
                last.is_bold = True
                return
        is_after_marker = len(self.words) == 1 and self.main.text in BULLETS
        if word.size > self.main.size * 1.1 or is_after_marker:
            self.main = word
        self.words.append(word)
        self.right = max(self.right, word.right)


def _runs(words: list[Word], gap: float) -> list[_Run]:
    runs: list[_Run] = []
    bands: defaultdict[int, list[_Run]] = defaultdict(list)
    for word in sorted(words, key=lambda word: word.left):
        band, reach = int(word.y // _BAND), min(int(word.size // (_BAND * 1.6)) + 1, 20)
        near = (run for place in range(band - reach, band + reach + 1) for run in bands[place][-3:])
        start = word.left - max(word.size, 30) * 3
        if taking := [run for run in near if run.right > start and run.takes(word, gap)]:
            min(taking, key=lambda run: (round(abs(run.main.y - word.y)), -run.right)).add(word)
        else:
            runs.append(_Run(word))
            bands[band].append(runs[-1])
    return runs


def _cut_at_columns(runs: list[_Run]) -> Iterator[list[Word]]:
    """A full cell leaves little gap before the next. The rows around it show where that column starts."""
    first: dict[int, float] = {}
    for run in runs:
        first.setdefault(round(run.main.y), run.words[0].left)
    starts: defaultdict[int, list[float]] = defaultdict(list)
    for run in runs:
        if run.words[0].left > first[round(run.main.y)]:
            starts[round(run.words[0].left)].append(run.main.y)
    for run in runs:
        part = [run.words[0]]
        for before, word in pairwise(run.words):
            is_apart = word.left - before.right > word.size * 0.36 and not MARKER.fullmatch(before.text)
            if is_apart and sum(abs(y - word.y) < word.size * 6 for y in starts.get(round(word.left), ())) > 1:
                yield part
                part = []
            part.append(word)
        yield part


def _without_letter_spacing(words: list[Word]) -> list[Word]:
    """F U E L  T A N K is two words. A B C D and X X X X are none."""
    letters = [word.text for word in words]
    if len(words) < 4 or not all(len(text) == 1 and text.isalpha() for text in letters) or letters == sorted(letters):
        return words
    if len(set(letters)) < 3 or not set("".join(letters).lower()) & set("aeiouаеиоу"):
        return words
    gaps = [word.left - before.right for before, word in pairwise(words)]
    limit = median(gaps) + words[0].size * 0.15
    return [words[0], *(replace(word, is_spaced=gap > limit) for word, gap in zip(words[1:], gaps, strict=True))]


def _line(words: list[Word]) -> Line:
    lettered = [word for word in words if word.text not in BULLETS] or words
    largest = max(word.size for word in lettered)
    main = max(lettered, key=lambda word: len(word.text) * (1 if word.size > largest * 0.9 else 0.01))
    text = _UNKNOWN_BULLET.sub("• ", _text(_without_letter_spacing(words), main))
    if RIGHT_TO_LEFT.search(text):
        from bidi import get_display

        text = _text([replace(word, is_spaced=None) for word in words], main)
        # The algorithm that lays text out also brings it back to the order in which it is read.
        text = str(get_display(text, base_dir="R" if is_right_to_left(words) else "L"))
        text = _UNIT_FIRST.sub(r"\2 \1", text)
    is_bold = all(word.is_bold for word in lettered if any(map(str.isalpha, word.text))) and main.is_bold
    is_italic = all(word.is_italic for word in lettered)
    right = max(word.right for word in words)
    return Line(text, words[0].left, right, main.y, main.size, is_bold, words[0].order, is_italic=is_italic)


def _text(words: list[Word], main: Word) -> str:
    def shift(word: Word) -> int:
        """1 for a superscript, and -1 for a subscript."""
        rise = (main.y - word.y) / main.size
        if word.size < main.size * 0.9:
            return 1 if rise > 0.15 else -1 if rise < -0.07 else 0
        return 1 if rise > 0.25 and word.text not in BULLETS else 0

    text, right, place = "", words[0].left, 0
    while place < len(words):
        word = words[place]
        end = place + 1
        while shift(word) and end < len(words) and shift(words[end]):
            end += 1
        is_spaced = word.left - right > word.size * 0.14 if word.is_spaced is None else word.is_spaced
        # A superscript may be drawn after its line, and then the file's spaces don't hold around it.
        if place and (shift(word) or shift(words[place - 1])) and abs(word.left - right) < main.size * 0.08:
            is_spaced = False
        piece = word.text
        if shift(word):
            over, under = ("".join(w.text for w in words[place:end] if shift(w) == side) for side in (1, -1))
            rest = words[end : end + 2]
            is_small = any(w.size < main.size * 0.9 and w.text.lstrip("/⁄")[:1].isdigit() for w in rest)
            is_fraction = over.isdigit() and not under and is_small and rest[0].text[0] in "/⁄"
            if is_fraction:
                piece, is_spaced = over, True
            elif _NUMBER.fullmatch(over.rstrip("/⁄")) and _NUMBER.fullmatch(under.lstrip("/⁄")):
                # A fraction, or a tolerance such as +0.05/-0.02.
                piece, is_spaced = f"{over.rstrip('/⁄')}/{under.lstrip('/⁄')}", True
            else:
                piece = (under.translate(_LOWERED) if text[-1:].isdigit() and not is_spaced else under) + raised(over)
        text += " " * (is_spaced and bool(text)) + piece
        right, place = max(right, *(w.right for w in words[place:end])), end
    return text.replace("⁄", "/")
