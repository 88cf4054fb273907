"""Decides which value an answer gives for a claim, when it has several of one kind. The others are "rivals"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from facts.binding import Binding
from facts.claims import Claim, Term
from facts.clauses import PREPOSITIONS, Clause
from facts.context import QueryContext
from facts.languages import wordset
from facts.matching import Match, can_anchor
from facts.reading import Reading
from facts.sentences import HAS_VALUE, Sentence
from facts.tokens import CODE, LIMIT, Token
from facts.values import end_of, is_alike, is_same, overlaps
from facts.verdicts import Finding
from facts.vocabulary import ACTIONS, GENERIC, IMPLIED, MAYBE, NAMING, PAST, STAGES

MET, CONTRADICTED, MISSING, UNSURE = Finding
_MOST_SENTENCES = 200  # keeps the work linear in an answer that loops
_MOST_MENTIONS = 40
_FEWEST_GUESSES = 3
_VAGUE = GENERIC - ACTIONS - NAMING
_RETRACTING = wordset("actually correction sorry mistake meant")
_LISTING = MAYBE | {",", ";", "/", "or", "and"}
_SIGN_NAMES = {"+": wordset("positive plus"), "-": wordset("negative minus")}


@dataclass(frozen=True, eq=False)
class _Mention:
    """A value in the answer, with the words that say what it is for."""

    token: Token
    binding: Binding
    query: QueryContext

    @property
    def clause(self) -> Clause:
        return self.binding.clauses[self.token.clause]

    @cached_property
    def around(self) -> list[Token]:
        """The clauses on either side of its own, up to those of other such values, and its heading."""
        clauses, own = self.binding.clauses, self.token.clause
        taken = [n for n, clause in enumerate(clauses) if n != own and any(map(self._competes, clause.tokens))]
        start = max((n + 1 for n in taken if n < own), default=0)
        end = min((n for n in taken if n > own), default=len(clauses))
        parent = self.binding.sentence.parent
        return (parent.tokens if parent else []) + [token for clause in clauses[start:end] for token in clause.tokens]

    @cached_property
    def label(self) -> list[Token]:
        """Its own clause, or the words around it if that holds nothing else."""
        is_bare = not any(token.key and token is not self.token for token in self.clause.tokens)
        return self.around if is_bare or self.binding.sentence.is_row else self.clause.tokens

    @cached_property
    def foreign_words(self) -> set[str]:
        """The words of its label that are in neither the fact nor the query. The "DC" of "35 V DC" is not one."""
        after = self.token.place + 1
        return {t.key for t in self.label if self._is_foreign(t) and not (t.place == after and t.raw.isupper())}

    @cached_property
    def names_other(self) -> bool:
        """After a value, only a phrase such as "for the filter" names a thing."""
        is_naming = True
        for token in self.label:
            if token is self.token or token.word in PREPOSITIONS - {"with", "using"}:
                is_naming = token is not self.token
            elif is_naming and self._is_foreign(token):
                return True
        return False

    @cached_property
    def wording(self) -> frozenset[str | int]:
        """All that could tell it from another value."""
        keys = {token.key for token in self.around if token.key and not self._competes(token)} - {self.token.key}
        return frozenset({*keys - _VAGUE, *keys & STAGES, self.token.bound, self.binding.sentence.step})

    @property
    def is_past(self) -> bool:
        sentence = self.binding.sentence
        if sentence.cues.isdisjoint(PAST) and (not sentence.parent or sentence.parent.cues.isdisjoint(PAST)):
            return False
        return any(token.word in PAST and token.also != LIMIT for token in self.around)

    @property
    def is_entry(self) -> bool:
        """Whether it stands in a table, or as in "Filter: 18 Nm"."""
        return self.binding.sentence.is_row or self.follows(":")

    @property
    def is_assigned(self) -> bool:
        """Whether it is the subject of "is for the filter" or "applies to the marine version"."""
        place = self.clause.tokens.index(self.token)
        before, after = self.clause.tokens[:place], self.clause.tokens[place:]
        return not any(token.key for token in before) and any(token.word in ("for", "to") for token in after)

    @property
    def subject(self) -> set[str]:
        """The query's words that say what is asked for."""
        return set(self.query.keys - self._needless) - {value.key for value in self.query.named_values}

    def follows(self, word: str) -> bool:
        return self.token.place > 0 and self.binding.tokens[self.token.place - 1].word == word

    @property
    def _needless(self) -> frozenset[str]:
        """Nm says "torque", but mm doesn't tell a gap from a size."""
        implied = IMPLIED.get(self.token.quantity.dimension if self.token.quantity else "code")
        return implied | _VAGUE if implied else frozenset()

    def asked(self, tokens: list[Token]) -> set[str]:
        """The query's words among some tokens."""
        found = {t.key for t in tokens if t.also != LIMIT and (t.key in self.query.keys or self.query.names(t))}
        return found - self._needless - {self.token.key}

    def _competes(self, token: Token) -> bool:
        return token.is_value and is_alike(self.token, token) and not self.query.names(token)

    def _is_foreign(self, token: Token) -> bool:
        if token.is_value and token is not self.token and not self._competes(token):
            is_name = token.kind is CODE or any(is_alike(named, token) for named in self.query.named_values)
            return is_name and not self.query.names(token) and token.key not in self.binding.claim.keys
        return not token.is_value and token.word not in MAYBE and self.binding.is_foreign(token)


class Values:
    """The places where an answer gives one of a claim's values, and where it gives a rival."""

    def __init__(self, claim: Claim, term: Term, reading: Reading, query: QueryContext) -> None:
        self.claim, self.expected, self.reading, self.query = claim, term.token, reading, query

    @cached_property
    def mentions(self) -> list[_Mention]:
        sentences = [sentence for sentence in self.reading.sentences if HAS_VALUE in sentence.cues]
        return [mention for sentence in sentences[:_MOST_SENTENCES] for mention in self._mentions_in(sentence)]

    @cached_property
    def right(self) -> list[_Mention]:
        return [mention for mention in self.mentions if self._is_right(mention.token)][:_MOST_MENTIONS]

    @cached_property
    def rivals(self) -> list[_Mention]:
        return list(filter(self._is_rival, self.mentions))[:_MOST_MENTIONS]

    def doubt(self, support: Match) -> Match | None:
        """The reason, if any, to think that the answer mentions the expected value without choosing it."""
        ours = self._mention(support)
        is_loose = self.claim.is_bare or support.borrowed or ours.is_past or _is_subject_of_denial(ours)
        if is_loose or self.reading.is_quoted(ours.token.start):
            rivals = self.rivals
        elif len(ours.binding.sentence.analysis.values) == 1 and self._is_right(ours.token):
            return None
        else:  # a value beside its own subject needs no look at the other sentences, which is slow
            rivals = list(filter(self._is_rival, self._mentions_in(ours.binding.sentence)))
        rivals = [rival for rival in rivals if self._can_displace(rival.token, ours.token)]
        findings = {self._weigh(rival, ours): rival for rival in reversed(rivals)}
        if CONTRADICTED not in findings and (guesses := [rival for rival in rivals if self._is_guess(rival, ours)]):
            return _among_guesses(support, [ours, *guesses])
        for finding in (CONTRADICTED, UNSURE):
            if rival := findings.get(finding):
                reason = "the answer's own choice is {}" if finding is CONTRADICTED else "the answer also gives {}"
                return Match(finding, reason, _span(rival), rival.binding, rival.token, firm=finding is CONTRADICTED)
        return None

    def confirms(self, against: Match) -> bool:
        """Whether a value that seems to differ surely does, however the answer is worded."""
        theirs = self._mention(against)
        stated = [
            m for m in self.right if not (m.binding.plainly_denies(m.token) or self.reading.is_quoted(m.token.start))
        ]
        if self._is_right(theirs.token):
            return not (against.anchor.negation and stated)
        stated = [mention for mention in stated if not self._is_retracted(mention, theirs)]
        if not stated:
            if self.claim.counted and ("each" in theirs.binding.sentence.cues or self._counts_twice(theirs)):
                return False
            return self._is_needed() and self._is_same_kind(theirs.token)
        is_plain = not (against.borrowed or theirs.foreign_words or theirs.wording & STAGES)
        return is_plain and against.finding is CONTRADICTED and all(m.names_other or m.is_past for m in stated)

    def rejection(self) -> list[Match]:
        """A firm objection, if every mention of the expected value has one."""
        places = [Match(MET, "", _span(m), m.binding, m.token, borrowed=1) for m in self.right]
        doubts = [doubt for doubt in map(self.doubt, places) if doubt and doubt.firm]
        return doubts[:1] if len(doubts) == len(places) else []

    def is_plainly_for_it(self, against: Match) -> bool:
        return not self._mention(against).foreign_words

    def replacement(self) -> Match | None:
        """Another value among some of the claim's words, when the expected one is nowhere."""
        if self.right or not self._is_needed() or not (self.expected.quantity and self.expected.quantity.unit):
            return None
        words = {key for term in self.claim.terms if not term.is_implied for key in term.keys}
        for rival in self.rivals:
            if any(token.key in words for token in rival.label) and not overlaps(self.expected, rival.token):
                return Match(CONTRADICTED, "the answer says {}", _span(rival), rival.binding, rival.token, firm=True)
        return None

    def _mentions_in(self, sentence: Sentence) -> Iterator[_Mention]:
        binding = Binding(self.claim, sentence, self.query.keys)
        for token in sentence.analysis.values:
            if not token.from_header and (self._is_right(token) or can_anchor(self.claim, binding, token)):
                yield _Mention(token, binding, self.query)

    def _mention(self, evidence: Match) -> _Mention:
        return _Mention(evidence.anchor, Binding(self.claim, evidence.binding.sentence, self.query.keys), self.query)

    def _is_right(self, token: Token) -> bool:
        return is_same(self.expected, token)

    def _is_rival(self, mention: _Mention) -> bool:
        token, ours = mention.token, self.expected.quantity
        if token.negation or not is_alike(self.expected, token) or self._is_right(token):
            return False
        if ours and token.quantity and ours.dimension != token.quantity.dimension:
            return False
        is_wanted = self.query.expects(token) or any(end_of(value, token) for value in self.query.expected_values)
        if is_wanted or self.query.names(token):
            return False
        return self._is_same_kind(token) and not self.reading.is_quoted(token.start)

    def _is_same_kind(self, token: Token) -> bool:
        """Whether it could replace the expected value: E43 or F42 could replace E42, but S1 could not."""
        if self.expected.kind is not CODE:
            return bool(self.claim.counted or (token.quantity and token.quantity.unit) or token.raw[-1].isdigit())
        ours, theirs = self.expected.word, token.code or token.word
        return not self.query.names(token) and any(
            re.sub(part, "", ours) == re.sub(part, "", theirs) != "" for part in (r"[\d+-]", r"[a-z+-]")
        )

    def _is_needed(self) -> bool:
        """Whether the answer has to hold the value as it is written, and doesn't hold it in other words."""
        if self.query.names(self.expected):
            return False
        if self.expected.is_signed:
            return all(s.cues.isdisjoint(_SIGN_NAMES[self.expected.word[-1]]) for s in self.reading.sentences)
        if self.expected.kind is CODE:  # "pin 14" may be GPIO14
            number = re.search(r"(?<=[a-z])\d+$", self.expected.word)
            return not (number and re.search(rf"(?<![\w.-]){number[0]}\b", self.reading.wording))
        return len({end_of(mention.token, self.expected) for mention in self.mentions} - {""}) < 2

    def _can_displace(self, rival: Token, ours: Token) -> bool:
        """A limit is no rival of a setting, unless a limit was asked for."""
        return not overlaps(ours, rival) and (rival.bound in ("", ours.bound) or self.query.asks_for(rival.bound))

    def _is_guess(self, rival: _Mention, ours: _Mention) -> bool:
        openers = {clause.opener for clause in ours.binding.clauses}
        is_measure = bool(ours.token.quantity and ours.token.quantity.unit)
        if rival.clause.is_sequel or ours.clause.is_sequel or ("and" in openers and not is_measure):
            return False
        if self.expected.kind is CODE and "or" not in openers:
            return False
        if rival.binding.sentence is not ours.binding.sentence:
            return rival.wording == ours.wording and rival.binding.sentence.parent is ours.binding.sentence.parent
        low, high = sorted((rival.token.place, ours.token.place))
        between = ours.binding.tokens[low + 1 : high]
        is_list = all(t.word in _LISTING or (t.is_value and is_alike(ours.token, t)) for t in between)
        if not is_list or ours.binding.sentence.is_row:
            return False
        # In "100 hours, or 50 hours in dust" each has its own case.
        is_pair = any(t.word in (",", ";") for t in between) and rival.names_other == ours.names_other
        return is_pair or any(token.is_value for token in between)

    def _weigh(self, rival: _Mention, ours: _Mention) -> Finding:
        """The finding for the expected value, given that the answer also has this rival."""
        if self.reading.is_quoted(ours.token.start):
            if rival.foreign_words <= ours.foreign_words:
                return CONTRADICTED
            if not rival.names_other:
                return UNSURE
        if ours.is_past and not rival.is_past and PAST.isdisjoint({*self.query.words.split(), *self.claim.words}):
            if not rival.foreign_words:
                return CONTRADICTED
            if not rival.names_other:
                return UNSURE
        if _is_subject_of_denial(ours) and not rival.names_other:
            return UNSURE
        if (ours.follows("from") and rival.follows("to")) and "from" not in self.claim.words:
            return UNSURE
        return (
            self._weigh_by_query(rival, ours) if self.claim.is_bare and self.query.keys and ours.foreign_words else MET
        )

    def _weigh_by_query(self, rival: _Mention, ours: _Mention) -> Finding:
        """A bare value answers the query, so it goes with the query's words."""
        our_words, their_words = ours.asked(ours.around), rival.asked(rival.around)
        leads = rival.token.start < ours.token.start
        if len(their_words) < len(our_words) or rival.names_other or rival.wording & STAGES:
            return MET
        if len(their_words) == len(our_words) or rival.foreign_words:
            is_main = leads or ours.clause.tokens[0] is ours.token  # "0.8 mm is too wide; use 0.6 mm"
            is_open = their_words > our_words or not (rival.foreign_words or ours.clause.is_sequel)
            return UNSURE if is_main and is_open else MET
        is_whole = rival.asked(rival.label) >= rival.subject or (rival.is_entry and ours.is_entry)
        is_plain = our_words < rival.asked(rival.label) and (is_whole or ours.is_assigned) and self.query.familiar
        return CONTRADICTED if is_plain and ours.names_other else UNSURE

    def _counts_twice(self, mention: _Mention) -> bool:
        """Two bolts at the top and one bolt below may be the three."""
        counts = [rival for rival in self.rivals if rival.binding.sentence is mention.binding.sentence]
        return sum(any(t.key in self.claim.keys for t in m.binding.counted_by(m.token)) for m in counts) > 1

    def _is_retracted(self, earlier: _Mention, later: _Mention) -> bool:
        return any(
            t.word in _RETRACTING and earlier.token.end <= t.start < later.token.start for t in later.binding.tokens
        )


def _among_guesses(support: Match, guesses: list[_Mention]) -> Match:
    """Firm, unless all may be meant: "at 10, 50 and 100 hours", "in stages of 10 Nm, 20 Nm, 27 Nm"."""
    openers = {guess.clause.opener for guess in guesses}
    is_choice = "or" in openers or not ("and" in openers or guesses[0].foreign_words)
    is_choice = is_choice and not (guesses[0].token.kind is CODE or guesses[0].token.code)  # any of the pins may do
    span = min(guess.token.start for guess in guesses), max(guess.token.end for guess in guesses)
    reason = "the answer doesn't settle on one value: {}"
    return replace(
        support, finding=UNSURE, reason=reason, span=span, firm=is_choice and len(guesses) >= _FEWEST_GUESSES
    )


def _is_subject_of_denial(mention: _Mention) -> bool:
    """As in "115200 doesn't connect", but not "27 Nm must not be exceeded"."""
    after = [token.word for token in mention.clause.tokens if token.place > mention.token.place][:5]
    denies = not mention.binding.sentence.language.negators.isdisjoint(after[:3])
    return denies and "exceeded" not in after and not mention.binding.claim.is_negative


def _span(mention: _Mention) -> tuple[int, int]:
    return mention.token.start, mention.token.end
