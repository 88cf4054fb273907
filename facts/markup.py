"""Blank out what isn't part of an answer's wording, keeping every offset."""

import re
import unicodedata
from functools import lru_cache

from facts.markers import MARKER

_TAG = r"(?:think|thinking|thought|reasoning)"
_REASONING = re.compile(rf"<(/?){_TAG}>", re.I)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_LINE_BREAK = re.compile(r"<br ?/?>", re.I)
_BLOCK_END = re.compile(r"</(?:p|li|ul|ol|tr|div|h[1-6])>", re.I)
_NOISE = re.compile(
    r"~~[^~\n]{1,200}~~"  # struck out, so withdrawn
    r"|\]\([^()\s]{1,500}\)"
    r"|</?(?:a|b|i|u|p|em|strong|code|span|div|li|ul|ol|h[1-6]|table|thead|tbody|tr|td|th|sup|sub)(?: [^<>]{0,300})?>"
    r"|&nbsp;|\\(?:text|mathrm|cdot|[,;()\[\]])|[{}`]"
)
_LOOKALIKES = {
    **dict.fromkeys("−–‐‑‒﹣", "-"),
    **dict.fromkeys("’‘ʼ′", "'"),
    **dict.fromkeys("“”„«»″", '"'),
    **dict.fromkeys("〜～", "~"),
    **dict.fromkeys("º˚", "°"),
    **dict.fromkeys("\u2028\u2029\x85", "\n"),
    **dict.fromkeys("\u200b\ufeff\u200e\u200f", " "),
    **dict.fromkeys("、،٬", ","),
    "٫": ".",
    "⁄": "/",
    "؟": "?",
    "！": "。",
}


def blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def without_reasoning(text: str) -> str:
    """A block may lack its end (the answer was cut off) or its start (the prompt held it)."""
    if "<" not in text:
        return text
    parts: list[str] = []
    done, inside = 0, False
    for tag in _REASONING.finditer(text):
        closing = bool(tag[1])
        before = text[done : tag.start()]
        parts += [" " * len(before) if inside or closing else before, blank(tag)]
        done, inside = tag.end(), not closing
    parts.append(" " * (len(text) - done) if inside else text[done:])
    return "".join(parts)


def wording(text: str) -> str:
    """The text less reasoning, citation markers and markup, with plain digits, dashes and quotes."""
    text = without_reasoning(text)
    if "[" in text or "【" in text or "(" in text or "##" in text:
        text = MARKER.sub(blank, text)
    text = plain(text)
    if "<" in text:
        text = _LINE_BREAK.sub(lambda match: ";".ljust(len(match[0])), text)
        text = _BLOCK_END.sub(lambda match: "\n".rjust(len(match[0])), text)
    return _NOISE.sub(blank, text)


def plain(text: str) -> str:
    return text if text.isascii() else _NOT_ASCII.sub(lambda match: _plain(match[0]), text)


@lru_cache(maxsize=8192)
def _plain(character: str) -> str:
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if character.isspace():
        return " "
    if "！" <= character <= "～":
        return unicodedata.normalize("NFKC", character)
    return character
