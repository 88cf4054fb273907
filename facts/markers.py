"""The markers with which an answer cites its sources."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from facts.verdicts import Span

_KIND = r"(?:doc(?:ument)?|source|src|ref(?:erence)?|passage|chunk|context|cite|citation)s?"
_ITEM = rf"(?:{_KIND}[ _:#-]{{0,2}}|\^)?\d{{1,3}}\^?"
MARKER = re.compile(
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


@dataclass(frozen=True)
class Citation:
    label: str
    index: int | None  # 1-based place among the sources; None when the source is cited by name
    span: Span


def find_citations(text: str) -> Iterator[Citation]:
    for marker in MARKER.finditer(text):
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
            for label, last in _NUMBERS.findall(marker["numbers"] or marker["bracketed"]):
                first = int("".join(filter(str.isdecimal, label)))
                yield Citation(label.strip("^"), first, marker.span())
                if last:
                    rest = range(first + 1, int(last) + 1)
                    for index in rest if 0 < len(rest) <= _LONGEST_RUN else [int(last)]:
                        yield Citation(str(index), index, marker.span())
