"""Verdicts on facts, from the evidence in all of an answer's sentences."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from facts.binding import AUXILIARIES
from facts.claims import Claim, aside, parse
from facts.context import QueryContext, above, parse_query
from facts.languages import ENGLISH
from facts.matching import Match, weigh
from facts.order import OTHER_ORDER, check_rank, check_steps, reversal
from facts.qualifiers import CONDITIONS
from facts.quantities import is_ambiguous
from facts.reading import Reading, read
from facts.refusal_phrases import refusal_spans
from facts.refusals import is_refusal
from facts.rivals import Values
from facts.sentences import Sentence
from facts.tokens import CODE
from facts.verdicts import Finding, Verdict
from facts.vocabulary import CORRECTIONS, STAGES

VERSION = 6  # raise it whenever any verdict may change, so that stored answers are graded again

MET, CONTRADICTED, MISSING, UNSURE = Finding
# Among alternatives, one that is unsure may yet be right, so it outranks one that is plainly wrong.
_BEST_ALTERNATIVE = (MET, UNSURE, CONTRADICTED, MISSING)
_WORST_CLAIM = (CONTRADICTED, MISSING, UNSURE, MET)
_MOST_KEPT = 20
_ORDERS = ("before", "after")
_SYMBOL = re.compile(r"(?<!\S)[!^#*@$\\](?![^\s,.])")  # as in "add a ! to the pin"


def is_checkable(fact: str) -> bool:
    return bool(parse(fact, ENGLISH))


def check_fact(
    alternatives: str | Sequence[str], reading: Reading, *, query: str = "", beside: Sequence[str | Sequence[str]] = ()
) -> Verdict:
    """Whether the answer states any one of the alternatives. The query's words need not be repeated.

    `beside` holds the query's expected facts. Their values don't contradict this fact, and may form a range with it.
    """
    others = frozenset(text for fact in (alternatives, *beside) for text in ([fact] if isinstance(fact, str) else fact))
    facts = [alternatives] if isinstance(alternatives, str) else alternatives
    if facts and all(fact.rstrip().endswith("?") for fact in facts):
        reading = read(reading.text.replace("?", "."))  # a question that the answer is expected to ask
    return _check(alternatives, reading, parse_query(query, reading.language, others), forbidden=False)


def check_forbidden(alternatives: str | Sequence[str], reading: Reading) -> Verdict:
    """Met when the answer does state the forbidden fact, even as one possibility among several."""
    verdict = _check(alternatives, reading, parse_query("", reading.language), forbidden=True)
    return verdict if verdict.met else Verdict(MISSING, "the answer doesn't state it")


def _check(alternatives: str | Sequence[str], reading: Reading, query: QueryContext, *, forbidden: bool) -> Verdict:
    verdicts = []
    is_open = False  # whether some alternative is left for a model to read
    for fact in [alternatives] if isinstance(alternatives, str) else _informative(alternatives, reading, query):
        # In another language, the fact's 1,500 may be written the answer's way or the English way.
        for decimal_comma in (True, False) if reading.language is not ENGLISH and is_ambiguous(fact) else (False,):
            if claims := parse(fact, reading.language, decimal_comma):
                verdicts.append(_check_wording(fact, _check_claims(claims, reading, query, forbidden), reading))
                is_open = is_open or not (verdicts[-1].firm or (verdicts[-1].finding is MISSING and claims[0].value))
                if verdicts[-1].met:
                    return verdicts[-1]
        if refusal_spans(fact, 0, len(fact)) and (refusal := is_refusal(reading)).met:
            return refusal
    if not verdicts:
        return Verdict(UNSURE, "the fact holds no word or number to look for, or is too long")
    best = min(verdicts, key=lambda verdict: _BEST_ALTERNATIVE.index(verdict.finding))
    if best.finding is MISSING and not forbidden and (refusal := is_refusal(reading)).met:
        return Verdict(MISSING, refusal.reason, refusal.span)
    return replace(best, firm=False) if is_open else best


def _informative(alternatives: Sequence[str], reading: Reading, query: QueryContext) -> Sequence[str]:
    """Drops alternatives made only of the query's words, since any answer to "who" or "where" repeats those."""
    if not query.asks_for_name:
        return alternatives
    return [
        fact
        for fact in alternatives
        if any(term.keys.isdisjoint(query.keys) for claim in parse(fact, reading.language) for term in claim.terms)
    ] or alternatives


def _check_wording(fact: str, verdict: Verdict, reading: Reading) -> Verdict:
    """What the fact says besides its claims: a direction, or a symbol."""
    if not verdict.firm and (found := reversal(aside(fact, reading.language), reading)):
        sentence, is_plain = found
        if is_plain or verdict.met:
            reason = OTHER_ORDER.format(reading.cite(sentence.span))
            return Verdict(CONTRADICTED if is_plain else UNSURE, reason, sentence.span, firm=is_plain)
    if verdict.met and (absent := [sign for sign in _SYMBOL.findall(fact) if sign not in reading.text]):
        return Verdict(UNSURE, f'{verdict.reason}, but without the "{absent[0]}"', verdict.span)
    return verdict


def _check_claims(claims: tuple[Claim, ...], reading: Reading, query: QueryContext, forbidden: bool) -> Verdict:
    stated, placed, failures = [], [], []
    for claim in claims:
        support, against = _search(claim, reading, query, forbidden)
        placed.append(support or [evidence for evidence in against if evidence.locates])
        if support and not forbidden:
            support, against = _weigh_support(claim, support, against, reading, query)
        elif not forbidden:
            against = _confirmed(claim, against, reading, query)
        stated.append(support)
        if not support:
            failure = check_rank(claim, placed[-1], reading, query) or min(against, key=_severity, default=None)
            failures.append(_verdict(failure, reading) if failure else Verdict(MISSING, "the answer doesn't state it"))
    for number, (before, claim) in enumerate(itertools.pairwise(claims), 1):
        pairs = [(a, b) for a in stated[number - 1] for b in stated[number]]
        opener = claim.opener if claim.opener in _ORDERS or number > 1 else before.opener
        if opener in _ORDERS or claim.opener == "then":
            steps = placed[number - 1 : number + 1]
            is_in_turn = claim.opener == "then" or (opener == "before") == (claim.opener in _ORDERS)
            failure = check_steps(*(steps if is_in_turn else reversed(steps)))
            if failure and (failure.firm or pairs):
                is_firm = failure.firm and not (before.is_negative or claim.is_negative)
                failures.append(_verdict(replace(failure, firm=is_firm), reading))
        elif pairs and not any(_stand_together(a, b) for a, b in pairs):
            failures.append(Verdict(UNSURE, "the answer has the fact's parts, but not together", _cover(pairs[0])))
    if failures:
        return min(failures, key=lambda verdict: (not verdict.firm, _WORST_CLAIM.index(verdict.finding)))
    span = _cover([support[0] for support in stated])
    return Verdict(MET, f"the answer says {reading.cite(span)}", span)


def _search(claim: Claim, reading: Reading, query: QueryContext, forbidden: bool) -> tuple[list[Match], list[Match]]:
    """The places that state a claim, and those that come near or speak against it."""
    candidates = [sentence for sentence in reading.sentences if not sentence.cues.isdisjoint(claim.cues)]
    if len(candidates) > _MOST_KEPT:  # a model that loops writes the same sentences thousands of times
        candidates = list(
            {(_text(s), _text(s.previous), _text(s.parent), _text(s.header)): s for s in candidates}.values()
        )
    # Most answers name the subject beside its value, so sentences with only a value are read last, if at all.
    telling = [s for s in candidates if not (s.cues.isdisjoint(claim.subject) and s.cues.isdisjoint(CORRECTIONS))]
    support, against = _collect(claim, telling, query, forbidden)
    if not support and len(telling) < len(candidates):
        if len(candidates) > _MOST_KEPT and claim.subject and claim.subject.isdisjoint(query.keys):
            candidates = [sentence for sentence in candidates if _is_near_subject(claim, sentence)]
        support, against = _collect(claim, candidates, query, forbidden)
    return support, against


def _weigh_support(
    claim: Claim, support: list[Match], against: list[Match], reading: Reading, query: QueryContext
) -> tuple[list[Match], list[Match]]:
    """The matches that support the claim or, if the rest of the answer undermines them, the matches against it."""
    values = Values(claim, claim.value, reading, query) if claim.value else None
    against = [e for e in against if e.finding is CONTRADICTED and not reading.is_quoted(e.anchor.start)]
    doubts = list(itertools.takewhile(bool, map(values.doubt, support))) if values else []
    doubt = min(filter(None, doubts), key=lambda doubt: doubt.firm) if len(doubts) == len(support) else None
    if doubt and doubt.firm:
        return [], [doubt]
    if against and not values and all(reading.is_quoted(evidence.anchor.start) for evidence in support):
        return [], against
    if reading.trailers and all(any(a <= one.anchor.start < b for a, b in reading.trailers) for one in support):
        return [], [replace(support[0], finding=UNSURE, reason="only the answer's list of sources says {}")]
    for evidence in against:
        is_other_fact = values and query.expects(evidence.anchor) and not evidence.anchor.negation
        if not is_other_fact and all(_conflicts(evidence, other) for other in support):
            is_firm = bool(evidence.firm and values and values.is_plainly_for_it(evidence))
            reason = "the answer states it, but also says {}"
            return [], [replace(evidence, finding=UNSURE, reason=reason, firm=is_firm)]
    return ([], [doubt]) if doubt else (support, [])


def _confirmed(claim: Claim, against: list[Match], reading: Reading, query: QueryContext) -> list[Match]:
    """The evidence against a claim, firm only where no other wording could make the answer right."""
    for term in (term for term in claim.terms if term.is_value):
        values = Values(claim, term, reading, query)
        if term is claim.value:
            against = [replace(e, firm=values.confirms(e)) if e.firm else e for e in against]
            against += values.rejection()
        if not any(evidence.firm for evidence in against) and (replacement := values.replacement()):
            return [replacement]
    return against


def _severity(evidence: Match) -> tuple[bool, int, int]:
    return not evidence.firm, (CONTRADICTED, UNSURE, MISSING).index(evidence.finding), evidence.borrowed


def _is_near_subject(claim: Claim, sentence: Sentence) -> bool:
    if not claim.value or all(term.is_implied or term.is_verb or term.is_value for term in claim.terms):
        return True
    around = (sentence, sentence.previous, sentence.header, *above(sentence))
    return any(near and not near.cues.isdisjoint(claim.subject) for near in around)


def _text(sentence: Sentence | None) -> str:
    return sentence.text[sentence.start : sentence.end] if sentence else ""


def _collect(
    claim: Claim, sentences: list[Sentence], query: QueryContext, forbidden: bool
) -> tuple[list[Match], list[Match]]:
    support: list[Match] = []
    against: list[Match] = []
    for evidence in (found for sentence in sentences for found in weigh(claim, sentence, query)):
        if evidence.finding is MET or (forbidden and evidence.is_hedge):
            support[_MOST_KEPT:] = [evidence]
        elif support and evidence.finding is CONTRADICTED and _retracts(evidence, support[-1]):
            support, against = [], [evidence]
        elif len(against) < _MOST_KEPT:
            against.append(evidence)
    return support, against


def _retracts(later: Match, earlier: Match) -> bool:
    """Whether a later statement corrects an earlier one: "25 Nm. Sorry, it's actually 35 Nm"."""
    binding = later.binding
    if binding.sentence not in (earlier.binding.sentence, earlier.binding.sentence.following):
        cues = CORRECTIONS & {"correction", "mistake", "meant"}
    else:
        cues = CORRECTIONS
    corrects = any(t.word in cues and earlier.anchor.end <= t.start < later.anchor.start for t in binding.tokens)
    return corrects and not binding.names_other(binding.clauses[later.anchor.clause], later.anchor)


def _conflicts(against: Match, support: Match) -> bool:
    """Whether both speak of the very same thing, with nothing to tell the cases apart."""
    ours, theirs = support.binding, against.binding
    is_denial = bool(against.anchor.negation) != bool(support.anchor.negation)
    if is_denial and against.anchor.start > support.anchor.start and _is_bare(against):
        return True
    if ours.sentence is theirs.sentence or len(ours.claim.terms) < 2 or against.borrowed > support.borrowed:
        return False
    if ours.sentence.step != theirs.sentence.step and ours.sentence.step and theirs.sentence.step and not is_denial:
        return False  # a bolt may be tightened in two steps
    if against.borrowed < support.borrowed and ours.claim.value:
        return True
    if ours.sentence.parent is not theirs.sentence.parent or (ours.claim.counted and not ours.claim.verb):
        return False
    if not ours.claim.value and not (against.anchor.negation or support.anchor.negation):
        return False  # a procedure disconnects the battery, and later connects it
    tokens = [*ours.tokens, *theirs.tokens]
    return not any(ours.is_foreign(t) or t.key in STAGES or t.word == "then" or t.kind is CODE for t in tokens)


def _is_bare(evidence: Match) -> bool:
    """Whether a statement has no condition, and names nothing that the claim doesn't."""
    binding = evidence.binding
    if len(binding.claim.terms) < 2 or any(clause.opener in CONDITIONS for clause in binding.clauses):
        return False
    own = binding.clauses[evidence.anchor.clause].tokens
    return not any(binding.is_foreign(token) or token.key in STAGES or token.bound for token in own)


def _stand_together(a: Match, b: Match) -> bool:
    first, second = a.binding.sentence, b.binding.sentence
    if _shares_predicate(a.binding.claim, b.binding.claim):
        low, high = sorted((a.anchor.clause, b.anchor.clause))
        is_listed = first is second and all(c.opener in ("and", "or", ",") for c in first.clauses[low + 1 : high + 1])
        return is_listed or (first is not second and first.parent is not None and first.parent is second.parent)
    if not b.binding.claim.is_tied:
        return True
    return first in (second, second.parent) or second is first.parent or (first.following is second and _refers(b))


def _shares_predicate(first: Claim, second: Claim) -> bool:
    """As in "belts and pulleys must stay dry", where naming the belts isn't enough."""
    is_name = not (first.verb or first.value or first.words & AUXILIARIES)
    return is_name and second.opener == "and" and bool(second.words & AUXILIARIES)


def _refers(evidence: Match) -> bool:
    """Whether a sentence sets no condition of its own, so that it follows from the one before."""
    return all(c.opener != "if" or any(t.word in ("so", "it") for t in c.tokens) for c in evidence.binding.clauses)


def _cover(evidence: Sequence[Match]) -> tuple[int, int]:
    return min(e.span[0] for e in evidence), max(e.span[1] for e in evidence)


def _verdict(evidence: Match, reading: Reading) -> Verdict:
    return Verdict(evidence.finding, evidence.reason.format(reading.cite(evidence.span)), evidence.span, evidence.firm)
