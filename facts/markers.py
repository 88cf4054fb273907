"""The markers with which an answer cites its sources."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass

from facts.verdicts import Span

_KIND = r"(?:doc(?:ument)?|source|src|ref(?:erence)?|passage|chunk|context|cite|citation)s?"
_ITEM = rf"(?:{_KIND}[ _:#-]{{0,2}}|\^)?\d{{1,3}}\^?"
_MARKER = re.compile(
    rf"\[\[?(?P<numbers>{_ITEM}(?: ?[,;–-] ?{_ITEM}){{0,20}})\]\]?(?:\([^()\s]{{1,500}}\))?"
    rf"|\((?P<bracketed>{_KIND} ?\d{{1,3}}(?:(?:, ?| and | & )(?:{_KIND} ?)?\d{{1,3}}){{0,20}})\)"
    r"|【(?P<dagger>\d{1,3}(?::\d{1,3})?(?:†[^【】\n]{0,200})?)】"
    rf"|\[(?:{_KIND} ?: ?|\^)(?P<title>[^\[\]\n]{{1,200}})\]"
    r"|(?:\[ID: ?|##)(?P<from_zero>\d{1,3})(?:\]|\$\$)"
    r"|\(sources?: ?(?P<aside>[^()\n]{1,200})\)",
    re.I,
)
_NUMBERS = re.compile(rf"({_ITEM})(?: ?[–-] ?(\d{{1,3}}))?", re.I)
_LONGEST_RUN = 20
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]{1,500}`", re.S)
# What takes brackets as its argument or index: "!Conf/xPreset [45]", "limits = [45]", "cell_volts[3]".
_COMMAND = re.compile(r"(?:(?<![^\s*\"(])[!?$=][A-Za-z][\w/.-]*[\w] ?|= ?|[a-z]_[a-z]\w*)\Z")
_CONTEXT_ZERO = re.compile(r"context[ _:#-]{0,2}0\b", re.I)


@dataclass(frozen=True)
class Citation:
    label: str
    index: int | None  # 1-based place among the sources; None when the source is cited by name
    span: Span


def find_citations(text: str) -> Iterator[Citation]:
    has_context_zero = _CONTEXT_ZERO.search(text) is not None
    for marker in _markers(text):
        if name := marker["title"] or marker["aside"]:
            yield Citation(name.strip(), None, marker.span())
        elif marker["from_zero"]:
            # RAGFlow's [ID:0] and ##0$$.
            yield Citation(marker["from_zero"], int(marker["from_zero"]) + 1, marker.span())
        elif marker["dagger"]:
            place, _, name = marker["dagger"].partition("†")
            # In 【4:0†manual.pdf】 the numbers count messages and search hits, not sources.
            yield Citation(name.strip() or place, None if ":" in place else int(place), marker.span())
        else:
            numbers = marker["numbers"] or marker["bracketed"]
            # AnythingLLM numbers its passages from [CONTEXT 0].
            shift = "CONTEXT" in (numbers.upper() if has_context_zero else numbers)
            for label, last in _NUMBERS.findall(numbers):
                first = int("".join(filter(str.isdecimal, label)))
                yield Citation(label.strip("^"), first + shift, marker.span())
                if last:
                    rest = range(first + 1, int(last) + 1)
                    for index in rest if 0 < len(rest) <= _LONGEST_RUN else [int(last)]:
                        yield Citation(str(index), index + shift, marker.span())


def without_markers(text: str) -> str:
    """The text with its markers blanked out."""
    parts, done = [], 0
    for marker in _markers(text):
        parts += [text[done : marker.start()], " " * len(marker[0])]
        done = marker.end()
    return "".join(parts) + text[done:]


def _markers(text: str) -> Iterator[re.Match[str]]:
    if not any(sign in text for sign in ("[", "【", "(", "##")):
        return
    code = [edge for found in _CODE.finditer(text) for edge in found.span()]
    for marker in _MARKER.finditer(text):
        start = marker.start()
        is_bare = (marker["numbers"] or "")[:1].isdecimal()
        if not (is_bare and (bisect(code, start) % 2 or _COMMAND.search(text, max(0, start - 80), start))):
            yield marker
