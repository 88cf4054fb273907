"""Blank out what isn't part of an answer's wording, keeping every offset."""

import re
import unicodedata
from functools import lru_cache

from facts.latex import as_text
from facts.markers import without_markers
from facts.reasoning import without_reasoning

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_LINE_BREAK = re.compile(r"<br ?/?>", re.I)
_SUBSCRIPT = re.compile(r"<sub>(\w{1,10})</sub>", re.I)
_BLOCK_END = re.compile(r"</(?:p|li|ul|ol|tr|div|h[1-6]|details|summary)>", re.I)
_NOISE = re.compile(
    r"~~[^~\n]{1,200}~~"  # struck out, so withdrawn
    r"|\]\([^()\s]{1,500}\)"
    r"|</?(?:a|b|i|u|p|em|strong|code|span|div|li|ul|ol|h[1-6]|table|thead|tbody|tr|td|th|sup|sub|details|summary)"
    r"(?: [^<>]{0,300})?>"
    r"|&nbsp;|\\[()\[\]]|[{}`]"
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
    **dict(zip("₀₁₂₃₄₅₆₇₈₉", "0123456789", strict=True)),
    "٫": ".",
    "⁄": "/",
    "؟": "?",
    "！": "。",
}


def blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def wording(text: str) -> str:
    """The text less reasoning, citation markers and markup, with plain digits, dashes and quotes."""
    text = plain(without_markers(without_reasoning(text)))
    if "<" in text:
        text = _SUBSCRIPT.sub(lambda match: match[1].ljust(len(match[0])), text)
        text = _LINE_BREAK.sub(lambda match: ";".ljust(len(match[0])), text)
        text = _BLOCK_END.sub(lambda match: "\n".rjust(len(match[0])), text)
    return _NOISE.sub(blank, text)


def plain(text: str) -> str:
    text = as_text(text)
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
