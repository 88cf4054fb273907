"""Markdown, with the front matter, tables and template tags that documentation sites add to it."""

import re
from bisect import bisect_right
from html import escape
from pathlib import Path

from core.parsing import decode, parse_yaml
from core.text import storable
from knowledge.documents.blocks import (
    MAX_COLUMNS,
    Content,
    Heading,
    Paragraph,
    Progress,
    Table,
    as_text,
    check_length,
    squeezed,
)
from knowledge.documents.readers import html

_COLUMNS = re.compile(rf" *-{{3,}}(?: +-{{3,}}){{1,{MAX_COLUMNS}}} *")
_BORDER = re.compile(r" *-{3}[- ]*")
_CELL = re.compile(r"\S+(?: \S+)*")


_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?=[\w-]+:)(.{0,20000}?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_CODE = re.compile(r"(^```[^\n]*\n(?:(?!```)[^\n]*\n)*```|`[^`\n]+`)", re.M)
_TEMPLATE_TAG = re.compile(r"\{%((?:(?!\{%).){0,10000}?)%\}", re.S)
_ARGUMENT = re.compile(r'\b(type|title|content|text|caption)="((?:[^"\\]|\\.)*)"')
_WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|\n]+\|)?([^\[\]|\n]+)\]\]")
_HEADING_ID = re.compile(r" \{[#.-][^{}\n]*\}[ \t]*$", re.M)
_BARE_TAG = re.compile(r"<([A-Za-z]\w*+)[\w +-]{0,40}>")
_END_TAG = re.compile(r"</(\w+)")
_NEEDS_NO_END = {"br", "hr", "wbr", "col", "p", "li", "dd", "dt", "tr", "td", "th", "thead", "tbody", "tfoot", "table"}
_ALARMS = {"warning", "danger", "caution"}


def read(path: Path, filename: str, progress: Progress) -> Content:
    from markdown_it import MarkdownIt

    text = storable(decode(path.read_bytes(), filename=filename)).replace("\r\n", "\n").replace("\r", "\n")
    check_length(len(text))
    about = {}
    if front := _FRONT_MATTER.match(text):
        values = parse_yaml("\n" + front[1], filename=filename, as_typed=True)
        if isinstance(values, dict):
            about = {key: storable(squeezed(value)) for key, value in values.items() if isinstance(value, str)}
            text = text[front.end() :]
    text = "".join(part if place % 2 else _plain(part) for place, part in enumerate(_CODE.split(text)))
    content = html.parse(_with_names_as_text(MarkdownIt("js-default", {"html": True}).render(text)))
    if description := about.get("description"):
        start = int(content.blocks[:1] == [Heading(1, about.get("title", ""))])
        content.blocks.insert(start, Paragraph(description))
    if title := about.get("title"):
        content.title = title
        if content.blocks and Heading(1, title) not in content.blocks:
            content.blocks.insert(0, Heading(0, title))
    return content


def _with_pipe_tables(text: str) -> str:
    """Rewrites Pandoc's tables, whose columns are marked by runs of dashes, as pipe tables."""
    lines, kept, place = text.split("\n"), [""], 0
    while place < len(lines):
        if not (_COLUMNS.fullmatch(lines[place]) and kept[-1].strip()):
            kept.append(lines[place])
            place += 1
            continue
        starts = [run.start() for run in re.finditer("-+", lines[place])]
        header = _row([kept.pop()], starts)
        # Under a top border, rows may take several lines, and empty lines part them.
        if is_tall := bool(_BORDER.fullmatch(kept[-1])):
            kept.pop()
        end = place + 1
        while end < len(lines) and not _BORDER.fullmatch(lines[end]) and (is_tall or lines[end].strip()):
            end += 1
        body = "\n".join(line.rstrip() for line in lines[place + 1 : end])
        rows = [_row(row.split("\n"), starts) for row in body.split("\n\n" if "\n\n" in body else "\n")]
        kept += ["", as_text(Table(header, rows)), ""]
        place = end + 1
    return "\n".join(kept[1:])


def _row(lines: list[str], starts: list[int]) -> list[str]:
    cells: list[list[str]] = [[] for _ in starts]
    for line in lines:
        for cell in _CELL.finditer(line):
            # By its middle, since columns are seldom typed exactly under their dashes.
            middle = min((cell.start() + cell.end()) // 2, cell.start() + 6)
            cells[max(bisect_right(starts, middle) - 1, 0)].append(cell[0])
    return [" ".join(cell) for cell in cells]


def _plain(text: str) -> str:
    text = _TEMPLATE_TAG.sub(_callout, _HEADING_ID.sub("", text))
    return _with_pipe_tables(_WIKI_LINK.sub(r"\1", text))


def _with_names_as_text(markup: str) -> str:
    """`<Enter>` and `<PORT>` name a key or a placeholder: unlike tags, they are never closed."""
    closed = set(_END_TAG.findall(markup))
    return _BARE_TAG.sub(
        lambda tag: tag[0] if tag[1] in closed or tag[1].lower() in _NEEDS_NO_END else escape(tag[0]), markup
    )


def _callout(tag: re.Match[str]) -> str:
    """Jekyll sites keep their warnings in a tag's arguments."""
    arguments = dict(_ARGUMENT.findall(tag[1]))
    kind = arguments.pop("type", "")
    words = [value.replace('\\"', '"').strip() for value in arguments.values() if value.strip()]
    ended = [part if part[-1] in ".!?:" else f"{part}." for part in words[:-1]] + words[-1:]
    return " ".join([f"{kind.capitalize()}:", *ended] if kind in _ALARMS else ended)
