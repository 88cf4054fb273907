"""Reads a text into sentences and table rows, each linked to the heading above it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from facts.languages import ENGLISH, Language, guess_language, wordset
from facts.markup import wording
from facts.sentences import LINE, Sentence, sentence_spans
from facts.verdicts import Span

# Analysis within a sentence isn't linear, so a longer one is read in pieces.
LONGEST_SENTENCE = 800
_LEAD = re.compile(
    r"(?P<indent>[ \t>]*+)(?:(?P<hashes>#{1,6}) +)?"
    r"(?P<bullet>[-*+•·▪] +|[*_]{0,2}(?:(?i:step) \d{1,3}[.:)]|\(?\d{1,2}[.)](?![\d.]))[*_]{0,2} *+(?=\S))?"
)
_RULE = re.compile(r"[ \t|:+=-]*+")
_BOLD_LINE = re.compile(r"(\*\*|__)[^*_]{1,200}\1:?")

_QUOTED = re.compile(r'(?<![\w"])"[^\s"](?:[^"\n]{0,200} ){2}[^"\n]{0,200}"(?!\w)|^ {0,3}>(?!=| ?\d).*', re.M)
_SOURCE_WORDS = wordset("source sources reference references citations quellen fuentes 源 考")
# A list of sources includes the rest of its paragraph, and any list items and quotations after it.
_TRAILER = re.compile(
    r"(?:(?<=\n)|(?<=[.!] ))[#*_ (]{0,8}"
    r"(?:(?:sources|references|citations|quellen|fuentes|参考资料|来源)(?: used| cited)?[*_ ]{0,3}(?::|$)"
    r"|(?:source|reference)[*_: ]{0,6}(?:$|(?=  |\")))"
    r"[*_]{0,2}\s*.*(?:\n.+|\n+(?:[ \t>\"*•-]|\d+[.)]).*)*",
    re.I | re.M,
)


@dataclass(frozen=True)
class Reading:
    text: str  # the original answer
    wording: str = field(repr=False)  # the same length, with what doesn't count blanked out
    language: Language = field(repr=False)
    sentences: tuple[Sentence, ...] = field(repr=False)

    @cached_property
    def trailers(self) -> list[Span]:
        """The lists of sources that follow the answer's own words."""
        if all(sentence.cues.isdisjoint(_SOURCE_WORDS) for sentence in self.sentences):
            return []
        first_word = len(self.wording) - len(self.wording.lstrip())
        return [found.span() for found in _TRAILER.finditer(self.wording, first_word + 1)]

    @cached_property
    def _quoted(self) -> list[Span]:
        may_quote = '"' in self.wording or ">" in self.wording
        return self.trailers + ([found.span() for found in _QUOTED.finditer(self.wording)] if may_quote else [])

    def is_quoted(self, offset: int) -> bool:
        return bool(self._quoted) and any(start <= offset < end for start, end in self._quoted)

    def quote(self, span: Span) -> str:
        """The words at a span, shortened."""
        words = " ".join(self.wording[span[0] : min(span[1], span[0] + 400)].replace("*", "").split())
        return words if len(words) <= 120 else words[:119] + "…"

    def cite(self, span: Span) -> str:
        """A quote for a verdict's reason. Commas part a table's cells: “drain plug, 25 Nm”."""
        words = self.quote(span)
        if "|" in words and any(
            row.is_row and row.span[0] < span[1] and span[0] < row.span[1] for row in self.sentences
        ):
            return ", ".join(filter(None, map(str.strip, words.split("|"))))
        return words


def read(answer: str) -> Reading:
    text = wording(answer)
    language = guess_language(text)
    return Reading(answer, text, language, tuple(_Layout(text, language).sentences()))


class _Layout:
    def __init__(self, text: str, language: Language) -> None:
        self.text, self.language = text, language
        self.outline: list[tuple[int, Sentence]] = []  # open headings and list items, with their depth
        self.header: Sentence | None = None
        self.last: Sentence | None = None
        self.found: list[Sentence] = []

    def sentences(self) -> list[Sentence]:
        for start, end in self._lines():
            line = self.text[start:end]
            if _RULE.fullmatch(line):
                if "|" in line and self.last and self.last.is_row:
                    self.header = self.last
            elif "|" in line and (self.header or line.count("|") > 1 or " | " in line):
                self._row(start, end)
            else:
                self.header = None
                self._prose(start, end)
        return self.found

    def _lines(self) -> Iterator[Span]:
        """Lines, with those of a hard-wrapped paragraph joined."""
        start = end = 0
        for line in LINE.finditer(self.text):
            wrapped = end and line.start() - end <= 2 and self.text.count("\n", end, line.start()) == 1
            if wrapped and line[0][0].islower() and self.text[end - 1].isalnum() and ":" not in line[0][:40]:
                end = line.end()
                continue
            if end:
                yield start, end
            start, end = line.start(), line.start() + len(line[0].rstrip())
        if end:
            yield start, end

    def _add(self, start: int, end: int) -> Sentence:
        sentence = Sentence(self.text, start, end, self.language, decimal_comma=self.language is not ENGLISH)
        sentence.parent = self.outline[-1][1] if self.outline else None
        if self.last:
            self.last.following = sentence
        sentence.previous, self.last = self.last, sentence
        self.found.append(sentence)
        return sentence

    def _row(self, start: int, end: int) -> None:
        for piece in _pieces(self.text, start, end):
            row = self._add(*piece)
            row.is_row, row.previous = True, None
            row.header = self.header if piece[0] == start else None

    def _prose(self, start: int, end: int) -> None:
        lead = _LEAD.match(self.text, start, end)
        assert lead  # every part of it is optional
        start = lead.end()
        digits = "".join(filter(str.isdecimal, lead["bullet"] or ""))
        is_heading = bool(lead["hashes"] or (not lead["bullet"] and _BOLD_LINE.fullmatch(self.text, start, end)))
        leads_in = self.text[max(start, end - 3) : end].rstrip("*_").endswith(":")
        if is_heading:
            depth = len(lead["hashes"] or "#######")
        elif lead["bullet"]:
            depth = 10 + 2 * min(len(lead["indent"]), 20) + (not digits)
        else:
            depth = 8
        follows_lead_in = depth == 8 and not leads_in and self.outline and self.outline[-1][1].is_heading
        while self.outline and self.outline[-1][0] >= depth and not follows_lead_in:
            self.outline.pop()
        sentence, step = None, int(digits or 0)
        spans = sentence_spans(self.text, start, end)
        if end - start > LONGEST_SENTENCE:
            spans = (piece for span in spans for piece in _pieces(self.text, *span))
        for span in spans:
            sentence = self._add(*span)
            sentence.step = step
            if is_heading:
                sentence.previous = None
        if sentence and (is_heading or leads_in or lead["bullet"]):
            sentence.is_heading = is_heading or leads_in
            self.outline.append((depth, sentence))


def _pieces(text: str, start: int, end: int) -> Iterator[Span]:
    while end - start > LONGEST_SENTENCE:
        limit = start + LONGEST_SENTENCE
        cuts = (text.rfind(mark, start + LONGEST_SENTENCE // 2, limit) for mark in (";", ", ", " "))
        cut = next((cut + 1 for cut in cuts if cut > 0), limit)
        yield start, cut
        start = cut
    yield start, end
