"""Weigh each place in a sentence where a claim might be stated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from facts.binding import Binding
from facts.claims import Claim, Term
from facts.context import QueryContext, borrow, denies_its_list, echoes
from facts.languages import wordset
from facts.polarity import is_warned_against
from facts.qualifiers import gives_one_for_both, is_changed, is_taken_back
from facts.quantities import unit_named
from facts.sentences import Sentence
from facts.tokens import MARK, WORD, Negation, Token, word_key
from facts.values import end_of, gives_both_ends, is_alike, is_same, lacks_unit, overlaps, twins_disagree
from facts.verdicts import Finding, Span
from facts.vocabulary import HARMS, LABELS, MAYBE, key_of

MET, CONTRADICTED, MISSING, UNSURE = Finding
_MOST_TRIES = 6  # places for one term in one sentence; keeps the work linear
_PLAIN_LIMITS = wordset("least most maximum max minimum min keep stay remain must")
_ORDERING = ("first", "last")


@dataclass(slots=True)
class Match:
    finding: Finding
    reason: str  # "{}" stands for the answer's words at the span
    span: Span
    binding: Binding
    anchor: Token
    borrowed: int = 0  # terms that came from outside the sentence
    is_hedge: bool = False  # stated, but as one of several possibilities
    firm: bool = False  # as in Verdict
    locates: bool = False  # it lacks only the verb, or "first", so it still shows where the step stands


def weigh(claim: Claim, sentence: Sentence, query: QueryContext) -> Iterator[Match]:
    binding = Binding(claim, sentence, query.familiar)
    hits = _Hits(sentence)
    if value := claim.value:
        anchor_term = value
        wanted = [token for term in claim.terms if term.is_value for token in hits[term]]
        others = [token for token in sentence.analysis.values if token not in wanted]
        rivals = [
            t for t in others if is_alike(value.token, t) or lacks_unit(value.token, t) or _spans(value.token, t, query)
        ]
        anchors = [t for t in hits[value][:_MOST_TRIES] + rivals[:_MOST_TRIES] if can_anchor(claim, binding, t)]
    else:
        present = [term for term in (claim.head, claim.verb, *claim.terms) if term and hits[term]]
        if not present:
            return
        anchor_term = present[0]
        # "With" can stand for "use" beside the claim's other words, but says nothing alone.
        anchors = [token for token in hits[anchor_term] if token.key or not anchor_term.token.key][:_MOST_TRIES]
    for anchor in anchors:
        if evidence := _Attempt(binding, hits, anchor_term, anchor, query).conclude():
            yield evidence


def _spans(expected: Token, given: Token, query: QueryContext) -> bool:
    """Whether this is the range that facts such as `10.5` and `11 V` give between them."""
    return bool(end_of(expected, given)) and {"min", "max"} <= {end_of(one, given) for one in query.expected_values}


class _Hits(dict[Term, list[Token]]):
    """Where each term stands in a sentence, looked up when first needed."""

    def __init__(self, sentence: Sentence) -> None:
        self.sentence = sentence

    def __missing__(self, term: Term) -> list[Token]:
        return self.setdefault(term, _find(term, self.sentence))


def _find(term: Term, sentence: Sentence) -> list[Token]:
    index, wanted = sentence.index, term.token
    found = [token for key in term.keys for token in index.get(key, ())]
    if wanted.quantity:
        found = [token for token in found if not token.quantity]
        found += [token for token in sentence.analysis.values if token.quantity and is_same(wanted, token)]
    elif not wanted.key:
        return [token for token in found if wanted.word != "no" or _stands_alone(sentence, token)]
    elif not found:
        if wanted.key.endswith("th") and wanted.key[:-2].isdigit():
            return [
                t for t in sentence.analysis.values if t.quantity and t.quantity.ends == (int(wanted.key[:-2]),) * 2
            ]
        return _spelled_apart(term, sentence)
    return sorted(found, key=lambda token: token.place) if len(found) > 1 else found


def _stands_alone(sentence: Sentence, token: Token) -> bool:
    return all(following.kind is MARK for following in sentence.tokens[token.place + 1 : token.place + 2])


def _spelled_apart(term: Term, sentence: Sentence) -> list[Token]:
    """Find "E42" in "E 42", and "dipstick" in "dip stick"."""
    word, tokens = term.token.word, sentence.tokens
    found = []
    for first in tokens:
        if first.kind is MARK or first.muted or not word.startswith(first.word) or not (first.key or first.raw == "A"):
            continue
        joined = first.word
        for token in tokens[first.place + 1 : first.place + 8]:
            joined += token.word.replace("-", "").replace("/", "")
            if joined == word or (term.token.kind is WORD and word_key(joined, sentence.language) == term.token.key):
                found.append(first)
            if joined == word or not word.startswith(joined):
                break
    return found


def can_anchor(claim: Claim, binding: Binding, token: Token) -> bool:
    if token.quantity is None:
        return True
    before = binding.tokens[max(0, token.place - 2) : token.place]
    label = next((t for t in reversed(before) if t.word != "."), None)
    if label and label.word in LABELS and label.key not in claim.keys and not token.quantity.unit:
        return False
    return not (claim.counted and token.quantity.unit)


class _Attempt:
    """Gather a claim's terms around one anchor: the value, or else the main word."""

    def __init__(
        self, binding: Binding, hits: dict[Term, list[Token]], term: Term, anchor: Token, query: QueryContext
    ) -> None:
        self.binding, self.claim, self.query = binding, binding.claim, query
        self.hits, self.term, self.anchor = hits, term, anchor
        self.found = {term: anchor}
        self.borrowed: list[Token | bool] = []
        self.contrary: list[Token] = []
        self.lacking: list[Term] = []

    def conclude(self) -> Match | None:
        self._gather()
        claim, anchor = self.claim, self.anchor
        is_right = anchor in self.hits[self.term] or gives_both_ends(self.term.token, anchor, self.binding.tokens)
        is_right = is_right or self._is_wanted_end()
        if self.lacking or (self.term is claim.head and self.binding.is_other_part(anchor)):
            locates = all(term.is_verb or term.token.word in _ORDERING for term in self.lacking)
            if not is_right or (not claim.value and not locates and len(self.lacking) * 2 > len(claim.terms)):
                return None
            words = " ".join(term.token.raw for term in self.lacking).replace("{", "").replace("}", "")
            if self.contrary or not words:
                return None
            evidence = self._say(UNSURE, f'the answer says {{}}, but doesn\'t tie it to "{words}"')
            return replace(evidence, locates=locates and not anchor.negation)
        if not is_right:
            return None if self.contrary else self._wrong_value()
        if all(not term.keys.isdisjoint(self.query.keys) for term in self.found):
            if True in self.borrowed:
                return None
            if echoes(self.binding.sentence, self.query):
                return self._say(MISSING, "the answer only repeats the query")
        agrees = self._has_polarity()
        if self.contrary:
            if not agrees or claim.is_negative:
                return self._say(UNSURE, "the answer says {}", whole=True)
            return self._say(CONTRADICTED, "the answer says {}", whole=True)
        if not agrees:
            is_firm = anchor.is_value and not claim.is_negative and self.binding.plainly_denies(anchor)
            return self._say(CONTRADICTED, "the answer says the opposite: {}", whole=True, firm=is_firm)
        return self._doubt() or self._say(MET, "the answer says {}", whole=claim.is_negative)

    def _is_wanted_end(self) -> bool:
        """A range states its end as a limit, or when its other end is expected too."""
        end = end_of(self.term.token, self.anchor)
        if not end or self.term.token.bound:
            return bool(end) and end == self.term.token.bound
        others = {end_of(value, self.anchor) for value in self.query.expected_values} - {"", end}
        return bool(others) or self.query.asks_for(end)

    def _gather(self) -> None:
        binding, anchor = self.binding, self.anchor
        absent = []
        for term in self.claim.terms:
            if term is self.term:
                continue
            if len(near := self.hits[term]) > 1:
                near = sorted(near, key=lambda t: (t.clause != anchor.clause, abs(t.place - anchor.place)))
            token = next((t for t in near[:_MOST_TRIES] if binding.links(term, t, self.term, anchor)), None)
            if (token is None or token.clause != anchor.clause) and (contrary := self._opposite(term, token)):
                self.contrary.append(contrary)
            elif token:
                self.found[term] = token
            elif not term.is_implied and not self._is_unused_middle_name(term):
                absent.append(term)
        for term, token in list(self.found.items()):
            if token.clause != anchor.clause and not term.is_verb and self._is_displaced(term):
                absent.append(term)
        for term in absent:
            may_borrow = term.is_verb or not self.hits[term]
            if may_borrow and (source := borrow(term, binding, anchor, self.found, self.query)):
                self.borrowed.append(source)
            else:
                self.lacking.append(term)

    def _is_unused_middle_name(self, term: Term) -> bool:
        if not self.query.asks_who or term is not self.claim.middle_name:
            return False
        return any(first.place + 1 == self.anchor.place for first in self.hits[self.claim.terms[0]])

    def _is_displaced(self, term: Term) -> bool:
        """Whether the anchor's own clause has another word in this term's place, and isn't one of a list."""
        own = {other: token for other, token in self.found.items() if token.clause == self.anchor.clause}
        following = self.binding.tokens[self.found[term].place + 1 : self.found[term].place + 2]
        listed = any(token.word in ("and", "or", ",") for token in following)
        return not listed and self.binding.is_replaced(term, own)

    def _opposite(self, term: Term, linked: Token | None) -> Token | None:
        if linked and self.binding.clauses[linked.clause].tokens[-1] is linked and linked.clause < self.anchor.clause:
            return None  # "remove and refit the cover", "the front and rear tyres"
        if linked and term.is_verb:
            return None
        index = self.binding.sentence.index
        for token in (token for key in term.opposites for token in index.get(key, ())):
            if token.key not in self.claim.keys or token.also in term.opposites:
                near = token.clause == self.anchor.clause or (linked is None and self.binding.sentence.is_row)
                if near and (not term.is_verb or self.binding.governs(token, self.anchor)):
                    return token
        return None

    def _has_polarity(self) -> bool:
        """Whether the answer denies what the claim denies, and nothing else."""
        absent = [token for term, token in self.found.items() if term.token.negation is Negation.ABSENT]
        return all(map(self._negation, absent)) and self._is_denied(absent) == self.claim.is_negative

    def _negation(self, token: Token) -> Negation:
        """An action that is forbidden past a limit is denied, unless the claim speaks of that limit."""
        claim = self.claim
        if not token.past_limit:
            return token.negation
        if not (claim.verb or claim.is_negative):
            # "Never use bleach above 40 °C" denies the bleach. "Never let it exceed 90 °C" sets a limit.
            verbs = self.binding.clauses[token.clause].verbs
            is_rejected = not claim.value and any(verb.key != key_of("let") for verb in verbs)
            return token.past_limit if is_rejected else token.negation
        tokens = [*self.found.values(), *(term.token for term in claim.terms)]
        is_about_limit = any(t.bound for t in tokens) or any(term.token.past_limit for term in claim.terms)
        return token.negation if is_about_limit else token.past_limit

    def _is_denied(self, besides: list[Token]) -> bool:
        claim, sentence = self.claim, self.binding.sentence
        if sentence.parent and denies_its_list(sentence.parent):
            return True
        verb = self.found.get(claim.verb) if claim.verb else None
        tokens = [token for token in (*self.found.values(), *self.contrary) if token not in besides]
        if verb:  # "if it has no gasket, fit one"
            tokens = [t for t in tokens if t.clause >= verb.clause]
        if claim.value:  # "don't overtighten the nut; 55 Nm is enough"
            tokens = [t for t in tokens if t.clause == self.anchor.clause or t is verb or t.negation > Negation.DISTANT]
        if claim.verb:
            tokens += [token for token in self.borrowed if isinstance(token, Token) and token.key in claim.verb.keys]
        least = Negation.DISTANT if claim.verb or claim.value or claim.is_negative else Negation.DIRECT
        if any(self._negation(token) >= least for token in tokens if token.negation or token.past_limit):
            return True
        return bool(verb and claim.keys.isdisjoint(HARMS) and is_warned_against(sentence.clauses, verb))

    def _wrong_value(self) -> Match | None:
        expected, given = self.term.token, self.anchor
        if given.negation or self.claim.is_negative:
            return None
        if lacks_unit(expected, given):
            assert expected.quantity
            named = {unit_named(token.raw) for token in self.binding.tokens if len(token.raw) > 3}  # "the baud rate"
            if expected.quantity.unit in self.query.units | named:
                return self._say(MET, "the answer says {}")
            return self._say(UNSURE, "the answer says {}, without the unit", firm=True)
        if overlaps(expected, given):
            return self._say(UNSURE, "the answer says {}, which overlaps the expected value but isn't it", firm=True)
        return self._say(CONTRADICTED, "the answer says {}", firm=True)

    def _doubt(self) -> Match | None:
        """What keeps a claim whose terms are all there from being plainly stated."""
        claim, anchor, binding = self.claim, self.anchor, self.binding
        bound = self.term.token.bound
        if bound and bound not in (anchor.bound, end_of(self.term.token, anchor)):
            if anchor.bound:
                is_condition = binding.clauses[anchor.clause].opener in ("if", "when")
                if is_condition:
                    return self._say(UNSURE, "the answer says {}", whole=True)
                return self._say(CONTRADICTED, "the answer says {}", whole=True, firm=self._sets_limit())
            if not self.query.asks_for(bound):
                return self._say(UNSURE, "the answer says {}, but not as a limit")
        if claim.counted and anchor.bound and not bound:
            return self._say(UNSURE, "the answer gives a limit, not a count: {}", whole=True)
        if twins_disagree(anchor):
            return self._say(UNSURE, "the answer gives two figures that disagree: {}", whole=True, is_hedge=True)
        if self.term.token.quantity and anchor.quantity and "or" in binding.sentence.cues and self._is_one_of_two():
            return self._say(UNSURE, "the answer doesn't settle on one value: {}", whole=True, is_hedge=True)
        if claim.verb and (verb := self.found.get(claim.verb)) and claim.opener not in ("if", "unless", "when"):
            clause = binding.clauses[verb.clause]
            if clause.opener == "if" and not verb.word.endswith("ed"):
                return self._say(UNSURE, "the answer only supposes it: {}", whole=True)
        if gives_one_for_both(binding, anchor):
            return self._say(CONTRADICTED, "the answer says {}", whole=True, firm=True)
        if is_changed(binding, anchor, self.found):
            return self._say(UNSURE, "the answer has the fact's words, but may mean another thing: {}", whole=True)
        if is_taken_back(binding, anchor):
            return self._say(UNSURE, "the answer says {}, but then seems to take it back")
        return None

    def _sets_limit(self) -> bool:
        """True of "at most 25 psi" and "keep it below 25 psi", but not of "it stops below 25 psi"."""
        clause = self.binding.clauses[self.anchor.clause]
        if any(token.word in _PLAIN_LIMITS for token in clause.tokens):
            return True
        verb = self.claim.verb
        return bool(verb and len(self.binding.clauses) == 1 and clause.tokens[0].word == verb.token.word)

    def _is_one_of_two(self) -> bool:
        tokens, place = self.binding.tokens, self.anchor.place
        for step in (-1, 1):
            near = [t for t in tokens[place + step :: step][:5] if t.word not in MAYBE] if place + step >= 0 else []
            if len(near) > 1 and near[0].word == "or" and near[1].quantity:
                last = max(place, near[1].place)
                qualified = any(
                    token.word in ("with", "without", "for", "on", "in", "if", "when")
                    for token in tokens[last + 1 : last + 2]
                )
                ours, theirs = self.anchor.quantity, near[1].quantity
                if ours and ours.dimension == "time" and ours.unit is not theirs.unit:
                    continue  # "100 hours or 6 months" is whichever comes first
                if is_alike(self.anchor, near[1]) and not is_same(self.anchor, near[1]) and not qualified:
                    return not self.query.expects(near[1])
        return False

    def _say(
        self, finding: Finding, reason: str, *, whole: bool = False, is_hedge: bool = False, firm: bool = False
    ) -> Match:
        tokens = [*self.found.values(), *self.contrary]
        if whole:
            numbers = {token.clause for token in tokens}
            tokens = [t for number in numbers for t in self.binding.clauses[number].tokens if t.word not in (".", "。")]
        elif finding is CONTRADICTED and not self.binding.sentence.is_row:
            tokens = [token for term, token in self.found.items() if not term.is_verb]
        span = min(token.start for token in tokens), max(token.end for token in tokens)
        return Match(finding, reason, span, self.binding, self.anchor, len(self.borrowed), is_hedge, firm or is_hedge)
