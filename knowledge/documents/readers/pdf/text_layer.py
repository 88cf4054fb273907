"""Reads a page's letters with PDFium, and joins them into words. Struck, hidden and watermark text is left out."""

from __future__ import annotations

import ctypes
import math
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from knowledge.documents.readers.pdf.drawings import Marks, address, colour, is_overprint, read_drawings
from knowledge.documents.readers.pdf.geometry import UNREAD, Box, Ink, Word, around, body_size
from knowledge.documents.readers.pdf.lines import RIGHT_TO_LEFT

# Text within this many degrees of a quarter turn is level. A scan's text layer is a little askew.
LEVEL = 8
# A page with no text and this many curves may have its letters drawn as outlines.
OUTLINES = 20
# How far above the baseline a line through the letters is, in font sizes.
WAIST = 0.33
_PLAIN_WORD = re.compile(r"[A-Za-z0-9][A-Za-z0-9.,:]+(?![\u0335\u0336])")
_BOLD = re.compile(r"bold|black|heavy|demi|-medi$|^(\w+\+)?cmbx", re.I)
_PICTORIAL = re.compile(r"symbol|dings|dingbats", re.I)
_ODD_SIGNS = frozenset("!\"#$%&'*;<>?@[\\]^`{}~")
# These fonts put their signs at private code points, from U+F000.
_SYMBOL = dict(zip("±°W£³´-»¹mDadpl·¸¥Ö®+=<>", "±°Ω≤≥×−≈≠µΔαδπλ•÷∞√→+=<>", strict=True))
_WINGDINGS = dict(zip("üûþýlnu§¨o¡àè", "✓✗☑☒●■◆▪☐☐○→→", strict=True))


@dataclass(eq=False)
class Style:
    """What the letters of one text object share."""

    font: str
    size: float
    angle: float
    turn: int
    is_slanted: bool
    is_bold: bool
    is_italic: bool
    is_pale: bool
    is_invisible: bool
    is_watermark: bool
    place: int


@dataclass(slots=True)
class Letter:
    text: str
    left: float
    right: float
    y: float
    style: Style
    follows_space: bool
    is_unmapped: bool
    # Where PDFium has put a line break, it may have dropped a space.
    follows_break: bool
    is_struck: bool = False


def read_page(page: pdfium.PdfPage, marks: Marks) -> Ink:
    left, bottom, right, top = page.get_bbox()
    ink = Ink(Box(left, -top, right, -bottom), upright=page.get_rotation() // 90)
    read_drawings(page, ink, marks)
    with closing(page.get_textpage()) as text:
        letters = _visible(list(_letters(text, marks, _crossed_heights(ink, marks))), ink)
    _strike(letters, ink, marks)
    _close_up(letters)
    garbled = _garbled_fonts(letters)
    styled = list(_words([letter for letter in letters if not letter.style.is_slanted], ink, garbled))
    slanted = list(_slanted([letter for letter in letters if letter.style.is_slanted], ink.upright))
    for word, style in _without_watermarks(styled, slanted, ink):
        if ink.box.holds(*word.box_at(0).centre):
            (ink.garbled if style.font in garbled else ink.words).append(word)
    if marks.curves > OUTLINES and sum(len(word.text) for word in ink.words) < min(marks.curves / 4, 80):
        ink.pictures.append(ink.box)
    return ink


def _letters(text: pdfium.PdfTextPage, marks: Marks, crossed: set[int]) -> Iterator[Letter]:
    """Asking PDFium about each letter is slow. So a plain word comes as one letter, unless a line may cross it."""
    handle, styles = text.raw, {}
    rect, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    codes = [raw.FPDFText_GetUnicode(handle, index) for index in range(text.count_chars())]
    chars = "".join([chr(code) if code < 0x110000 else UNREAD for code in codes])
    plain = {word.start(): word.end() for word in _PLAIN_WORD.finditer(chars)}
    follows_space, follows_break, end = False, False, 0
    for index, char in enumerate(chars):
        if index < end:
            continue
        is_unmapped = char != " " and raw.FPDFText_HasUnicodeMapError(handle, index) == 1
        if char.isspace() and not is_unmapped:
            # PDFium adds line breaks of its own, even around a superscript.
            follows_space |= char not in "\r\n"
            follows_break |= char in "\r\n"
            continue
        if not (key := address(thing := raw.FPDFText_GetTextObject(handle, index))):
            continue
        if key not in styles:
            styles[key] = _style(handle, index, thing, marks.places.get(key, -1))
        style = styles[key]
        if not "!" <= char <= "~":
            is_hyphen = char in "\x02\ufffe\xad" and raw.FPDFText_IsHyphen(handle, index) == 1
            char = "-" if is_hyphen else _spelled(char, style.font)
        raw.FPDFText_GetLooseCharBox(handle, index, rect)
        raw.FPDFText_GetCharOrigin(handle, index, x, y)
        if style.is_slanted:
            left, right, base = x.value, x.value, -y.value
        elif style.turn:
            left, base, *_ = Box(x.value, -y.value, x.value, -y.value).turned(style.turn)
            right = Box(rect.left, -rect.top, rect.right, -rect.bottom).turned(style.turn).right
        else:
            left, right, base = x.value, rect.right, -y.value
            last = plain.get(index, 0) - 1
            if last > 0 and not is_unmapped and (base - style.size * WAIST) // 1 not in crossed:
                raw.FPDFText_GetLooseCharBox(handle, last, rect)
                is_compact = 0 < rect.right - left < (last + 1 - index) * style.size * 0.75
                if is_compact and address(raw.FPDFText_GetTextObject(handle, last)) == key:
                    char, right, end = chars[index : last + 1], rect.right, last + 1
        if char and style.size and math.isfinite(left + right + base + style.size):
            is_unmapped |= char == UNREAD
            yield Letter(char, left, max(left, right), base, style, follows_space, is_unmapped, follows_break)
            follows_space = follows_break = False
    # Some programs make type bold by printing it twice. PDFium gives no letters for the second print.
    for style in styles.values():
        again = marks.texts.get(style.place + 1)
        if again and address(again) not in styles and style.place in marks.texts:
            style.is_bold |= is_overprint(marks.texts[style.place], again)


def _crossed_heights(ink: Ink, marks: Marks) -> set[int]:
    boxes = [rule for rule in ink.rules if rule.width] + marks.slashes + marks.strikeouts
    boxes += [box for _, box in marks.patches]
    return {y for box in boxes if box.height < 100 for y in range(int(box.top) - 4, int(box.bottom) + 4)}


def _spelled(char: str, font: str) -> str:
    if "\uf020" <= char <= "\uf0ff":
        signs = _SYMBOL if "symbol" in font.lower() else _WINGDINGS if font.lower().endswith("wingdings") else {}
        return signs.get(chr(ord(char) - 0xF000), UNREAD)
    if "\ufb00" <= char <= "\ufdff" or "\ufe70" <= char <= "\ufefc" or "\u2f00" <= char <= "\u2fdf":
        spelled = unicodedata.normalize("NFKC", char).strip()
        # Letters are kept from left to right until their line is whole.
        return spelled[::-1] if RIGHT_TO_LEFT.match(char) else spelled
    if char in "\xad\u2010\u2011":
        return "-"
    return {"Cc": UNREAD, "Co": UNREAD, "Cn": UNREAD, "Cf": ""}.get(unicodedata.category(char), char)


def _style(handle: Any, index: int, thing: Any, place: int) -> Style:
    raw.FPDFText_GetMatrix(handle, index, matrix := raw.FS_MATRIX())
    name = ctypes.create_string_buffer(256)
    raw.FPDFText_GetFontInfo(handle, index, name, len(name), None)
    font = name.value.decode("latin-1")
    size = raw.FPDFText_GetFontSize(handle, index)
    angle = math.degrees(math.atan2(matrix.b, matrix.a)) + (180 if size < 0 else 0)
    angle = angle if math.isfinite(angle) else 0
    mode = raw.FPDFTextObj_GetTextRenderMode(thing)
    is_outline = mode == raw.FPDF_TEXTRENDERMODE_STROKE
    lightness, opacity = colour(thing)
    return Style(
        font=font or str(address(raw.FPDFTextObj_GetFont(thing))),
        size=round(abs(size) * math.hypot(matrix.c, matrix.d), 1),
        angle=angle,
        turn=round(angle / 90) % 4,
        is_slanted=LEVEL < angle % 90 < 90 - LEVEL,
        is_bold=bool(_BOLD.search(font))
        or mode == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
        or raw.FPDFText_GetFontWeight(handle, index) >= 600,
        is_italic="italic" in font.lower() or "oblique" in font.lower(),
        is_pale=is_outline or opacity < 0.7 or 0.55 < lightness < 0.98,
        is_invisible=mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or (opacity == 0 and not is_outline),
        is_watermark=_is_tagged_watermark(thing),
        place=place,
    )


def _is_tagged_watermark(thing: Any) -> bool:
    for number in range(raw.FPDFPageObj_CountMarks(thing)):
        value = (ctypes.c_ushort * 32)()
        mark = raw.FPDFPageObj_GetMark(thing, number)
        raw.FPDFPageObjMark_GetParamStringValue(mark, b"Subtype", value, ctypes.sizeof(value), ctypes.c_ulong())
        if bytes(value).startswith("Watermark".encode("utf-16-le")):
            return True
    return False


def _visible(letters: list[Letter], ink: Ink) -> list[Letter]:
    """Invisible text over a picture is a scanner's OCR. Anywhere else, no reader of the page sees it."""
    visible = [letter for letter in letters if not letter.style.is_invisible]
    is_scan = sum(picture.area for picture in ink.pictures) > ink.box.area * 0.25
    ink.from_ocr = is_scan and sum(len(a.text) for a in visible) < sum(len(a.text) for a in letters) / 2
    return letters if ink.from_ocr else visible


def _strike(letters: list[Letter], ink: Ink, marks: Marks) -> None:
    for before, letter in pairwise(letters):
        if letter.text in ("\u0335", "\u0336"):
            before.is_struck = letter.is_struck = True
    if not (ink.rules or marks.slashes or marks.strikeouts or marks.patches):
        return
    for turn in {letter.style.turn for letter in letters}:
        level = sorted((a for a in letters if a.style.turn == turn and not a.style.is_slanted), key=_waist)
        waists = [_waist(letter) for letter in level]
        for box in (box.turned(turn) for box in marks.strikeouts):
            for letter in level[bisect_left(waists, box.top - 2) : bisect_right(waists, box.bottom + 2)]:
                letter.is_struck |= box.left < (letter.left + letter.right) / 2 < box.right
        # A value may be corrected by a white patch, with the new value printed on it.
        for place, box in ((place, box.turned(turn)) for place, box in marks.patches):
            for letter in level[bisect_left(waists, box.top) : bisect_right(waists, box.bottom)]:
                if 0 <= letter.style.place < place and box.height < letter.style.size * 4:
                    letter.is_struck |= box.left < (letter.left + letter.right) / 2 < box.right
        for drawn in [*ink.rules, *marks.slashes]:
            box = drawn.turned(turn)
            y = box.centre[1]
            crossed = [
                letter
                for letter in (level[bisect_left(waists, y - 6) : bisect_right(waists, y + 6)] if box.width else ())
                if box.left < (letter.left + letter.right) / 2 < box.right
                and abs(_waist(letter) - y) < letter.style.size * 0.19
                and box.height < letter.style.size * 1.5
            ]
            if crossed and _ends_with(box, crossed):
                for letter in crossed:
                    letter.is_struck = True
                if drawn in ink.rules:
                    ink.rules.remove(drawn)


def _waist(letter: Letter) -> float:
    return letter.y - letter.style.size * WAIST


def _ends_with(line: Box, crossed: list[Letter]) -> bool:
    """A table's border or a wire may run through text too, but it goes on past the text."""
    size = crossed[0].style.size
    left, right = min(letter.left for letter in crossed), max(letter.right for letter in crossed)
    is_row = len({letter.text for letter in crossed}) > 4 and right - left > line.width * 0.6
    is_level = max(letter.y for letter in crossed) - min(letter.y for letter in crossed) < size * 0.2
    return (left - line.left < size and line.right - right < size) or (is_row and is_level)


def _garbled_fonts(letters: list[Letter]) -> set[str]:
    """Fonts whose words need OCR. A lone unknown sign, such as a bullet, is not worth that."""
    total, odd = Counter[str](), Counter[str]()
    for letter in letters:
        total[letter.style.font] += len(letter.text)
    kinds: defaultdict[str, set[str]] = defaultdict(set)
    for before, letter in pairwise(letters):
        if letter.style.font == before.style.font and not letter.follows_space:
            if letter.is_unmapped:
                odd[letter.style.font] += 3
            elif letter.text in _ODD_SIGNS and letter.text != before.text and total[letter.style.font] > 40:
                odd[letter.style.font] += 1
                kinds[letter.style.font].add(letter.text)
    return {
        font
        for font, count in odd.items()
        if count > total[font] * 0.25
        and not _PICTORIAL.search(font)
        and (len(kinds[font]) > 6 or count > total[font] / 2)
    }


def _close_up(letters: list[Letter]) -> None:
    """The text after struck text starts in its place, so that the hole doesn't cut the line in two."""
    start: Letter | None = None
    for last, letter in pairwise(letters):
        size = letter.style.size
        if last.is_struck and abs(letter.y - last.y) < size * 0.3 and last.left < letter.left < last.right + size * 0.6:
            start = start or last
            if not letter.is_struck and not RIGHT_TO_LEFT.match(letter.text):
                letter.left = start.left + size * 0.15
        else:
            start = None


def _words(letters: list[Letter], ink: Ink, garbled: set[str]) -> Iterator[tuple[Word, Style]]:
    run: list[Letter] = []
    is_spaced: bool | None = None
    for order, letter in enumerate(letters):
        if run:
            last, style = run[-1], letter.style
            is_level = style.turn == last.style.turn and abs(letter.y - last.y) < style.size * 0.1
            # Right-to-left letters come in either order.
            is_mirrored = letter.text >= "\u0590" and bool(RIGHT_TO_LEFT.match(letter.text))
            gap = max(letter.left - last.right, last.left - letter.right) / style.size
            is_next = is_level and gap < 0.6 and (is_mirrored or letter.left > last.left - style.size * 0.3)
            is_alike = style is last.style or (
                (style.font, style.size, style.is_pale) == (last.style.font, last.style.size, last.style.is_pale)
                and not (style.is_watermark or last.style.is_watermark)
            )
            if letter.follows_space or not (is_next and is_alike and gap < 0.2) or letter.is_struck != last.is_struck:
                yield from _word(run, is_spaced, order, ink, garbled)
                is_beside = abs(letter.y - last.y) < style.size * 0.6 and letter.left > last.left
                is_known = (is_next or (is_beside and letter.follows_space)) and not (is_mirrored or last.is_struck)
                is_known &= letter.follows_space or not letter.follows_break
                # PDFium may put a space between two letters that touch, as where a link ends.
                is_touching = abs(letter.left - last.right) < 0.1 and not style.is_invisible
                run, is_spaced = [], (letter.follows_space and not is_touching) if is_known else None
        run.append(letter)
    yield from _word(run, is_spaced, len(letters), ink, garbled) if run else ()


def _word(
    run: list[Letter], is_spaced: bool | None, order: int, ink: Ink, garbled: set[str]
) -> Iterator[tuple[Word, Style]]:
    style = run[0].style
    if run[0].is_struck:
        ink.has_struck_text = True
        return
    if len(run) > 1 and any(RIGHT_TO_LEFT.match(letter.text) for letter in (run[0], run[len(run) // 2], run[-1])):
        run.sort(key=lambda letter: round(letter.left, 1))
    text = "".join(UNREAD if letter.is_unmapped or style.font in garbled else letter.text for letter in run)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    right = max(letter.right for letter in run)
    word = Word(text, run[0].left, right, run[0].y, style.size, style.is_bold, style.turn, is_spaced, order)
    word.is_italic = style.is_italic
    yield word, style


def _slanted(letters: list[Letter], upright: int) -> Iterator[tuple[Word, Style]]:
    """Each slanted phrase as one narrow upright word where it starts, which is over its column in a table's header."""

    def baseline(letter: Letter) -> int:
        angle = math.radians(letter.style.angle)
        return round((letter.left * math.sin(angle) + letter.y * math.cos(angle)) / 3 + 0.137)

    for _, group in groupby(letters, baseline):
        run = list(group)
        for last, letter in pairwise(run):
            # A space that PDFium dropped was a text object of its own.
            letter.follows_space |= letter.follows_break and letter.style.place - last.style.place > 1
        text = "".join(" " * a.follows_space + (UNREAD if a.is_unmapped else a.text) for a in run).strip()
        foot = max((Box(a.left, a.y, a.left, a.y).turned(upright) for a in (run[0], run[-1])), key=lambda box: box.top)
        style = run[0].style
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        yield Word(text, foot.left, foot.left + 1, foot.top, style.size, style.is_bold, upright), style


def _without_watermarks(
    level: list[tuple[Word, Style]], slanted: list[tuple[Word, Style]], ink: Ink
) -> list[tuple[Word, Style]]:
    dark = [word for word, style in level if not style.is_pale]
    body = min(body_size(dark), 14)
    repeats = Counter(word.text for word, _ in slanted)
    boxes: dict[Style, list[Box]] = defaultdict(list)
    for word, style in level:
        if style.size > body * 1.3:
            boxes[style].append(word.box_at(0))
    stamps = set()
    for style, own in boxes.items():
        box = around(own).grown(-style.size * 0.1)
        is_over_text = any(word.size < style.size * 0.7 and box.meets(word.box_at(0)) for word in dark)
        is_huge = style.size > body * 2.8 and bool(dark)
        is_phrase = box.width + box.height > style.size * 2.5
        if (style.is_pale and (is_over_text or is_huge)) or (is_over_text and style.size > body * 2 and is_phrase):
            stamps.add(style)
    # A label in a drawing or a table's header is slanted too, but it is small and dark.
    stamps |= {s for word, s in slanted if s.is_pale or s.size > body * 1.3 or repeats[word.text] > 3}
    kept: list[tuple[Word, Style]] = []
    for style, group in groupby(level + slanted, lambda pair: pair[1]):
        if style.is_watermark or style in stamps:
            ink.watermarks.append(" ".join(word.text for word, _ in group))
        else:
            kept += group
    return kept
