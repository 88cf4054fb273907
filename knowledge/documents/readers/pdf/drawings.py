"""Reads what a page draws besides text: ruling lines, shading, pictures, and the marks that cancel text."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from knowledge.documents.readers.pdf.geometry import Box, Ink

# A filled shape this thin is a line.
THIN = 3.0
SYMBOL = 24.0
# A page with more is a drawing, and the rest of it is not searched for ruling lines.
MAX_OBJECTS = 50_000
MAX_SEGMENTS = 60_000

Point = tuple[float, float]


@dataclass
class Marks:
    """What may cancel text."""

    # Lines that are no ruling lines, as the boxes around them.
    slashes: list[Box] = field(default_factory=list)
    strikeouts: list[Box] = field(default_factory=list)
    # Patches of white or black, each with its place among the page's objects. They hide only text drawn before them.
    patches: list[tuple[int, Box]] = field(default_factory=list)
    places: dict[int, int] = field(default_factory=dict)
    # The text objects, by their place.
    texts: dict[int, Any] = field(default_factory=dict)
    curves: int = 0


def address(handle: Any) -> int:
    return ctypes.addressof(handle.contents) if handle else 0


def colour(thing: Any, getter: Any = raw.FPDFPageObj_GetFillColor) -> tuple[float, float]:
    """Its lightness and its opacity, from 0 to 1."""
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    if not getter(thing, red, green, blue, alpha):
        return 0, 1
    return (0.3 * red.value + 0.59 * green.value + 0.11 * blue.value) / 255, alpha.value / 255


def read_drawings(page: pdfium.PdfPage, ink: Ink, marks: Marks) -> None:
    segments = 0
    top_level = (raw.FPDFPage_GetObject(page.raw, n) for n in range(raw.FPDFPage_CountObjects(page.raw)))
    for place, (thing, kind, outer) in enumerate(islice(_objects(top_level, None), MAX_OBJECTS)):
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            marks.places[address(thing)] = place
            marks.texts[place] = thing
        elif kind == raw.FPDF_PAGEOBJ_IMAGE:
            box = _bounds(thing, outer)
            if not _add_if_thin(box, ink):
                (ink.symbols if max(box.width, box.height) < SYMBOL else ink.pictures).append(box)
        elif (
            kind == raw.FPDF_PAGEOBJ_PATH and (segments := segments + raw.FPDFPath_CountSegments(thing)) < MAX_SEGMENTS
        ):
            _add_path(thing, outer, place, ink, marks)


def is_overprint(first: Any, second: Any) -> bool:
    boxes = _bounds(first, None), _bounds(second, None)
    return boxes[0] != boxes[1] and all(abs(a - b) < boxes[0].height * 0.1 for a, b in zip(*boxes, strict=True))


def has_typed_annotations(page: pdfium.PdfPage) -> bool:
    return any(kind in (raw.FPDF_ANNOT_FREETEXT, raw.FPDF_ANNOT_WIDGET) for _, kind in _annotations(page))


def _objects(things: Iterator[Any], outer: pdfium.PdfMatrix | None) -> Iterator[tuple[Any, int, Any]]:
    for thing in things:
        if (kind := raw.FPDFPageObj_GetType(thing)) == raw.FPDF_PAGEOBJ_FORM:
            inner = (raw.FPDFFormObj_GetObject(thing, n) for n in range(raw.FPDFFormObj_CountObjects(thing)))
            yield from _objects(inner, _matrix(thing, outer))
        else:
            yield thing, kind, outer


def _matrix(thing: Any, outer: pdfium.PdfMatrix | None) -> pdfium.PdfMatrix:
    raw.FPDFPageObj_GetMatrix(thing, matrix := raw.FS_MATRIX())
    own = pdfium.PdfMatrix.from_raw(matrix)
    return own.multiply(outer) if outer else own


def _bounds(thing: Any, outer: pdfium.PdfMatrix | None) -> Box:
    sides = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(thing, *sides)
    values = [side.value for side in sides]
    left, bottom, right, top = outer.on_rect(*values) if outer else values
    return Box(left, -top, right, -bottom)


def _around(points: list[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def _add_if_thin(box: Box, ink: Ink) -> bool:
    if min(box.width, box.height) > THIN:
        return False
    x, y = box.centre
    if max(box.width, box.height) > min(box.width, box.height) * 1.5:
        ink.rules.append(Box(box.left, y, box.right, y) if box.width > box.height else Box(x, box.top, x, box.bottom))
    return True


def _add_path(thing: Any, outer: pdfium.PdfMatrix | None, place: int, ink: Ink, marks: Marks) -> None:
    raw.FPDFPath_GetDrawMode(thing, filled := ctypes.c_int(), stroked := ctypes.c_int())
    for points, is_curved in _subpaths(thing, _matrix(thing, outer)):
        box = _around(points)
        sides = [_around([start, end]) for start, end in pairwise(points) if start != end]
        straight = [side for side in sides if min(side.width, side.height) < 0.6]
        is_plain = not is_curved and len(straight) == len(sides)
        marks.curves += is_curved
        if stroked:
            for side in straight:
                _add_if_thin(side, ink)
            if not is_curved and not is_plain and len(sides) == 1:
                marks.slashes.append(box)
        if not filled and is_plain:
            continue
        if min(box.width, box.height) <= THIN:
            if not is_curved and not stroked:
                _add_if_thin(box, ink)
        elif max(box.width, box.height) < SYMBOL and (not is_plain or max(box.width, box.height) < SYMBOL / 3):
            ink.symbols.append(box)
        elif is_plain:
            lightness, _ = colour(thing)
            if lightness < 0.99:
                ink.fills.append(box)
            if not 0.01 < lightness < 0.99 and len(sides) <= 4 and not outer and _is_solid(thing):
                marks.patches.append((place, box))


def _is_solid(thing: Any) -> bool:
    is_clipped = raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(thing)) > 0
    return not is_clipped and not raw.FPDFPageObj_HasTransparency(thing) and raw.FPDFPath_CountSegments(thing) <= 5


def _subpaths(thing: Any, matrix: pdfium.PdfMatrix) -> Iterator[tuple[list[Point], bool]]:
    x, y = ctypes.c_float(), ctypes.c_float()
    points: list[Point] = []
    is_curved = False
    for number in range(raw.FPDFPath_CountSegments(thing)):
        segment = raw.FPDFPath_GetPathSegment(thing, number)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        kind = raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_MOVETO:
            yield from [(points, is_curved)] if len(points) > 1 else []
            points, is_curved = [], False
        is_curved |= kind == raw.FPDF_SEGMENT_BEZIERTO
        across, up = matrix.on_point(x.value, y.value)
        points.append((across, -up))
    yield from [(points, is_curved)] if len(points) > 1 else []


def _annotations(page: pdfium.PdfPage) -> Iterator[tuple[Any, int]]:
    for number in range(raw.FPDFPage_GetAnnotCount(page.raw)):
        annotation = raw.FPDFPage_GetAnnot(page.raw, number)
        try:
            if not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                yield annotation, raw.FPDFAnnot_GetSubtype(annotation)
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def annotated_marks(page: pdfium.PdfPage) -> Marks:
    marks = Marks()
    for annotation, kind in _annotations(page):
        raw.FPDFAnnot_GetRect(annotation, rect := raw.FS_RECTF())
        whole = _around([(rect.left, -rect.top), (rect.right, -rect.bottom)])
        if kind in (raw.FPDF_ANNOT_STRIKEOUT, raw.FPDF_ANNOT_REDACT):
            boxes = []
            for number in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
                raw.FPDFAnnot_GetAttachmentPoints(annotation, number, quad := raw.FS_QUADPOINTSF())
                boxes.append(
                    _around([(quad.x1, -quad.y1), (quad.x2, -quad.y2), (quad.x3, -quad.y3), (quad.x4, -quad.y4)])
                )
            marks.strikeouts += boxes or [whole]
        elif kind == raw.FPDF_ANNOT_LINE and raw.FPDFAnnot_GetLine(
            annotation, start := raw.FS_POINTF(), end := raw.FS_POINTF()
        ):
            marks.slashes.append(_around([(start.x, -start.y), (end.x, -end.y)]))
        elif kind == raw.FPDF_ANNOT_INK and min(whole.width, whole.height) < THIN * 2:
            marks.slashes.append(whole)
    return marks
