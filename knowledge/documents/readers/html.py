"""Web pages, without their menus and scripts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from core.parsing import decode
from core.text import storable
from knowledge.documents.blocks import (
    MAX_COLUMNS,
    Block,
    Content,
    Heading,
    Items,
    Paragraph,
    Progress,
    as_text,
    check_length,
    raised,
    squeezed,
    tabulate,
)

if TYPE_CHECKING:
    from lxml.html import HtmlElement

_UNSEEN = {"head", "script", "style", "template", "noscript", "nav", "svg", "iframe", "select", "del", "s"}
_FRAME_ROLES = {"navigation", "banner", "contentinfo", "search"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = re.compile(
    "address|article|aside|blockquote|body|caption|center|d[dlt]|details|div|fieldset|figcaption|figure|footer|form"
    "|h[1-6r]|header|li|main|[ou]l|p|pre|section|summary|table|t[dhr]|tbody|tfoot|thead"
)
_BREAK = "\0"


def read(path: Path, filename: str, progress: Progress) -> Content:
    return parse(decode(path.read_bytes(), filename=filename))


def parse(markup: str) -> Content:
    from lxml import etree
    from lxml.html import HTMLParser

    parser = HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    root = etree.fromstring(storable(markup).encode(), parser)
    if root is None:
        return Content()
    check_length(sum(map(len, root.xpath("//body//text()[not(parent::script)]", smart_strings=False))))
    main = root.xpath("//main | //*[@role='main']")
    return Content(squeezed(root.findtext("head/title") or ""), list(_inside(main[0] if len(main) == 1 else root)))


def _inside(element: HtmlElement) -> Iterator[Block]:
    words: list[str] = []
    for part in _parts(element):
        if isinstance(part, str):
            words.append(part)
        else:
            yield from _paragraph(words)
            words = []
            yield from _block(part)
    yield from _paragraph(words)


def _parts(element: HtmlElement) -> Iterator[str | HtmlElement]:
    """Its running text, and the blocks that interrupt it."""
    yield element.text or ""
    for child in element:
        if _is_seen(child):
            if _BLOCKS.fullmatch(child.tag):
                yield child
            elif child.tag == "br":
                yield _BREAK
            elif child.tag == "sup":
                yield raised(child.text_content())
            else:
                yield from _parts(child)
        yield child.tail or ""


def _is_seen(element: HtmlElement) -> bool:
    is_frame = element.get("role") in _FRAME_ROLES or (element.tag == "footer" and element.getparent().tag == "body")
    is_permalink = element.tag == "a" and element.text in ("¶", "#")
    return not (element.tag in _UNSEEN or is_frame or is_permalink or "hidden" in element.attrib)


def _paragraph(words: list[str]) -> Iterator[Block]:
    if text := "\n".join(filter(None, map(squeezed, "".join(words).split(_BREAK)))):
        yield Paragraph(text)


def _block(element: HtmlElement) -> Iterator[Block]:
    if element.tag in _HEADINGS:
        if text := squeezed(_text(element)):
            yield Heading(_HEADINGS[element.tag], text)
    elif element.tag == "pre":
        yield Paragraph(element.text_content().strip("\n"))
    elif element.tag in ("ul", "ol") and not _holds(element, *_HEADINGS):
        # A list of nothing but links to other pages is a menu.
        if element.xpath(".//text()[normalize-space()][not(ancestor::a[@href][not(contains(@href, ':'))])]"):
            yield Items(list(_items(element)))
    elif element.tag == "table" and not _holds(element, "table", *_HEADINGS):
        yield from (block for caption in element.findall("caption") for block in _inside(caption))
        yield from tabulate(_grid(element))
    else:
        yield from _inside(element)


def _holds(element: HtmlElement, *tags: str) -> bool:
    return next(element.iterdescendants(*tags), None) is not None


def _text(element: HtmlElement) -> str:
    return "\n".join(map(as_text, _inside(element)))


def _items(listing: HtmlElement) -> Iterator[str]:
    numbers = count(_number(listing, "start"))
    for part in _parts(listing):
        text = squeezed(part) if isinstance(part, str) else "\n".join(map(as_text, _block(part)))
        if isinstance(part, str) or part.tag != "li":
            marker = "  "
        else:
            marker = f"{next(numbers)}. " if listing.tag == "ol" else "- "
        if text:
            yield marker + text.replace("\n", "\n" + " " * len(marker))


def _grid(table: HtmlElement) -> Iterator[list[str]]:
    reaching: dict[int, tuple[str, int]] = {}
    header: list[str] = []
    for place, line in enumerate(table.iter("tr")):
        cells = {column: text for column, (text, end) in reaching.items() if end > place}
        free = (column for column in count() if column not in cells)
        for cell in line.iterchildren("td", "th"):
            text = _text(cell)
            for _ in range(min(_number(cell, "colspan"), MAX_COLUMNS // 4)):
                cells[column := next(free)] = text
                reaching[column] = (text, place + _number(cell, "rowspan"))
        row = [cells.get(column, "") for column in range(max(cells, default=-1) + 1)]
        # A header of several rows becomes one: "Torque" over "Nm" is "Torque Nm".
        if line.getparent().tag == "thead" and len(set(header)) > 1 and len(header) == len(row):
            header = [a if a == b else f"{a} {b}"[-200:] for a, b in zip(header, row, strict=True)]
        else:
            yield header
            header = row
    yield header


def _number(element: HtmlElement, attribute: str) -> int:
    value = element.get(attribute, "").strip()
    return max(int(value), 1) if value.isdecimal() and len(value) < 7 else 1
