"""Whether an answer keeps a fact's order: A before B, first and last, from X to Y."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from facts.claims import Claim
from facts.clauses import Clause
from facts.context import QueryContext
from facts.languages import wordset
from facts.matching import Match
from facts.reading import Reading
from facts.sentences import Sentence
from facts.tokens import MARK, Token
from facts.verdicts import Finding

MET, CONTRADICTED, MISSING, UNSURE = Finding
OTHER_ORDER = "the answer gives the steps in another order: {}"
_RANKS = {
    **dict.fromkeys(wordset("first firstly beforehand"), -1),
    **dict.fromkeys(wordset("last lastly finally"), 1),
}
_SEQUELS = wordset("next afterwards afterward followed second secondly")
_LONGEST_NAME = 3  # tokens: "then the battery."
_LONGEST_END = 5  # tokens after "from" or "to"


def check_steps(earlier: Sequence[Match], later: Sequence[Match]) -> Match | None:
    """What speaks against one step coming before another."""
    pairs = [(a, b) for a in earlier for b in later if a.anchor is not b.anchor]
    if not pairs:
        return None
    told = [order for pair in pairs if (order := _told_order(*pair)) is not None]
    if any(told):
        return None
    a, b = next((pair for pair in pairs if _told_order(*pair) is False), pairs[0])
    both = replace(a, span=(min(a.span[0], b.span[0]), max(a.span[1], b.span[1])), reason=OTHER_ORDER)
    if told:
        return replace(both, finding=CONTRADICTED, firm=True)
    if not any(a.anchor.start < b.anchor.start for a, b in pairs):
        return replace(both, finding=CONTRADICTED)
    if all(
        a.binding.sentence is b.binding.sentence and (_clause(b).opener == "while" or not _clause(b).verbs)
        for a, b in pairs
    ):
        return replace(both, finding=UNSURE, reason="the answer doesn't say which comes first: {}")
    return None


def _told_order(a: Match, b: Match) -> bool | None:
    """Whether `a` comes first, if the answer tells by more than the order of its words."""
    if a.anchor.start > b.anchor.start:
        reverse = _told_order(b, a)
        return None if reverse is None else not reverse
    first, second = a.binding.sentence, b.binding.sentence
    ours, theirs = _clause(a), _clause(b)
    if ours is theirs:
        return None
    if first is second:
        if theirs.opener in ("before", "after"):
            return (theirs.opener == "before") != bool(a.anchor.negation)
        if ours.opener in ("before", "after"):
            return ours.opener == "after"
    if _rank(ours) != _rank(theirs) and not (first.step and second.step and first.step != second.step):
        return _rank(ours) < _rank(theirs)
    if second is first.following and [token.word for token in second.tokens[:2]] in (
        ["before", "that"],
        ["before", "this"],
    ):
        return False
    if first.step and second.step > first.step and first.parent is second.parent:
        return True
    onward = second.clauses[a.anchor.clause + 1 if first is second else 0 : b.anchor.clause + 1]
    return True if second in (first, first.following) and any(map(_is_sequel, onward)) else None


def check_rank(claim: Claim, places: Sequence[Match], reading: Reading, query: QueryContext) -> Match | None:
    """What speaks against "connect X first", from where X stands among the steps."""
    rank = _RANKS.get(claim.terms[-1].token.word)
    if not rank or not places or any(_rank(_clause(place)) == rank for place in places):
        return None
    failure = replace(places[0], finding=CONTRADICTED, reason=OTHER_ORDER)
    if all(_rank(_clause(p)) == -rank and all(v.key in claim.keys for v in _clause(p).verbs) for p in places):
        return replace(failure, firm=True)
    ahead = [_outranking(place, rank, reading) for place in places]
    # A step that no fact speaks of may be a preparation, which doesn't count.
    counted = query.expected_keys.union(*(term.opposites for term in claim.terms))
    return replace(failure, firm=all(not keys.isdisjoint(counted) for keys in ahead)) if all(ahead) else None


def _outranking(place: Match, rank: int, reading: Reading) -> set[str]:
    """The things to which the same is done earlier, or for "last", later."""
    sentence, number = place.binding.sentence, place.anchor.clause
    listed = [other for other in reading.sentences if sentence.step and other.step and other.parent is sentence.parent]
    steps = [other.clauses[0] for other in listed if (other.step - sentence.step) * rank > 0]
    if rank < 0 and _clause(place).is_sequel:
        steps += sentence.clauses[:number]
    elif rank > 0:
        steps += [clause for clause in sentence.clauses[number + 1 :] if clause.is_sequel]
    verbs = next(
        ({verb.key for verb in clause.verbs} for clause in sentence.clauses[number::-1] if clause.verbs), set()
    )
    things = set()
    for clause in steps:
        is_named_only = clause.is_sequel and not clause.verbs and len(clause.tokens) <= _LONGEST_NAME
        if is_named_only or any(verb.key in verbs and not verb.negation for verb in clause.verbs):
            things |= {token.key for token in clause.tokens if token.key and token not in clause.verbs}
    return things - place.binding.claim.keys


def reversal(fact: Sentence, reading: Reading) -> tuple[Sentence, bool] | None:
    """The sentence that says "from Y to X" for the fact's "from X to Y", and whether it is plainly the same move."""
    if "from" not in fact.cues:
        return None
    for start, goal in _moves(fact):
        start, goal = start - goal, goal - start
        moves = [(s, *move) for s in reading.sentences if "from" in s.cues for move in _moves(s)]
        if any(start & source and goal & target for _, source, target in moves):
            continue
        words = {token.key for token in fact.tokens if token.key and not token.quantity} - start - goal
        for sentence, source, target in moves:
            if start & target and goal & source:
                return sentence, 2 * len(words & sentence.cues) >= len(words)
    return None


def _moves(sentence: Sentence) -> Iterator[tuple[set[str | float], set[str | float]]]:
    tokens = sentence.tokens
    for place in (token.place for token in tokens if token.word == "from"):
        source = _end(tokens[place + 1 :])
        if not source or source[0].negation:
            continue
        if (span := source[0].quantity) and span.high is not None:
            yield {span.value}, {span.high}
            continue
        goals = [
            token.place for token in tokens if token.word in ("to", "into") and abs(token.place - place) <= _LONGEST_END
        ]
        if goals:
            yield _names(source), _names(_end(tokens[max(goals) + 1 :]))


def _end(tokens: list[Token]) -> list[Token]:
    run = itertools.takewhile(lambda t: t.kind is not MARK and t.word not in ("to", "into", "from", "and"), tokens)
    return [token for token in itertools.islice(run, _LONGEST_END) if token.key]


def _names(tokens: list[Token]) -> set[str | float]:
    return {token.quantity.value if token.quantity else token.key for token in tokens}


def _clause(evidence: Match) -> Clause:
    return evidence.binding.clauses[evidence.anchor.clause]


def _rank(clause: Clause) -> int:
    return next((_RANKS[token.word] for token in clause.tokens if token.word in _RANKS), 0)


def _is_sequel(clause: Clause) -> bool:
    return (clause.is_sequel and clause.opener != "but") or any(token.word in _SEQUELS for token in clause.tokens[:1])
