"""The parts of a Word file, and what its styles and numbering say about a paragraph or a run.

Only the XML parts are unpacked, so pictures cost nothing however large they are.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import unquote

from knowledge.documents.blocks import Unreadable
from knowledge.documents.readers.runs import list_number

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
MAX_XML_BYTES = 100 * 2**20
# Strict OOXML is the same language under other names.
_STRICT = {
    b"http://purl.oclc.org/ooxml/wordprocessingml/main": W[1:-1].encode(),
    b"http://purl.oclc.org/ooxml/officeDocument/math": M[1:-1].encode(),
}
_NUMBER_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
# Where a paragraph's style and a run's style both set one of these, they cancel out.
_TOGGLES = ("b", "bCs", "strike", "vanish")

Properties = dict[str, str]


@cache
def qualified(path: str) -> str:
    return path.replace("w:", W)


def value(element: Any, path: str) -> str:
    found = None if element is None else element.find(qualified(path))
    return "" if found is None else found.get(f"{W}val", "on")


def number(text: str, default: int = 0) -> int:
    return int(text) if re.fullmatch(r"-?\d{1,9}", text) else default


def is_on(text: str | None) -> bool:
    return text in ("on", "true", "1")


@dataclass(frozen=True)
class Package:
    """The root of each part, or None where the file has no such part."""

    document: Any
    styles: Any
    numbering: Any
    footnotes: Any
    endnotes: Any

    @classmethod
    def open(cls, archive: zipfile.ZipFile) -> "Package":
        from lxml import etree

        entries, room = (
            {entry.filename.replace("\\", "/").lower(): entry for entry in archive.infolist()},
            MAX_XML_BYTES,
        )

        def parsed(name: str) -> Any:
            nonlocal room
            if not (entry := entries.get(name.lower())):
                return None
            if (room := room - entry.file_size) < 0:
                limit = f"{MAX_XML_BYTES // 2**20} MB, not counting its pictures"
                raise Unreadable(f"unpacks to over the limit of {limit}. Split it, or save it as PDF.")
            # With a size given, zipfile unpacks no more than that, even if the entry lies about itself.
            with archive.open(entry) as part:
                xml = part.read(entry.file_size)
            for strict, transitional in _STRICT.items():
                xml = xml.replace(strict, transitional)
            parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
            root = etree.fromstring(xml, parser)
            etree.strip_tags(root, etree.Entity)
            return root

        def related(name: str) -> dict[str, str]:
            folder, base = posixpath.split(name)
            links = parsed(posixpath.join(folder, "_rels", f"{base}.rels"))
            return {
                link.get("Type").rpartition("/")[2]: posixpath.normpath(
                    posixpath.join(folder, unquote(link.get("Target")))
                ).lstrip("/")
                for link in (() if links is None else links)
            }

        main = related("").get("officeDocument", "word/document.xml")
        parts = related(main)
        others = (parsed(parts.get(kind, "")) for kind in ("styles", "numbering", "footnotes", "endnotes"))
        return cls(parsed(main), *others)


class Styles:
    def __init__(self, root: Any) -> None:
        styles = [] if root is None else root.findall(f"{W}style")
        self._by_id = {style.get(f"{W}styleId"): style for style in styles}
        defaults = (
            style for style in styles if style.get(f"{W}type") == "paragraph" and is_on(style.get(f"{W}default"))
        )
        self._default = next((style.get(f"{W}styleId") for style in defaults), "")
        self._base = _properties(None if root is None else root.find(qualified("w:docDefaults/w:rPrDefault/w:rPr")))
        self._of_styles = cache(self._combine)

    def of_paragraph(self, paragraph: Any, path: str) -> str:
        """A property of the paragraph, else of its style or those that it is based on."""
        holders = paragraph, *self._lineage(self.id_of(paragraph))
        return next(filter(None, (value(holder, path) for holder in holders)), "")

    def names(self, paragraph: Any) -> list[str]:
        """Of its style, and of those that it is based on."""
        style_id = self.id_of(paragraph)
        return [value(style, "w:name").lower() for style in self._lineage(style_id)] or [style_id.lower()]

    def id_of(self, paragraph: Any) -> str:
        return value(paragraph, "w:pPr/w:pStyle") or self._default

    def of_run(self, own: Any, paragraph_style: str) -> Properties:
        """`own` is the run's `w:rPr`."""
        direct = _properties(own)
        return self._of_styles(paragraph_style, direct.get("rStyle", "")) | direct

    def _combine(self, *style_ids: str) -> Properties:
        layers: list[Properties] = [{}, {}]
        for layer, style_id in zip(layers, style_ids, strict=True):
            for style in reversed(list(self._lineage(style_id))):
                layer |= _properties(style.find(f"{W}rPr"))
        combined = self._base | layers[0] | layers[1]
        for name in _TOGGLES:
            if any(name in layer for layer in layers):
                combined[name] = "on" if is_on(layers[0].get(name)) != is_on(layers[1].get(name)) else "off"
        return combined

    def _lineage(self, style_id: str) -> Iterator[Any]:
        for _ in range(10):
            if (style := self._by_id.get(style_id)) is None:
                return
            yield style
            style_id = value(style, "w:basedOn")


class Numbering:
    """Counts the paragraphs of each list, and gives the labels that Word shows."""

    def __init__(self, root: Any, styles: Styles) -> None:
        children = [] if root is None else list(root)
        self._styles = styles
        self._lists = {one.get(f"{W}numId"): one for one in children if one.tag == f"{W}num"}
        self._kinds = {one.get(f"{W}abstractNumId"): one for one in children if one.tag == f"{W}abstractNum"}
        self._linked = {value(kind, "w:styleLink"): kind for kind in self._kinds.values() if value(kind, "w:styleLink")}
        # Lists of one kind count on from each other, unless one asks for a new start.
        self._counts: dict[Any, dict[int, int]] = {}
        self._started: set[tuple[str, int]] = set()

    def next_label(self, paragraph: Any) -> tuple[int, str] | None:
        """Its depth and label, which is "-" for a bullet. None if it is in no list."""
        list_id = self._styles.of_paragraph(paragraph, "w:pPr/w:numPr/w:numId")
        listing = self._lists.get(list_id)
        if listing is None or (kind := self._kinds.get(value(listing, "w:abstractNumId"))) is None:
            return None
        kind = self._linked.get(value(kind, "w:numStyleLink"), kind)
        levels = {number(level.get(f"{W}ilvl", "")): level for level in kind.iterfind(f"{W}lvl")}
        overrides = {number(one.get(f"{W}ilvl", "")): one for one in listing.iterfind(f"{W}lvlOverride")}
        levels |= {depth: level for depth, one in overrides.items() for level in one.iterfind(f"{W}lvl")}
        style_id = self._styles.id_of(paragraph)
        by_style = next((depth for depth, level in levels.items() if value(level, "w:pStyle") == style_id), 0)
        depth = min(max(number(self._styles.of_paragraph(paragraph, "w:pPr/w:numPr/w:ilvl"), by_style), 0), 8)

        def start(at: int) -> int:
            return number(value(overrides.get(at), "w:startOverride") or value(levels.get(at), "w:start"), 1)

        counts = {at: count for at, count in self._counts.get(kind, {}).items() if at <= depth}
        if value(overrides.get(depth), "w:startOverride") and (list_id, depth) not in self._started:
            counts.pop(depth, None)
        self._started.add((list_id, depth))
        counts = {at: counts.get(at, start(at)) for at in range(depth)} | {
            depth: counts.get(depth, start(depth) - 1) + 1
        }
        self._counts[kind] = counts
        level = levels.get(depth)
        if level is None or value(level, "w:numFmt") == "bullet":
            return depth, "-"

        def shown(found: re.Match[str]) -> str:
            at, is_plain = int(found[1]) - 1, is_on(value(level, "w:isLgl"))
            style = "" if is_plain else value(levels.get(at), "w:numFmt")
            return "" if style == "none" else list_number(counts.get(at, 1), _NUMBER_STYLES.get(style, "1"))

        label = re.sub(r"%([1-9])", shown, value(level, "w:lvlText")[:100]).strip()
        return (depth, label) if label else None


def _properties(holder: Any) -> Properties:
    if holder is None:
        return {}
    found = {}
    for one in holder:
        if one.tag != f"{W}rFonts":
            found[one.tag.removeprefix(W)] = one.get(f"{W}val", "on")
        elif font := one.get(f"{W}ascii") or one.get(f"{W}asciiTheme"):
            found["font"] = font
    return found
