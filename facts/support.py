"""Whether an answer's sources support it, sentence by sentence."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from facts.entailment import Entail, ModelLine, excerpt, is_english, joined, lines_of, own_lines, short_query, terms_of
from facts.grounding import unsupported
from facts.meaning import UNREADABLE
from facts.reading import Reading, read
from facts.refusals import is_remark
from facts.tokens import CODE, WORD
from facts.verdicts import Finding, Verdict
from facts.vocabulary import ACTIONS, GENERIC, keys

MET, CONTRADICTED, MISSING, UNSURE = Finding

# The model reads at most this many sentences of one answer.
MOST_SENTENCES = 80
# Words of the sources that it is shown: first those nearest the sentence, and in doubt their surroundings too.
_NEAR_WORDS, _WIDE_WORDS = 50, 140
_CONTRADICTED = 0.9
_PLAIN = (GENERIC - ACTIONS) | keys("use take put keep passage")
_SAME_ROOT = 5  # letters


_REASONS = {
    MET: "the sources support {}",
    CONTRADICTED: "the sources contradict {}",
    MISSING: "no source supports {}",
    UNSURE: "the sources may not support {}",
}


class _Sources:
    def __init__(self, texts: Sequence[str], query: str, entail: Entail) -> None:
        self._texts, self._query, self._entail = texts, query, entail

    @cached_property
    def _lines(self) -> list[ModelLine]:
        return [line for text in self._texts for line in lines_of(read(text))]

    @cached_property
    def _verbatim(self) -> set[str]:
        return {line.claim.casefold() for line in self._lines}

    @cached_property
    def _roots(self) -> set[str]:
        return set(map(_root, terms_of(self._query).union(*(line.terms for line in self._lines))))

    @cached_property
    def are_english(self) -> bool:
        return any(is_english(text, self._entail) for text in self._texts)

    def hold_verbatim(self, line: ModelLine) -> bool:
        """Only a whole sentence counts, since a part of one may have lost its "never"."""
        return line.claim.casefold() in self._verbatim

    def weigh(self, line: ModelLine) -> tuple[Finding, bool]:
        """The finding, and whether the sentence is a claim at all."""
        words = {t.key for t in line.sentence.tokens if t.key and t.kind in (WORD, CODE) and not t.key[0].isdigit()}
        words -= _PLAIN
        new = sum(_root(word) not in self._roots for word in words)
        near = excerpt(self._lines, terms_of(line.claim), words=_NEAR_WORDS)
        first = self._entail(joined(near or self._lines[:1]), line.claim)
        needed = _support_needed(new, len(words))
        if first.entailed >= needed and first.contradicted < _CONTRADICTED:
            return MET, True
        second = self._entail(f"{short_query(self._query)} {joined(self._around(near))}".strip(), line.claim)
        is_invented = max(first.entailed, second.entailed) < needed
        is_denied = min(first.contradicted, second.contradicted) >= _CONTRADICTED
        if is_denied and not is_invented:
            # A denial of something else, near by, also reads as a contradiction.
            nearest = excerpt(near, terms_of(line.claim), words=1)
            is_denied = self._entail(joined(nearest or near), line.claim).contradicted >= _CONTRADICTED
        if not (is_invented or is_denied):
            return MET, True
        if is_remark(line.claim, self._entail):
            return MET, False
        if not is_denied:
            return MISSING, True
        # With few words in common, the model takes a terse paraphrase for a contradiction.
        return CONTRADICTED if is_invented or len(words) - new >= 2 else UNSURE, True

    def _around(self, near: list[ModelLine]) -> list[ModelLine]:
        near = near or excerpt(self._lines, terms_of(self._query), words=_NEAR_WORDS)
        places = [place for place, line in enumerate(self._lines) if line in near]
        chosen, room = set(places), _WIDE_WORDS - sum(line.size for line in near)
        for other in (place + step for step in (1, -1, 2, -2, 3, -3) for place in places):
            if 0 <= other < len(self._lines) and other not in chosen and self._lines[other].size <= room:
                chosen.add(other)
                room -= self._lines[other].size
        return [self._lines[place] for place in sorted(chosen)]


def read_support(reading: Reading, sources: Sequence[str], entail: Entail, *, query: str = "") -> list[Verdict]:
    """A verdict for each sentence that makes a claim. Raises `NoModel`."""
    held = _Sources(sources, query, entail)
    figures = unsupported(reading, sources, query=query)
    verdicts, seen = [], dict[str, tuple[Finding, bool]]()
    for line in _claims(reading):
        start, end = line.span
        quote = reading.cite(line.span)
        if wrong := next((one for one in figures if one.span and start <= one.span[0] < end), None):
            verdicts.append(Verdict(MISSING, wrong.reason, line.span, firm=True))
        elif held.hold_verbatim(line):
            verdicts.append(Verdict(MET, f"a source says {quote}", line.span))
        elif not (is_english(reading.wording, entail) and held.are_english):
            verdicts.append(Verdict(UNSURE, UNREADABLE, line.span))
        elif line.claim not in seen and len(seen) >= MOST_SENTENCES:
            verdicts.append(Verdict(UNSURE, f"only the first {MOST_SENTENCES} sentences are read", line.span))
        else:
            finding, is_claim = seen.get(line.claim) or seen.setdefault(line.claim, held.weigh(line))
            if is_claim:
                verdicts.append(Verdict(finding, _REASONS[finding].format(quote), line.span, by_model=True))
    return verdicts


def _claims(reading: Reading) -> Iterator[ModelLine]:
    for line in own_lines(reading):
        sentence = line.sentence
        said = [token for token in sentence.tokens if token.key and not token.muted]
        has_value = any(token.quantity and token.quantity.unit for token in said)
        if has_value or (len(said) > 1 and not sentence.is_heading and not sentence.refusals):
            yield line


def _support_needed(new_words: int, words: int) -> float:
    """The chance of entailment that a sentence needs. The more words it has that no source has, the higher.

    The model doubts many a true sentence, but gives an invented one a chance near zero.
    """
    if new_words >= 4:
        return 0.3
    return 0.05 if new_words >= 2 and new_words * 3 >= words else 0


def _root(key: str) -> str:
    return key[:_SAME_ROOT] if key.isalpha() else key
