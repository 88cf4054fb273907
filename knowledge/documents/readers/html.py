"""Web pages as a browser shows them, without their menus and scripts."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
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
    squeezed,
)
from knowledge.documents.readers import grids, html_styles, runs
from knowledge.documents.readers.equations import from_mathml
from knowledge.documents.readers.grids import Cell
from knowledge.documents.readers.runs import GAP, Run

if TYPE_CHECKING:
    from lxml.html import HtmlElement

_UNSEEN = {"head", "script", "style", "template", "noscript", "nav", "svg", "iframe", "select", "rt", "rp"}
_FRAME_ROLES = {"navigation", "banner", "contentinfo", "search"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = re.compile(
    "address|article|aside|blockquote|body|caption|center|d[dlt]|details|div|fieldset|figcaption|figure|footer|form"
    "|h[1-6r]|header|li|main|[ou]l|p|pre|section|summary|table|t[dhr]|tbody|tfoot|thead"
)
_LIST_STYLES = {"decimal": "1", "lower-alpha": "a", "lower-latin": "a", "upper-alpha": "A", "upper-latin": "A"}
_LIST_STYLES |= {"lower-roman": "i", "upper-roman": "I"}
_BREAK = Run("\n")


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
    title, main = squeezed(root.findtext("head/title") or ""), root.xpath("//main | //*[@role='main']")
    content = main[0] if len(main) == 1 else root
    for element in [element for element in content.iterdescendants() if _is_frame(element)]:
        # Style sheets are still needed.
        if element.tag not in ("head", "style"):
            element.clear(keep_tail=True)
    styles = html_styles.apply(root, content)
    notes = runs.left_out("struck or deleted", styles.struck) + runs.left_out("hidden", styles.hidden)
    return Content(title, runs.ranked(list(_Page(styles).inside(content))), notes=notes)


class _Page:
    def __init__(self, styles: html_styles.Styles) -> None:
        self._styles = styles
        own_texts = (
            replace(look, text=(element.text or "") + "".join(child.tail or "" for child in element))
            for element, look in styles.looks.items()
            if element.tag not in ("td", "th", "title")
        )
        self._body_size = runs.commonest_size(own_texts)

    def inside(self, element: HtmlElement) -> Iterator[Block]:
        line: list[Run] = []
        for part in self._parts(element):
            if isinstance(part, Run):
                line.append(part)
            else:
                yield from self._paragraph(line)
                line = []
                yield from self._block(part)
        yield from self._paragraph(line)

    def _parts(self, element: HtmlElement) -> Iterator[Run | HtmlElement]:
        """Its running text, and the blocks that interrupt it."""
        yield self._run(element, element.text)
        for child in element:
            if child.tag in _UNSEEN:
                pass
            elif _BLOCKS.fullmatch(child.tag):
                yield child
            elif child.tag == "br":
                yield _BREAK
            elif child.tag.rpartition(":")[2] == "math":
                yield self._run(element, from_mathml(child))
            elif child.tag == "img":
                # A picture of a sign must not join the numbers beside it.
                yield Run(child.get("alt") if 0 < len(child.get("alt", "")) <= 3 else GAP)
                yield from self._parts(child)
            else:
                yield from self._parts(child)
            yield self._run(element, child.tail)

    def _run(self, element: HtmlElement, text: str | None) -> Run:
        look, text = self._styles.looks.get(element, _BREAK), (text or "").replace("\n", " ")
        if element in self._styles.in_symbol_font:
            text = runs.from_symbol_font(text)
        return Run(text, look.position, look.is_bold, look.size)

    def _paragraph(self, line: list[Run]) -> Iterator[Block]:
        if not (text := runs.joined(line)):
            return
        first, _, rest = text.partition("\n")
        heading = runs.heading_by_look(first, line[: line.index(_BREAK)] if rest else line, self._body_size)
        # Above other lines of its paragraph, bold text is more often a label. A section number settles it.
        if heading and (not rest or re.match(r"\d+\.\d", first)):
            yield heading
            text = rest
        if text:
            yield Paragraph(text)

    def _block(self, element: HtmlElement) -> Iterator[Block]:
        if element.tag in _HEADINGS or element.get("role") == "heading":
            if text := squeezed(self._text(element)):
                yield Heading(_HEADINGS.get(element.tag) or min(max(_number(element, "aria-level", 2), 1), 6), text)
        elif element.tag == "pre":
            yield Paragraph(element.text_content().strip("\n"))
        elif element.tag in ("ul", "ol") and not _holds(element, *_HEADINGS):
            # A list of nothing but links to other pages is a menu.
            if element.xpath(".//text()[normalize-space()][not(ancestor::a[@href][not(contains(@href, ':'))])]"):
                yield Items(list(self._items(element)))
        elif element.tag == "table" and not _is_layout(element):
            yield from (Paragraph(self._text(caption)) for caption in element.findall("caption"))
            yield from grids.table(self._grid(element))
        else:
            yield from self.inside(element)

    def _text(self, element: HtmlElement) -> str:
        return "\n".join(map(as_text, self.inside(element)))

    def _items(self, listing: HtmlElement) -> Iterator[str]:
        named = self._styles.list_styles.get(listing, "").split()
        style = next(filter(None, map(_LIST_STYLES.get, named)), listing.get("type", "1"))
        step = -1 if "reversed" in listing.attrib else 1
        number = _number(listing, "start", 1 if step > 0 else len(listing.findall("li"))) - step
        for part in self._parts(listing):
            text = runs.as_line([part]) if isinstance(part, Run) else "\n".join(map(as_text, self._block(part)))
            if isinstance(part, Run) or part.tag != "li":
                marker = "  "
            else:
                number = _number(part, "value", number + step)
                marker = f"{runs.list_number(number, style)}. " if listing.tag == "ol" else "- "
            if text:
                yield marker + text.replace("\n", "\n" + " " * len(marker))

    def _grid(self, table: HtmlElement) -> Iterator[list[Cell]]:
        lines = [line for line in table.iter("tr") if next(line.iterancestors("table")) is table]
        lines.sort(key=lambda line: {"thead": 0, "tfoot": 2}.get(line.getparent().tag, 1))
        # For each column, the cell from above and the row where it ends.
        reaching: dict[int, tuple[Cell, int]] = {}
        for place, line in enumerate(lines):
            group = line.getparent()
            if group.tag in ("thead", "tbody", "tfoot") and line.getprevious() is None:
                reaching = {}
            cells = {column: cell for column, (cell, end) in reaching.items() if end > place}
            free = (column for column in count() if column not in cells)
            for element in line.iterchildren("td", "th"):
                inked = [part for part in self._parts(element) if isinstance(part, Run) and part.text.strip()]
                is_bold = bool(inked) and all(run.is_bold for run in inked)
                cell = Cell(self._cell_text(element), element.tag == "th" or group.tag == "thead", is_bold)
                # A rowspan of 0 reaches to the end.
                end = place + (_number(element, "rowspan", 1) or len(lines))
                for _ in range(min(_number(element, "colspan", 1) or 1, MAX_COLUMNS // 4)):
                    cells[column := next(free)] = cell
                    reaching[column] = (cell, end)
            yield [cells.get(column) or Cell() for column in range(max(cells, default=-1) + 1)]

    def _cell_text(self, cell: HtmlElement) -> str:
        return " ".join(map(grids.in_cell, self.inside(cell)))


def _is_frame(element: HtmlElement) -> bool:
    if element.tag in _UNSEEN or element.get("role") in _FRAME_ROLES:
        return True
    is_footer = element.tag == "footer" and element.getparent().tag == "body"
    is_permalink = element.tag == "a" and (element.text or "").strip() in ("¶", "#", "↩", "↩\ufe0e")
    # KaTeX writes each equation twice: as MathML, and for show.
    return is_footer or is_permalink or element.get("class") == "katex-html"


def _is_layout(table: HtmlElement) -> bool:
    """A table that only arranges a page holds headings or other tables, and has no header cells."""
    if table.get("role") == "presentation":
        return _holds(table, "table", *_HEADINGS)
    return _holds(table, "table", *_HEADINGS) and not table.xpath("./thead | ./tr/th | ./tbody/tr/th")


def _holds(element: HtmlElement, *tags: str) -> bool:
    return next(element.iterdescendants(*tags), None) is not None


def _number(element: HtmlElement, attribute: str, default: int) -> int:
    value = element.get(attribute, "").strip()
    return int(value) if value.isdecimal() and len(value) < 7 else default
