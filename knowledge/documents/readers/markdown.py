"""Markdown, with the front matter, tables and template tags that documentation sites add to it."""

import re
from html import escape

from markdown_it import MarkdownIt

from knowledge.documents.blocks import Content, Heading, Paragraph, check_length, squeezed
from knowledge.documents.readers import html
from knowledge.documents.readers.ruled_tables import with_pipe_tables
from tenants.structured import decode, parse_yaml
from tenants.text import storable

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


def read(data: bytes, filename: str) -> Content:
    text = storable(decode(data, filename=filename)).replace("\r\n", "\n").replace("\r", "\n")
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


def _plain(text: str) -> str:
    text = _TEMPLATE_TAG.sub(_callout, _HEADING_ID.sub("", text))
    return with_pipe_tables(_WIKI_LINK.sub(r"\1", text))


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
