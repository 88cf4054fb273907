"""The interface of the entailment model, and how a text is prepared for it. The model itself is passed in.

The model reads only English. It is shown plain sentences and, of a long text, only those that relate to the claim.
"""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from facts.languages import ENGLISH, guess_language, wordset
from facts.reading import Reading
from facts.sentences import Sentence
from facts.tokens import tokenize
from facts.verdicts import Span

_NEEDED = "This check needs the entailment model."
_WORD = re.compile(r"[^\W\d_]{2,}")
_ONLY_ENGLISH = wordset("the and with you your this that should must not are from when then it be have has its if")
_FEWEST_WORDS = 3  # fewer say little about their language
_identifying = threading.Lock()


_DECORATION = re.compile(r"\*\*|__|(?<!\w)[*_]|[*_](?!\w)|[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]")
_NUMBERED = re.compile(r"(?:^|\n)[ \t>*_]*(?:step )?\(?(\d{1,2})[.:)][*_ ]*$", re.I)
_LONGEST_LEAD_IN = 12  # words
_QUERY_WORDS = 40


class Entailment(NamedTuple):
    """The chances that a premise entails a hypothesis, and that it contradicts it."""

    entailed: float
    contradicted: float


Entail = Callable[[str, str], Entailment]


class NoModel(Exception):
    """The model is needed and can't be had. The message says what to do."""


@dataclass(frozen=True, eq=False)
class ModelLine:
    """A sentence or table row, written the way the model is shown it."""

    sentence: Sentence
    text: str
    # The text without the "First," or "Then," that is added to a numbered step.
    claim: str
    terms: frozenset[str]
    # The heading or lead-in above it, if that is short.
    lead_in: "ModelLine | None"

    @property
    def span(self) -> Span:
        return self.sentence.span

    @property
    def size(self) -> int:
        """In words. The model reads a long run of characters as several words."""
        return max(self.text.count(" ") + 1, len(self.text) // 8)


def no_model(premise: str, hypothesis: str) -> Entailment:
    raise NoModel(_NEEDED)


def is_english(text: str, entail: Entail) -> bool:
    """Terse text needs a language classifier, which is slow to load. With `no_model`, that raises `NoModel`."""
    words = _WORD.findall(text[:2000].lower())
    letters = "".join(words)
    if sum(letter > "\u024f" for letter in letters) * 4 > len(letters):
        return False
    if guess_language(text) is not ENGLISH:
        return False
    if len(words) < _FEWEST_WORDS or not _ONLY_ENGLISH.isdisjoint(words):
        return True
    if entail is no_model:
        raise NoModel(_NEEDED)
    import py3langid

    with _identifying:  # or each thread would load it
        (_, best), *_ = ranks = py3langid.rank(" ".join(words))
    # A terse line of parts and values scores about alike in many languages.
    return best - dict(ranks)["en"] < 3 * len(words)


@lru_cache(maxsize=64)
def lines_of(reading: Reading) -> tuple[ModelLine, ...]:
    """A table row gets its column names. A numbered step gets "First," or "Then,"."""
    lines: dict[Sentence, ModelLine] = {}
    headers = {sentence.header for sentence in reading.sentences}
    for sentence in reading.sentences:
        if sentence not in headers and (text := _text(sentence)):
            above = lines.get(sentence.parent) if sentence.parent else None
            lead_in = above if above and above.size <= _LONGEST_LEAD_IN else None
            lines[sentence] = ModelLine(sentence, _place(sentence) + text, text, terms_of(text), lead_in)
    return tuple(lines.values())


def own_lines(reading: Reading) -> list[ModelLine]:
    """What an answer states: not its questions, nor the list of sources at its end."""
    stated = (line for line in lines_of(reading) if not line.text.endswith("?") or line.sentence.index)
    return [line for line in stated if not any(a < line.span[1] and line.span[0] < b for a, b in reading.trailers)]


@lru_cache(maxsize=1024)
def terms_of(text: str) -> frozenset[str]:
    return frozenset(token.key for token in tokenize(text, ENGLISH) if token.key)


def as_sentence(text: str) -> str:
    text = " ".join(_DECORATION.sub("", text).split()).replace(" .", ".").replace(" ,", ",").rstrip(",; ")
    return text if not text or text[-1] in '.!?:"' else f"{text}."


def excerpt(lines: Sequence[ModelLine], wanted: frozenset[str], *, words: int, whole_up_to: int = 0) -> list[ModelLine]:
    """The lines with the most wanted terms, in their original order, up to a total of `words` words."""
    if sum(line.size for line in lines) <= whole_up_to:
        return list(lines)
    holding = {line: held for line in lines if (held := wanted & (line.terms | _above(line)))}
    counts = {term: sum(term in held for held in holding.values()) for term in wanted}
    # A rare term is worth more. A term that a chosen line already has is worth much less.
    worth = {term: count**-0.5 for term, count in counts.items() if count}
    chosen: set[ModelLine] = set()
    while holding and words > 0:
        best = max(holding, key=lambda line: (round(sum(worth[term] for term in holding[line]), 6), -line.size))
        held = holding.pop(best)
        if chosen and (best.size > words or sum(worth[term] for term in held) < 0.3):
            break
        worth.update({term: worth[term] / 4 for term in held})
        for line in {best, best.lead_in or best} - chosen:
            chosen.add(line)
            words -= line.size
    return [line for line in lines if line in chosen]


def joined(lines: Sequence[ModelLine]) -> str:
    return " ".join(line.text for line in lines)


def short_query(query: str) -> str:
    """The end of a query, where its question is."""
    return as_sentence(" ".join(query.split()[-_QUERY_WORDS:])[-_QUERY_WORDS * 10 :])


def _above(line: ModelLine) -> frozenset[str]:
    return line.lead_in.terms if line.lead_in else frozenset()


def _text(sentence: Sentence) -> str:
    text = sentence.text[sentence.start : sentence.end]
    if sentence.is_row:
        names = _cells(sentence.header) if sentence.header else []
        named = (
            f"{names[n]}: {cell}" if n < len(names) and names[n] else cell for n, cell in enumerate(_cells(sentence))
        )
        text = ", ".join(filter(None, named))
    return as_sentence(text) if any(map(str.isalnum, text)) else ""


def _place(sentence: Sentence) -> str:
    step = _NUMBERED.search(sentence.text[max(0, sentence.start - 20) : sentence.start])
    return "" if not step else "First, " if int(step[1]) == 1 else "Then, "


def _cells(row: Sentence) -> list[str]:
    return [cell.strip() for cell in row.text[row.start : row.end].strip().strip("|").split("|")]
