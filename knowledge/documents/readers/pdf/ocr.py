"""Reads the picture of a page with RapidOCR, whose models come in its package. OpenCV finds the ruling lines."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from statistics import median
from typing import Any
from unicodedata import east_asian_width

import cv2
import numpy as np
from rapidocr import RapidOCR

from knowledge.documents.blocks import raised
from knowledge.documents.readers.pdf.geometry import UNREAD, Box, Ink, Word, around, body_size
from knowledge.documents.readers.pdf.pictures import Image, Picture, crop

# The models' memory grows with the picture. Text is found in a smaller copy, and read at full size.
FINDING_PIXELS = 1_000_000
MIN_SCORE = 0.8
# With more than this share of its text unread, what was read of a page is not trusted either.
MAX_UNREAD = 0.4


@cache
def _engine() -> RapidOCR:
    # One thread takes the least CPU time, and leaves the other cores to the queue's other workers.
    cv2.setNumThreads(1)
    return RapidOCR(
        params={
            "Global.log_level": "error",
            "Global.use_cls": False,
            "Det.limit_side_len": 32,
            "Rec.rec_batch_num": 1,
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
        }
    )


def read_picture(picture: Picture, ink: Ink) -> None:
    """Adds the picture's words and lines to `ink`. A line that can't be read becomes UNREAD."""
    pixels = _dark_on_light(_without(picture, ink.words), picture.scale)
    quads = _find_text(pixels)
    if not quads:
        return
    turn = _turn(pixels, quads)
    pixels, quads = _upright(pixels, quads, turn)
    scale, origin = picture.scale, picture.box.turned(turn)

    def on_page(box: Box) -> Box:
        left, top, right, bottom = (side / scale for side in box)
        return Box(origin.left + left, origin.top + top, origin.left + right, origin.top + bottom)

    boxes = _merged([_box(quad) for quad in quads if abs(_slope(quad)) < 12])
    dark, rules = _ink_and_rules(pixels, scale)
    pieces = [piece for box in boxes for piece in _pieces(box, dark, rules)]
    # A superscript may be found twice: alone, and with its line.
    pieces = [
        a for a in dict.fromkeys(pieces) if not any(b.area > a.area and b.grown(2).holds(*a.centre) for b in pieces)
    ]
    strays = list(_strays(dark, pieces, rules, scale))
    words = []
    for box in pieces + strays:
        word = _word(pixels, dark, box, rules)
        if word.text == UNREAD and box in strays:
            ink.symbols.append(on_page(box).turned(-turn))
            continue
        placed = on_page(box).turned(word.turn)
        base = placed.top + word.y / scale
        words.append(
            replace(
                word, left=placed.left, right=placed.right, y=base, size=word.size / scale, turn=(turn + word.turn) % 4
            )
        )
    _even_out(words)
    if sum(word.width for word in words if word.text == UNREAD) > sum(word.width for word in words) * MAX_UNREAD:
        words = [replace(word, text=UNREAD) for word in words]
    if not ink.words:
        ink.upright = turn
    if not ink.rules:
        ink.rules = [on_page(rule).turned(-turn) for rule in rules]
    ink.words += words
    ink.from_ocr |= any(word.text != UNREAD for word in words)


def _without(picture: Picture, words: list[Word]) -> Image:
    """The file's own text is exact, so it is painted out and not read again."""
    painted = Picture(picture.pixels.copy(), picture.box)
    paper = int(np.median(painted.pixels[::8, ::8]))
    for word in words:
        painted.part(word.box.grown(word.size * 0.06).turned(-word.turn)).pixels[:] = paper
    return painted.pixels


def _dark_on_light(pixels: Image, scale: float) -> Image:
    """Inverts dark areas, such as a table's header with white letters."""
    if not pixels.size:
        return pixels
    side = int(scale * 4) * 2 + 1
    is_dark = (cv2.medianBlur(pixels, side) < 120).view("u1")
    cores = cv2.morphologyEx(is_dark, cv2.MORPH_OPEN, np.ones((side, side), "u1"))
    for box in _blots(cv2.morphologyEx(cores, cv2.MORPH_CLOSE, np.ones((side * 3, side * 3), "u1"))):
        area = crop(pixels, box)
        if box.width + box.height > side * 6 and (area < 120).mean() > 0.6:
            area[:] = 255 - area
    return pixels


def _find_text(pixels: Image) -> list[Image]:
    if min(pixels.shape) < 8 or int(pixels.max()) - int(pixels.min()) < 40:
        return []
    # The margins are blank, and the models take as long over them as over text.
    x, y, width, height = cv2.boundingRect(
        (cv2.absdiff(pixels, np.full_like(pixels, np.median(pixels))) > 40).view("u1")
    )
    if min(width, height) < 4:
        return []
    x, y = max(x - 32, 0), max(y - 32, 0)
    used = pixels[y : y + height + 64, x : x + width + 64]
    shrink = min(0.75, math.sqrt(FINDING_PIXELS / used.size))
    small = cv2.resize(used, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    found: Any = _engine()(cv2.cvtColor(small, cv2.COLOR_GRAY2BGR), use_det=True, use_rec=False)
    return [] if found.boxes is None else [quad / shrink + (x, y) for quad in np.asarray(found.boxes, dtype=float)]


def _recognise(pixels: Image) -> tuple[str, float]:
    if min(pixels.shape) < 3:
        return "", 0
    found: Any = _engine().recognize_txt([cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_GRAY2BGR)])
    return " ".join(found.txts[0].split()), float(found.scores[0])


def _box(quad: Image) -> Box:
    return Box(*quad.min(axis=0).tolist(), *quad.max(axis=0).tolist())


def _slope(quad: Image) -> float:
    """Degrees from the nearest quarter turn."""
    x, y = max(quad[1] - quad[0], quad[2] - quad[1], key=lambda side: float(np.hypot(*side)))
    return (math.degrees(math.atan2(y, x)) + 45) % 90 - 45


def _turn(pixels: Image, quads: list[Image]) -> int:
    """Lines are long, which leaves two turns. The right one reads better."""
    boxes = [_box(quad) for quad in quads]
    turn = int(
        sum(b.height for b in boxes if b.height > b.width * 2) > sum(b.width for b in boxes if b.width > b.height * 2)
    )
    longest = sorted(
        (box for box in boxes if (box.height > box.width) == turn), key=lambda box: -box.width - box.height
    )
    samples = [np.rot90(crop(pixels, box), -turn) for box in longest[:4]]
    samples = [sample[:, : sample.shape[0] * 10] for sample in samples]

    def merit(flip: int) -> float:
        return sum(len(text) * score**4 for text, score in (_recognise(np.rot90(sample, flip)) for sample in samples))

    return turn + 2 * (merit(2) > merit(0) * 1.2)


def _upright(pixels: Image, quads: list[Image], turn: int) -> tuple[Image, list[Image]]:
    for _ in range(turn):
        quads = [np.column_stack([pixels.shape[0] - quad[:, 1], quad[:, 0]]) for quad in quads]
        pixels = np.rot90(pixels, -1)
    pixels = np.ascontiguousarray(pixels)
    height, width = pixels.shape
    longest = sorted(quads, key=lambda quad: -_box(quad).width)[:9]
    rough = median([_slope(quad) for quad in longest if abs(_slope(quad)) < 12] or [0])
    # Lines of text are level when the rows of pixels differ most from one another.
    ys, xs = np.nonzero(pixels[:, ::3] < np.median(pixels) - 60)
    angles = [0.0, *(rough + step / 10 for step in range(-10, 11))]

    def sharpness(angle: float) -> float:
        rows = np.rint(ys - xs * 3 * math.tan(math.radians(angle))).astype(int) + width
        return float(np.square(np.bincount(rows).astype(float)).sum())

    if abs(skew := max(angles, key=sharpness)) < 0.1:
        return pixels, quads
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), skew, 1)
    level = cv2.warpAffine(pixels, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return level, [quad @ matrix[:, :2].T + matrix[:, 2] for quad in quads]


def _merged(boxes: list[Box]) -> list[Box]:
    """Widens each box, since a minus sign or a full stop may lie just outside it, and joins those that then meet."""
    merged: list[Box] = []
    for box in sorted(boxes):
        reach = box.height * 0.5 if box.height < box.width * 2 else 0
        wide = box._replace(left=box.left - reach, right=box.right + reach)
        for place, other in enumerate(merged):
            if wide.meets(other) and abs(wide.centre[1] - other.centre[1]) < min(wide.height, other.height) * 0.3:
                merged[place] = around([wide, other]) if reach else other
                merged += [] if reach else [wide]
                break
        else:
            merged.append(wide)
    return merged


def _ink_and_rules(pixels: Image, scale: float) -> tuple[Image, list[Box]]:
    """Which pixels are the ink of letters, and the ruling lines."""
    dark = cv2.adaptiveThreshold(
        pixels, 1, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY_INV, int(scale * 8) * 2 + 3, 25
    )
    across = cv2.morphologyEx(
        cv2.dilate(dark, np.ones((2, 1), "u1")), cv2.MORPH_OPEN, np.ones((1, int(scale * 12) * 2 + 1), "u1")
    )
    down = cv2.morphologyEx(
        cv2.dilate(dark, np.ones((1, 2), "u1")), cv2.MORPH_OPEN, np.ones((int(scale * 5) * 2 + 1, 1), "u1")
    )
    rules, lines = [], np.zeros_like(dark)
    for box in _blots(across):
        if box.height < scale * 5:
            rules.append(Box(box.left, box.centre[1], box.right, box.centre[1]))
            crop(lines, box)[:] |= crop(across, box)
    for box in _blots(down):
        # A tall letter is no ruling line, since it meets none.
        ends = [
            any(r.grown(scale * 2).holds(box.centre[0], y) for r in rules if r.width) for y in (box.top, box.bottom)
        ]
        if box.width < scale * 5 and (all(ends) or box.height > scale * 40):
            rules.append(Box(box.centre[0], box.top, box.centre[0], box.bottom))
            crop(lines, box)[:] |= crop(down, box)
    dark[cv2.dilate(lines, np.ones((3, 3), "u1")) > 0] = 0
    return dark, rules


def _blots(mask: Image) -> list[Box]:
    stats = cv2.connectedComponentsWithStats(mask)[2][1:2000]
    return [Box(x, y, x + width, y + height) for x, y, width, height, _ in stats.tolist()]


def _pieces(box: Box, dark: Image, rules: list[Box]) -> Iterator[Box]:
    """The box cut at ruling lines and wide gaps, each piece drawn tight around its ink."""
    left, top = max(0, round(box.left)), max(0, round(box.top))
    mask = crop(dark, box)
    columns = np.flatnonzero(mask.sum(axis=0) > 1)
    if not len(columns):
        return
    walls = np.array(sorted(rule.left - left for rule in rules if rule.top < box.centre[1] < rule.bottom))
    is_cut = (np.diff(columns) > box.height * 0.75) | (np.diff(np.searchsorted(walls, columns)) > 0)
    for run in np.split(columns, np.flatnonzero(is_cut) + 1):
        rows = np.flatnonzero(mask[:, run[0] : run[-1] + 1].any(axis=1))
        # The lines above and below may reach into the box.
        bands = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        inner = [band for band in bands if len(band) > len(mask) * 0.3 or 0 < band[0] <= band[-1] < len(mask) - 1]
        if inner and (run[-1] - run[0] > 3 or inner[-1][-1] - inner[0][0] > 6):
            yield Box(left + int(run[0]), top + int(inner[0][0]), left + int(run[-1]) + 1, top + int(inner[-1][-1]) + 1)


def _strays(dark: Image, pieces: list[Box], rules: list[Box], scale: float) -> Iterator[Box]:
    """A lone digit or tick in a table's cell, which the search for text often misses."""
    walls = [rule for rule in rules if rule.height]
    if not walls:
        return
    rest, table = dark.copy(), around(walls)
    for piece in pieces:
        crop(rest, piece.grown(scale))[:] = 0
    blots = [box.grown(-scale) for box in _blots(cv2.dilate(rest, np.ones((int(scale * 2) | 1,) * 2, "u1")))]
    found = [b for b in blots if table.holds(*b.centre) and 3.5 < b.height / scale < 16 and 1 < b.width / scale < 40]
    yield from found if len(found) < 150 else ()


def _word(pixels: Image, dark: Image, box: Box, rules: list[Box]) -> Word:
    """Measured in pixels, with its baseline from the top of its box, and with its stroke's width as `order`."""
    room = box.grown(max(min(box.width, box.height) * 0.3, box.height * 0.25 if box.height < box.width * 6 else 0, 4))
    for rule in (rule for rule in rules if rule.grown(1).meets(room)):
        if rule.height:
            room = room._replace(**{"left": rule.left + 3} if rule.left < box.centre[0] else {"right": rule.left - 3})
        elif not box.top < rule.top < box.bottom:
            room = room._replace(**{"top": rule.top + 3} if rule.top < box.top else {"bottom": rule.top - 3})
    sample = crop(pixels, around([room, box]))
    turns = (0, 1, 3) if box.height > box.width * 1.8 and box.height > 40 else (0,)
    readings = [(*_recognise(np.rot90(sample, -turn)), turn) for turn in turns]
    text, score, turn = max(readings, key=lambda reading: reading[1] * min(len(reading[0]), 3))
    mask = np.rot90(crop(dark, box), -turn)
    profile = mask.sum(axis=1)
    base = int(np.flatnonzero(profile >= profile.max() * 0.35)[-1]) + 1
    letters = sum(2 if east_asian_width(char) in "WF" else 1 for char in text if char != " ")
    # The model skips the letters of a script that it doesn't know, and is still sure of what is left.
    is_whole = letters >= mask.shape[1] / max(mask.shape[0], 8) * 0.75 - 1
    if not turn and letters <= len(text) and re.search(r"\d", text):
        text = _with_superscripts(text, sample, mask, base, offset=round(box.left - max(0, min(room.left, box.left))))
    edge = int((mask != np.roll(mask, 1, axis=1)).sum())
    stroke = round(200 * int(mask.sum()) / max(edge, 1))
    size = base / (0.9 if letters > len(text) * 1.5 else 0.74)
    return Word(text if text and score >= MIN_SCORE and is_whole else UNREAD, 0, 0, base, size, turn=turn, order=stroke)


def _with_superscripts(text: str, sample: Image, mask: Image, base: int, offset: int) -> str:
    """The model may read 85¹ as 851. So a line with raised ink is read again up to that ink."""
    blots = sorted(_blots(np.ascontiguousarray(mask)))
    high = [
        blot for blot in blots if blot.bottom < base * 0.7 and blot.height > base * 0.42 and blot.width < blot.height
    ]
    for blot in high[:4]:
        before = _recognise(sample[:, : offset + int(blot.left)])[0] if blot.left > 3 else ""
        place = len(before)
        is_alone = not any(other is not blot and other.left < blot.centre[0] < other.right for other in blots)
        if is_alone and text.startswith(before) and re.match(r"\d(?![.,]?\d*%)", text[place:], re.ASCII):
            text = before + raised(text[place]) + text[place + 1 :]
    return text


def _even_out(words: list[Word]) -> None:
    """Sizes measured from ink vary with the letters, so those near the usual size are given that size."""
    for word in words:
        word.size = round(word.size * 2) / 2
    usual = body_size(words)
    stroke = median([word.order for word in words for _ in word.text] or [0])
    for word in words:
        word.is_bold = word.order > stroke * 1.3
        word.size = usual if word.size < usual * 1.22 else round(word.size / 2) * 2
        word.is_spaced, word.order = True, round(word.y)
