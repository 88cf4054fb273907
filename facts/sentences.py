"""Splits a text into sentences, and analyses a sentence or table row when a fact first needs it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

from facts.clauses import Clause, divide
from facts.languages import Language
from facts.markup import plain
from facts.measures import join_quantities, may_be_number, unit_at
from facts.polarity import mark_polarity
from facts.quantities import Unit, unit_named
from facts.refusal_phrases import REFERRING, referral_topic, refusal_spans
from facts.tokens import CODE, MARK, Token, tokenize
from facts.verdicts import Span

HAS_VALUE = "#"  # among a sentence's cues when it may hold a number or a code
_HEADER_TOKENS = 12
_CACHED_CHUNK = 32
_MOST_CHUNKS = 10_000
LINE = re.compile(r"[^\r\n]+")
# It starts with a plain set of characters, which the regex engine finds much faster than a choice of patterns.
_STOP = re.compile(r"[.?!。](?:(?<=。)|(?<! !)[*_\")]{0,3}(?: ++|(?=[A-Z][a-z]{2}))|(?<=\?)(?=[^\x00-\x7f]))")
_ABBREVIATION = re.compile(
    r"(?:\b(?:approx|ca|e\.g|i\.e|vs|fig|nr|mr|mrs|ms|dr|st|mt|jr|sr|pp?|ref|bzw|z\. ?b|incl)"
    r"|(?<![\w°/·-])(?<!\d )[a-z])\.$",
    re.I,
)
_INLINE_STEP = re.compile(r"(?:^|(?<=: ))\d{1,2}\.$")


class Analysis(NamedTuple):
    tokens: list[Token]
    clauses: list[Clause]
    by_key: dict[str, list[Token]]  # the tokens that state something, by key
    values: list[Token]  # the quantities and codes among them


class Sentence:
    previous: "Sentence | None" = None  # what "it" may refer to
    following: "Sentence | None" = None
    parent: "Sentence | None" = None  # the heading, lead-in or outer list item above it
    header: "Sentence | None" = None  # a table row's column names
    is_answer = True  # only an answer's questions and refusals are ignored
    step = 0  # its number in a numbered list
    is_row = False
    is_heading = False

    def __init__(self, text: str, start: int, end: int, language: Language, *, decimal_comma: bool = False) -> None:
        self.text, self.start, self.end = text, start, end
        self.language, self.decimal_comma = language, decimal_comma
        # Its words and keys. They are cheap to find, and tell whether the sentence is worth analysing.
        self.cues = set(chain.from_iterable(map(_cue_table(language).__getitem__, text[start:end].split())))

    @property
    def span(self) -> Span:
        return self.start, self.end

    @cached_property
    def refusals(self) -> list[Span]:
        return refusal_spans(self.text, self.start, self.end)

    @cached_property
    def analysis(self) -> Analysis:
        tokens = self._joined()
        if self.header:
            tokens = _with_header(_cells(tokens), self.header._columns)
        elif HAS_VALUE in self.cues:
            _apply_named_unit(tokens, None)
        clauses = divide(tokens, self.language)
        mark_polarity(clauses, {token.word for token in tokens}, self.language)
        if self.is_answer:
            self._mute(tokens, clauses)
        index: dict[str, list[Token]] = {}
        values = []
        for token in tokens:
            if token.muted or token.kind is MARK:
                continue
            index.setdefault(token.key or token.word, []).append(token)
            if token.quantity or token.kind is CODE:
                values.append(token)
            if token.also or token.code or token.kind is CODE:
                for key in filter(None, (token.also, token.code, token.word.rstrip("+-") * token.is_signed)):
                    index.setdefault(key, []).append(token)
        return Analysis(tokens, clauses, index, values)

    @property
    def tokens(self) -> list[Token]:
        return self.analysis.tokens

    @property
    def clauses(self) -> list[Clause]:
        return self.analysis.clauses

    @property
    def index(self) -> dict[str, list[Token]]:
        return self.analysis.by_key

    @cached_property
    def _columns(self) -> list[list[Token]]:
        return _cells(self._joined())

    def _joined(self) -> list[Token]:
        tokens = tokenize(self.text, self.language, self.start, self.end)
        if HAS_VALUE not in self.cues:
            return tokens
        return join_quantities(tokens, self.text, self.language, decimal_comma=self.decimal_comma)

    def _mute(self, tokens: list[Token], clauses: list[Clause]) -> None:
        unsaid = list(self.refusals)
        refers = not self.cues.isdisjoint(REFERRING) and self.previous and self.previous.refusals
        if refers and (topic := referral_topic(self.text, self.start, self.end)):
            unsaid.append(topic)
        for start, end in unsaid:
            for token in tokens:
                token.muted = token.muted or start <= token.start < end
        if self.text[self.start : self.end].rstrip('*_" ').endswith("?"):
            _mute_question(clauses)


def find_sentences(text: str) -> list[Span]:
    """Where the sentences of any text are. A line break always ends one."""
    text = plain(text)
    spans = (span for line in LINE.finditer(text) for span in sentence_spans(text, *line.span()))
    return [(start, end) for start, end in spans if text[start:end].strip()]


def split_sentences(text: str) -> list[str]:
    return [text[start:end].strip() for start, end in find_sentences(text)]


def sentence_spans(text: str, start: int, end: int) -> Iterator[Span]:
    """The sentences in one line of plain text. The "2." before a step belongs to none of them."""
    for stop in _STOP.finditer(text, start, end):
        if stop[0][0] == ".":
            before = text[max(start, stop.start() - 8) : stop.start() + 1]
            following = text[stop.end() : stop.end() + 1]
            if before[-2:-1].isdigit() and (step := _INLINE_STEP.search(before)):
                if (cut := stop.start() + 1 - len(step[0])) > start:
                    yield start, cut
                if stop.end() < end:
                    start = stop.end()
                    continue
            numbered = following.isdigit() and before.lower().endswith(("no.", "max.", "min."))
            shortened = following.islower() and before.endswith(("in.", "ft.", "lb.", "lbs.", "oz.", "max.", "min."))
            if numbered or shortened or text.startswith("Hg", stop.end()) or _is_abbreviation(before):
                continue
        yield start, stop.start() + len(stop[0].rstrip())
        start = stop.end()
    if start < end:
        yield start, end


@lru_cache(maxsize=4096)
def _is_abbreviation(ending: str) -> bool:
    return _ABBREVIATION.search(ending) is not None


class _CueTable(dict[str, tuple[str, ...]]):
    """The cues of each run of characters between spaces. Every word of every answer passes through here."""

    def __init__(self, language: Language) -> None:
        self.language = language

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        cues: set[str] = set()
        for token in tokenize(chunk, self.language):
            cues.update((token.word, token.key, token.word.rstrip("+-")))
            if token.kind is CODE or may_be_number(token, self.language) or _is_period(token):
                cues.add(HAS_VALUE)
        found = tuple(cues - {""})
        if len(self) >= _MOST_CHUNKS:
            self.clear()
        if len(chunk) <= _CACHED_CHUNK:
            self[chunk] = found
        return found


_cue_table = cache(_CueTable)


def _is_period(token: Token) -> bool:
    """Whether the word can be a quantity with only "a" or "every" before it."""
    unit = unit_named(token.raw) if len(token.raw) > 2 else None
    return unit is not None and unit.dimension in ("time", "volume")


def _mute_question(clauses: list[Clause]) -> None:
    """In "It takes 25 Nm; anything else?" only the end is a question."""
    for clause in reversed(clauses):
        for token in clause.tokens:
            token.muted = True
        if clause.opener in (";", "-"):
            break


def _cells(tokens: list[Token]) -> list[list[Token]]:
    cells: list[list[Token]] = [[]]
    for token in tokens[1:] if tokens and tokens[0].word == "|" else tokens:
        if token.word == "|":
            cells.append([])
        else:
            cells[-1].append(token)
    return cells


def _with_header(cells: list[list[Token]], names: list[list[Token]]) -> list[Token]:
    """A row's tokens, with each cell led by its column's name and given its unit."""
    tokens: list[Token] = []
    row_unit = next((unit for cell in cells if (unit := _whole_unit(cell))), None) or _named_unit(cells[0])
    for column, cell in enumerate(cells):
        if not cell:
            continue
        name = names[column][:_HEADER_TOKENS] if column < len(names) else []
        _apply_named_unit(cell, _named_unit(name) or _whole_unit(name[-1:]) or row_unit)
        at = cell[0].start
        tokens.append(Token(MARK, "|", "|", "", at, at))
        tokens += [replace(token, start=at, end=at, from_header=True) for token in name if token.key]
        tokens += cell
    return tokens


def _whole_unit(tokens: list[Token]) -> Unit | None:
    unit, end = unit_at(tokens, 0)
    return unit if end == len(tokens) and tokens and tokens[0].word not in ("min", "a", "c", "f", "n") else None


def _named_unit(tokens: list[Token]) -> Unit | None:
    """The unit of a label such as "Torque (Nm)" or "Torque in Nm"."""
    for place, token in enumerate(tokens):
        if token.word in ("(", "[", "in", ",", "/"):
            unit, end = unit_at(tokens, place + 1)
            if unit and (end == len(tokens) or tokens[end].word in (")", "]", ":", "is")):
                return unit
    return None


def _apply_named_unit(tokens: list[Token], unit: Unit | None) -> None:
    bare = [token for token in tokens if token.quantity and not token.quantity.unit]
    if bare and (unit := _named_unit(tokens[: tokens.index(bare[-1])]) or unit):
        for token in bare:
            assert token.quantity
            token.quantity = replace(token.quantity, unit=unit)
