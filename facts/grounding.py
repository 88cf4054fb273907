"""Which of an answer's quantities and quotations its sources don't hold."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from facts.languages import ENGLISH, wordset
from facts.markup import Citation, find_citations, without_reasoning
from facts.quantities import Quantity, Unit, same_amount
from facts.reading import Reading, read
from facts.sentences import HAS_VALUE
from facts.tokens import MARK, Token, tokenize
from facts.verdicts import Finding, Verdict
from facts.vocabulary import LABELS

_QUOTATION = re.compile(r'(?<![\w"])"([^\s"][^"\n]{1,600})"(?!\w)|「([^「」\n]{2,600})」')
_ELLIPSIS = re.compile(r"\.{3}|…")
_FEWEST_QUOTED = 3  # words; fewer are a name or a label, not a quotation
_SOURCE_WORDS = LABELS | wordset("passages source sources context contexts document documents ways methods options")


def citations(reading: Reading) -> list[Citation]:
    return list(find_citations(without_reasoning(reading.text)))


def quantities(reading: Reading) -> list[Quantity]:
    """Every number and range, with its unit if it has one. Step and page numbers are left out."""
    return [q for token in _values(reading) for q in (token.quantity, token.twin) if q]


def terms(text: str) -> list[str]:
    """Stemmed content words, numbers and normalised codes, in order. Always by English rules, so that any two agree."""
    return [token.key for token in tokenize(read(text).wording, ENGLISH) if token.key]


def unsupported(reading: Reading, sources: Sequence[str], *, query: str = "") -> list[Verdict]:
    """A verdict for each quantity and quotation that is in no source, nor in the query."""
    held = [_holdings(text) for text in (*sources, query)]
    verdicts = []
    for token in _values(reading):
        given = [quantity for quantity in (token.quantity, token.twin) if quantity]
        # A spelled-out count ("two things to check") is mostly the answer's own bookkeeping.
        is_figure = given[0].unit is not None or any(map(str.isdigit, token.raw))
        is_code = bool(token.code) and any(f" {token.code} " in source.words for source in held)  # "GPIO 2 and 14"
        if is_figure and not is_code and not any(_is_held(quantity, held) for quantity in given):
            verdicts.append(Verdict(Finding.MISSING, f"no source gives {reading.cite(given[0].span)}", given[0].span))
    seen: dict[str, bool] = {}
    for match in _QUOTATION.finditer(reading.wording):
        parts = [_words(part) for part in _ELLIPSIS.split(match[1] or match[2])]
        if sum(part.count(" ") - 1 for part in parts) < _FEWEST_QUOTED:
            continue
        if match[0] not in seen:
            seen[match[0]] = any(all(part in source.words for part in parts if part.strip()) for source in held)
        if not seen[match[0]]:
            verdicts.append(Verdict(Finding.MISSING, f"no source says {reading.cite(match.span())}", match.span()))
    return sorted(verdicts, key=lambda verdict: verdict.span or (0, 0))


@dataclass(frozen=True)
class _Holdings:
    words: str
    amounts: dict[Unit | None, list[Quantity]]  # single values in rising order; a range counts as its two ends


@lru_cache(maxsize=256)
def _holdings(text: str) -> _Holdings:
    reading = read(text)
    amounts: dict[Unit | None, list[Quantity]] = {}
    for quantity in (q for token in _values(reading, labelled=True) for q in (token.quantity, token.twin) if q):
        for value in {quantity.value, *quantity.ends}:
            amounts.setdefault(quantity.unit, []).append(replace(quantity, value=value, high=None))
    for values in amounts.values():
        values.sort(key=lambda quantity: quantity.value)
    return _Holdings(_words(reading.wording), amounts)


def _is_held(quantity: Quantity, held: list[_Holdings]) -> bool:
    ends = (quantity.value,) if quantity.high is None else quantity.ends
    return all(any(_holds(source, quantity, end) for source in held) for end in ends)


def _holds(source: _Holdings, given: Quantity, value: float) -> bool:
    for unit, values in source.amounts.items():
        convertible = unit and given.unit and unit.dimension == given.dimension
        sought = given.unit.convert(value, unit) if convertible and given.unit and unit else value
        place = bisect_left(values, sought, key=lambda quantity: quantity.value)
        for near in values[max(0, place - 1) : place + 1]:
            if same_amount(near.value, near, value, given) or same_amount(value, given, near.value, near):
                return True
    return False


def _values(reading: Reading, *, labelled: bool = False) -> Iterator[Token]:
    for sentence in reading.sentences:
        if HAS_VALUE not in sentence.cues:
            continue
        after_label = False
        for token in sentence.tokens:
            if token.quantity and not token.from_header:
                if labelled or token.quantity.unit or not after_label:
                    yield token
            elif token.word not in (",", "and", "&", ".", "#"):  # "passages 1, 2 and 3"
                after_label = token.word in _SOURCE_WORDS


def _words(text: str) -> str:
    return f" {' '.join(token.word for token in tokenize(text, ENGLISH) if token.kind is not MARK)} "
