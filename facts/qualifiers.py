"""The small words that change a claim although all of its terms are there: both, may, unless, "ignore that"."""

import re

from facts.binding import Binding
from facts.claims import Term
from facts.clauses import DETERMINERS, Clause
from facts.languages import ENGLISH, wordset
from facts.polarity import REJECTING
from facts.tokens import Negation, Token
from facts.vocabulary import CORRECTIONS, PAST

Found = dict[Term, Token]
_ALL = wordset("both two 2 all each every pair")
_OBLIGING = wordset("must always")
_ALLOWING = wordset("may might could can optionally sometimes")
CONDITIONS = {
    "if": "if",
    "when": "if",
    "after": "if",
    "while": "if",
    "unless": "unless",
    "until": "unless",
    "before": "unless",
}
_REFERRING = wordset("it that this")
_POINTING_BACK = CORRECTIONS | {"that", "this"}
_DOUBTING = wordset("myth rarely seldom hardly false untrue")
_DISMISSING = REJECTING | ENGLISH.negators | wordset("ignore disregard scratch")


def gives_one_for_both(binding: Binding, anchor: Token) -> bool:
    """As in "only one of the sensors is needed", and not "if only one is connected, it stops"."""
    clause = binding.clauses[anchor.clause]
    if "both" not in binding.claim.words or "both" in binding.sentence.cues or clause.opener in CONDITIONS:
        return False
    words = " ".join(token.word for token in clause.tokens)
    says_one = any(phrase in f" {words} " for phrase in (" only one ", " just one ", " either ", " only 1 "))
    return says_one and binding.sentence.cues.isdisjoint(ENGLISH.negators) and len(binding.clauses) == 1


def is_changed(binding: Binding, anchor: Token, found: Found) -> bool:
    """Whether a small word, or the order of the words, makes it another claim."""
    claim, clause = binding.claim, binding.clauses[anchor.clause]
    said = {token.word for token in clause.tokens}
    if "both" in claim.words and binding.sentence.cues.isdisjoint(_ALL | {"and"}):
        return True
    if claim.words & _OBLIGING and said & _ALLOWING and not (said & _OBLIGING or claim.is_negative):
        return True
    is_sentence = not claim.value and len(claim.terms) > 2 and not all(term.token.raw.istitle() for term in claim.terms)
    if is_sentence and (said & (_DOUBTING | PAST) - claim.words or {"not", "true"} <= said):
        return True
    if claim.opener == "and" and clause.opener == "or" and not anchor.negation:
        return True
    ours, theirs = CONDITIONS.get(claim.opener), CONDITIONS.get(clause.opener)
    if ours and theirs and ours != theirs and claim.opener not in ("before", "after"):
        return True
    if not claim.value and len(claim.terms) > 3:  # its words are spread over statements about other things
        spread = {token.clause for token in found.values()}
        if sum(binding.names_other(binding.clauses[number]) for number in spread) > 1:
            return True
        if any(_is_replaced(binding, term, found) for term in found):
            return True
    return _swaps_roles(binding, found) or _denies_other(binding, found)


def is_taken_back(binding: Binding, anchor: Token) -> bool:
    """Whether the next words are only a dismissal: "but you can skip that", "Actually, that is not necessary"."""
    for clause in binding.clauses[anchor.clause + 1 :]:
        refers_back = clause.opener in ("but", ";") and any(token.word in _REFERRING for token in clause.tokens)
        if refers_back and _dismisses(clause, binding):
            return True
    following = binding.sentence.following
    if following is None or following.cues.isdisjoint(_DISMISSING):
        return False
    # A dismissal says at once what it is about. Analysing every sentence that has a "not" would be slow.
    opening = re.findall(r"[a-z]+", following.text[following.start : following.start + 60].lower())[:6]
    if _POINTING_BACK.isdisjoint(opening):
        return False
    there = Binding(binding.claim, following, frozenset())
    return any(_dismisses(clause, there) for clause in following.clauses[:2])


def _dismisses(clause: Clause, binding: Binding) -> bool:
    rest = [token for token in clause.tokens if token.word not in _DISMISSING | {"necessary", "true"}]
    says_more = any(
        t.is_value or binding.is_foreign(t) or (t in clause.verbs and t.key not in binding.claim.keys) for t in rest
    )
    return not says_more and sum(token.word in _DISMISSING for token in clause.tokens) == 1


def _is_replaced(binding: Binding, term: Term, found: Found) -> bool:
    """Whether a word stands in another clause than its neighbour, which has another word in its place."""
    token = found[term]
    if token is binding.clauses[token.clause].tokens[-1]:
        return False  # "the green or blue light"
    return binding.is_replaced(term, {other: t for other, t in found.items() if t.clause != token.clause})


def _swaps_roles(binding: Binding, found: Found) -> bool:
    """As "the filter feeds the pump" does for "the pump feeds the filter"."""
    terms = [term for term in binding.claim.terms if term in found]
    if len(terms) < 3 or (
        binding.claim.words.isdisjoint(DETERMINERS) and not any(t.token.word.endswith("s") for t in terms)
    ):
        return False
    for place, middle in enumerate(terms[1:-1], 1):
        pivot = found[middle]
        if pivot.word == middle.token.word and not middle.is_value and len({t.clause for t in found.values()}) == 1:
            before, after = terms[place - 1], terms[place + 1]
            is_passive = any(token.word == "by" for token in binding.tokens[pivot.place + 1 : pivot.place + 2])
            if found[after].place < pivot.place < found[before].place and is_passive == ("by" in binding.claim.words):
                return "of" not in (token.word for token in binding.tokens[found[after].place : found[before].place])
    return False


def _denies_other(binding: Binding, found: Found) -> bool:
    """Whether a denial leaves out one of the words that the fact denies: "not into the inlet, but into the exhaust"."""
    denied = [token.clause for token in found.values() if token.negation or token.past_limit]
    for term, token in found.items() if denied else ():
        if term.token.negation in (Negation.DISTANT, Negation.DIRECT) and token.clause not in denied:
            clause = binding.clauses[token.clause]
            if clause.opener not in CONDITIONS and (
                token.clause > max(denied) or binding.names_other(binding.clauses[denied[0]])
            ):
                return True
    return False
