"""Joins the lines of a paragraph or a cell, and settles what a hyphen at a line's end means."""

import re
from collections.abc import Iterable

from knowledge.documents.readers.pdf.lines import UNSPACED

# Holds the place of a hyphen between two small letters until the whole document's words are known.
BREAK = "\ufffe"
_BROKEN = re.compile(rf"([^\W\d]+){BREAK}([^\W\d]+)")
_WORD = re.compile(rf"(?<![\w{BREAK}])[^\W\d]+(?:-[^\W\d]+)*(?![\w{BREAK}])")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_QUANTITY = re.compile(r"\d ?(?:[°%\"']\w?|(?!(?:to|at|of|or|is|and|bis|a|à|et)$)[^\W\d]{1,3})?$")
_BEFORE_SIGN = re.compile(
    r"(?:\b(?:to|at|from|of|or|is|are|be|and|than|below|above|under|over|between|about|approx|reads?|min|max"
    r"|bis|von|bei|unter|über|auf|und|als|ca|à|de|et|entre|hasta|до|от|ниже|выше)\.?|[:=(~<>≤≥])$"
)
_SIGNED_UNIT = re.compile(r"[\d.,]+ ?(?:[°℃℉]|dB|deg)")
# The usual first and last parts of compounds that keep their hyphen.
_FIRST_PARTS = re.compile(
    "self|non|anti|cross|half|high|low|heavy|one|two|three|four|five|six|single|double|left|right|well|all|quick"
)
_LAST_PARTS = re.compile(
    "off|up|out|free|proof|tight|cooled|loaded|mounted|operated|driven|powered|resistant|based|duty|stroke|phase|hand"
)


def run_on(lines: Iterable[str]) -> str:
    """A line that starts with a line break keeps it, unless the line before ends inside a word or a value."""
    text = ""
    for line in lines:
        text = text[:-40] + _joined(text[-40:], line) if text else line
    return text


def is_broken(before: str, after: str) -> bool:
    """Whether a word or a value goes on in the next line."""
    if before.endswith(tuple("-−–±")) and after[:1].isdigit():
        return True
    return bool(re.fullmatch(r"\w[-–/]\w", before[-2:] + after[:1]))


def _joined(before: str, line: str) -> str:
    after = line.lstrip("\n")
    head, last = before[:-1], before[-1]
    if last in "-−–+±" and head[-1:] in ("", " ", "(") and after[:1].isdigit():
        head = head.rstrip()
        is_range = last != "±" and _QUANTITY.search(head)
        is_sign = last in "−±" or not head or _BEFORE_SIGN.search(head) or _SIGNED_UNIT.match(after)
        return before + after if is_sign and not is_range else f"{before} {after}"
    if last == "-" and re.search(r"(?<!\w)[^\W\d]+$", head) and head[-1].islower() and after[:1].islower():
        # As in "front- and rear-wheel drive".
        return f"{before} {after}" if re.match(r"(and|or|und|oder) ", after) else head + BREAK + after
    if last in "-–/" and head[-1:].strip():
        return before + after
    if line.startswith("\n") or (_UNSPACED.match(last) and _UNSPACED.match(after)):
        return before + line
    return f"{before} {line}"


class Spelling:
    """How the document itself spells its words."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._words = {word for text in texts for word in _WORD.findall(text.lower())}

    def mend(self, text: str) -> str:
        return _BROKEN.sub(self._mended, text).replace(BREAK, "") if BREAK in text else text

    def _mended(self, broken: re.Match[str]) -> str:
        first, last = broken[1].lower(), broken[2]
        if f"{first}-{last}" in self._words:
            keeps_hyphen = True
        elif first + last in self._words:
            keeps_hyphen = False
        else:
            is_pair = min(len(first), len(last)) > 3 and {first, last} <= self._words
            is_ending = re.fullmatch("er|est|ers|ing|ed|ly|ness|ow|owed|teen", last)
            is_inner = broken.string[: broken.start()].endswith("-")
            is_usual = (_FIRST_PARTS.fullmatch(first) and not is_ending) or (
                _LAST_PARTS.fullmatch(last) and first not in ("with", "through", "before")
            )
            keeps_hyphen = bool(is_pair or is_usual or (is_inner and len(first) < 4))
        return broken[1] + "-" * keeps_hyphen + broken[2]
