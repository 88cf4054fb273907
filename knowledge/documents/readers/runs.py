"""Runs of formatted text, as HTML and Word both have them: what they say, and whether they are a heading."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from core.text import counted, one_line
from knowledge.documents.blocks import Block, Heading, raised, squeezed

Position = Literal["", "raised", "lowered", "footnote"]
# Stands for a space that is needed only between two letters or digits, as in the mixed number 1 1/2.
GAP = "\x05"
# Headings that are known only by their look rank below all that are marked as headings.
_LARGE, _NUMBERED, _BOLD = 10, 20, 30

_SUP, _SUB, _NOTE, _END = "\x01\x02\x03\x04"
_MARKS = {"raised": _SUP, "lowered": _SUB, "footnote": _NOTE}
# Our own marks, other control characters, and the invisible marks of direction that would split a value.
_INVISIBLE = re.compile("[\x00-\x04\x06-\x08\x0e-\x1b\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
# Ligatures, the joined forms of Arabic and Hebrew letters, and mathematical italics.
_SHAPED = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\U0001d400-\U0001d7ff]+")
_FRACTIONS = (
    re.compile(rf"{_SUP}(\d+)(?:{_END} ?[/⁄∕] ?{_SUB}|[/⁄∕]{_END}{_SUB}|{_END}{_SUB}[/⁄∕])(\d+){_END}"),
    # With only its top raised, it must be a fraction of an inch: m³/2 and 10³/4 are not.
    re.compile(rf"(?<![^\W\d])(?<!\b10){_SUP}(\d?[13579]){_END}[/⁄∕](2|4|8|16|32|64)(?![\d{_SUP}])"),
)
_MARKED = re.compile(rf"([{_SUP}{_SUB}{_NOTE}])([^{_END}]*){_END}")
_TAKES_POWERS = re.compile(r"(?:\b10|(?<![^\W\d])(?:[mcdk]?m|in|ft|yd|s))$")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_SYMBOL_FONT = str.maketrans(
    "ABCDEFGHIKLMNOPQRSTUWXYZabcdefghiklmnopqrstuwxyz@¢£¥¬\xad®¯²³´¶·¸¹º»ÆÖ×å",
    "ΑΒΧΔΕΦΓΗΙΚΛΜΝΟΠΘΡΣΤΥΩΞΨΖαβχδεφγηικλµνοπθρστυωξψζ≅′≤∞←↑→↓″≥×∂•÷≠≡≈∅√·∑",
)

_SECTION_NUMBER = re.compile(r"(?:[A-Z]|\d{1,2})((?:\.\d{1,2})*)\.?\s+(?=.*(?:[^\W\d]{4}|[\u3040-\u9fff]))(?![a-z])")
# Bold for emphasis: a warning, a caption, a label with its value, or a quantity.
_NO_HEADING = re.compile(
    r"^(?:warning|caution|danger|notice|note|important|attention|tip|do not|don't|never|always|table|fig|figure)\b"
    r"|: |[.,:;!。]$|(?<![\w-])\d[\d.,]* ?(?:[°%]|[a-z]{1,3}\b)",
    re.I,
)


@dataclass(frozen=True)
class Run:
    """A line break in `text` ends a line. `size` is in points."""

    text: str
    position: Position = ""
    is_bold: bool = False
    size: float = 0


def as_line(runs: Iterable[Run]) -> str:
    return squeezed(joined(runs))


def joined(runs: Iterable[Run]) -> str:
    parts = []
    for position, group in groupby((run for run in runs if run.text), lambda run: run.position):
        text = _INVISIBLE.sub("", "".join(run.text for run in group))
        bare = text.strip()
        parts.append(text.replace(bare, f"{_MARKS[position]}{bare}{_END}") if position and bare else text)
    text = "".join(parts)
    for fraction in _FRACTIONS:
        text = fraction.sub(rf"{GAP}\1/\2{GAP}", text)
    text = re.sub(rf"(?<=\w){GAP}+(?=\w)", " ", _MARKED.sub(_placed, text)).replace(GAP, "")
    text = _SHAPED.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return "\n".join(filter(None, map(squeezed, text.split("\n"))))


def _placed(found: re.Match[str]) -> str:
    kind, text, before = found[1], found[2], found.string[max(found.start() - 4, 0) : found.start()]
    if kind == _SUB:
        # H2O is clear. Plain digits after a digit would join it.
        return text.translate(_LOWERED) if before[-1:].isdigit() else text
    mark = raised(text)
    if kind == _NOTE and (before.endswith(_END) or _TAKES_POWERS.search(before)) and text.isdecimal():
        # Beside an exponent, or after 10 or m, a bare mark would read as a power.
        return f"⁽{mark}⁾"
    is_ordinal = text.lower() in ("st", "nd", "rd", "th", "er", "re", "ème")
    return (
        f"^({text})" if before[-1:].isdigit() and mark[0].isascii() and mark[0].isalnum() and not is_ordinal else mark
    )


def from_symbol_font(text: str) -> str:
    """In the Symbol font, W shows as Ω. Word may store each code with F000 added."""
    return "".join(chr(ord(sign) - 0xF000) if "\uf020" <= sign <= "\uf0ff" else sign for sign in text).translate(
        _SYMBOL_FONT
    )


def commonest_size(runs: Iterable[Run]) -> float:
    sizes: Counter[float] = Counter()
    for run in runs:
        sizes[run.size] += len(run.text.strip())
    return max(sizes, key=sizes.__getitem__, default=0)


def heading_by_look(text: str, runs: Sequence[Run], body_size: float) -> Heading | None:
    """A short line that is bold or large throughout, and no sentence."""
    inked = [run for run in runs if run.text.strip() and not run.position]
    if not inked or len(text) > 100 or len(text.split()) > 12 or "\n" in text or not re.search(r"[^\W\d]{2}", text):
        return None
    scale = min(run.size for run in inked) / body_size if body_size else 1
    numbered = _SECTION_NUMBER.match(text)
    if (scale < 1.2 and not all(run.is_bold for run in inked)) or scale < 0.95:
        return None
    if _NO_HEADING.search(text[numbered.end() :] if numbered else text):
        return None
    if numbered and (numbered[1] or text[0].isdigit()):
        return Heading(_NUMBERED + numbered[1].count("."), text)
    return Heading(_LARGE + max(9 - round(scale * 4), 0) if scale >= 1.1 else _BOLD, text)


def ranked(blocks: list[Block]) -> list[Block]:
    """A bold “2.2 Rear axle” takes the level of the marked heading “2.1 Front axle”."""
    levels: dict[int, int] = {}
    for place, block in enumerate(blocks):
        if isinstance(block, Heading) and block.text[0].isdigit() and (numbered := _SECTION_NUMBER.match(block.text)):
            if block.level < _LARGE:
                levels[numbered[1].count(".")] = block.level
            else:
                blocks[place] = replace(block, level=levels.get(numbered[1].count("."), block.level))
    return blocks


def left_out(kind: str, texts: Iterable[str]) -> list[str]:
    """A warning, with examples, if any text was left out."""
    if not (found := [text for text in texts if text.strip()]):
        return []
    examples = ", ".join(f"“{one_line(text, 40)}”" for text in found[:3])
    return [f"Left out {kind} text in {counted(len(found), 'place')}: {examples}{', …' if found[3:] else '.'}"]


def list_number(number: int, style: str) -> str:
    """`style` is as in HTML's `<ol type>`: 1, a, A, i or I."""
    if style in ("a", "A") and 0 < number <= 26 * 4:
        return chr(ord(style) + (number - 1) % 26) * ((number - 1) // 26 + 1)
    if style in ("i", "I") and 0 < number < 100:
        tens = ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc")[number // 10]
        roman = tens + ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")[number % 10]
        return roman.upper() if style == "I" else roman
    return str(number)
