"""Verdicts on facts, from the evidence in all of an answer's sentences."""

from collections.abc import Sequence

from facts.claims import Claim, parse
from facts.context import Query, above, parse_query
from facts.languages import ENGLISH
from facts.matching import Evidence, weigh
from facts.numerals import is_ambiguous
from facts.reading import Reading, read
from facts.refusal_phrases import refusal_spans
from facts.refusals import is_refusal
from facts.sentences import Sentence
from facts.tokens import CODE
from facts.verdicts import Finding, Verdict
from facts.vocabulary import CORRECTIONS

VERSION = 6  # raise it whenever any verdict may change, so that stored answers are graded again

MET, CONTRADICTED, MISSING, UNSURE = Finding
# Among alternatives, one that is unsure may yet be right, so it outranks one that is plainly wrong.
_BEST_ALTERNATIVE = (MET, UNSURE, CONTRADICTED, MISSING)
_WORST_CLAIM = (CONTRADICTED, MISSING, UNSURE, MET)
_MOST_KEPT = 20
_STAGES = frozenset({"first", "initial", "initially", "then", "final", "finally", "second", "stage", "pass", "new"})


def is_checkable(fact: str) -> bool:
    return bool(parse(fact, ENGLISH))


def check_fact(
    alternatives: str | Sequence[str], reading: Reading, *, query: str = "", beside: Sequence[str | Sequence[str]] = ()
) -> Verdict:
    """Whether the answer states any one of the alternatives. The query's words need not be repeated.

    `beside` holds the query's expected facts. Their values are no rivals of this one, and may share a range with it.
    """
    others = tuple(text for fact in beside for text in ([fact] if isinstance(fact, str) else fact))
    facts = [alternatives] if isinstance(alternatives, str) else alternatives
    if facts and all(fact.rstrip().endswith("?") for fact in facts):
        reading = read(reading.text.replace("?", "."))  # a question that the answer is expected to ask
    return _check(alternatives, reading, parse_query(query, reading.language, others), forbidden=False)


def check_forbidden(alternatives: str | Sequence[str], reading: Reading) -> Verdict:
    """Met when the answer does state the forbidden fact, even as one possibility among several."""
    verdict = _check(alternatives, reading, parse_query("", reading.language), forbidden=True)
    return verdict if verdict.met else Verdict(MISSING, "the answer doesn't state it")


def _check(alternatives: str | Sequence[str], reading: Reading, query: Query, *, forbidden: bool) -> Verdict:
    verdicts = []
    for fact in [alternatives] if isinstance(alternatives, str) else _telling(alternatives, reading, query):
        # In another language, the fact's 1,500 may be written the answer's way or the English way.
        for decimal_comma in (True, False) if reading.language is not ENGLISH and is_ambiguous(fact) else (False,):
            if claims := parse(fact, reading.language, decimal_comma):
                verdicts.append(_check_claims(claims, reading, query, forbidden))
                if verdicts[-1].met:
                    return verdicts[-1]
        if refusal_spans(fact, 0, len(fact)) and (refusal := is_refusal(reading)).met:
            return refusal
    if not verdicts:
        return Verdict(UNSURE, "the fact holds no word or number to look for, or is too long")
    best = min(verdicts, key=lambda verdict: _BEST_ALTERNATIVE.index(verdict.finding))
    if best.finding is MISSING and not forbidden and (refusal := is_refusal(reading)).met:
        return Verdict(MISSING, refusal.reason, refusal.span)
    return best


def _telling(alternatives: Sequence[str], reading: Reading, query: Query) -> Sequence[str]:
    """Asked who or where, any answer repeats the query's names, so an alternative made of them shows nothing."""
    if not query.asks_for_name:
        return alternatives
    return [
        fact
        for fact in alternatives
        if any(term.keys.isdisjoint(query.keys) for claim in parse(fact, reading.language) for term in claim.terms)
    ] or alternatives


def _check_claims(claims: tuple[Claim, ...], reading: Reading, query: Query, forbidden: bool) -> Verdict:
    stated: list[list[Evidence]] = []
    failures = []
    for claim in claims:
        support, failure = _search(claim, reading, query, forbidden)
        stated.append(support)
        if not support:
            failures.append(_verdict(failure, reading) if failure else Verdict(MISSING, "the answer doesn't state it"))
    if failures:
        return min(failures, key=lambda verdict: _WORST_CLAIM.index(verdict.finding))
    for number in range(1, len(claims)):
        claim = claims[number]
        pairs = [(a, b) for a in stated[number - 1] for b in stated[number]]
        opener = claim.opener or claims[number - 1].opener
        if {claim.opener, claims[number - 1].opener if number == 1 else ""} & {"before", "after"}:
            leading = claim.opener not in ("before", "after")
            first_comes_first = ((claims[0].opener if leading else opener) == "before") != leading
            if not any(_precedes(a, b) if first_comes_first else _precedes(b, a) for a, b in pairs):
                return Verdict(
                    CONTRADICTED, "the answer gives the steps in the other order", _cover(pairs[0]), firm=True
                )
        elif claim.is_tied and not any(_stand_together(a, b) for a, b in pairs):
            return Verdict(UNSURE, "the answer has the fact's parts, but not together", _cover(pairs[0]))
    span = _cover([support[0] for support in stated])
    return Verdict(MET, f"the answer says {reading.quote(span)}", span)


def _search(claim: Claim, reading: Reading, query: Query, forbidden: bool) -> tuple[list[Evidence], Evidence | None]:
    """The places that state a claim or, if none stands, the place that best explains why."""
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
    if not support:
        order = (CONTRADICTED, UNSURE, MISSING)
        return [], min(against, key=lambda e: (order.index(e.finding), e.borrowed), default=None)
    for evidence in against if not forbidden else ():
        if evidence.finding is CONTRADICTED and all(_conflicts(evidence, other) for other in support):
            reason = "the answer states it, but also says {}"
            return [], Evidence(UNSURE, reason, evidence.span, evidence.binding, evidence.anchor)
    return support, None


def _is_near_subject(claim: Claim, sentence: Sentence) -> bool:
    if not claim.value or all(term.is_implied or term.is_verb or term.is_value for term in claim.terms):
        return True
    around = (sentence, sentence.previous, sentence.header, *above(sentence))
    return any(near and not near.cues.isdisjoint(claim.subject) for near in around)


def _text(sentence: Sentence | None) -> str:
    return sentence.text[sentence.start : sentence.end] if sentence else ""


def _collect(
    claim: Claim, sentences: list[Sentence], query: Query, forbidden: bool
) -> tuple[list[Evidence], list[Evidence]]:
    support: list[Evidence] = []
    against: list[Evidence] = []
    for evidence in (found for sentence in sentences for found in weigh(claim, sentence, query)):
        if evidence.finding is MET or (forbidden and evidence.is_hedge):
            support[_MOST_KEPT:] = [evidence]
        elif support and evidence.finding is CONTRADICTED and _retracts(evidence, support[-1]):
            support, against = [], [evidence]
        elif len(against) < _MOST_KEPT:
            against.append(evidence)
    return support, against


def _retracts(later: Evidence, earlier: Evidence) -> bool:
    """Whether a later statement corrects an earlier one: "25 Nm. Sorry, it's actually 35 Nm"."""
    binding = later.binding
    if binding.sentence not in (earlier.binding.sentence, earlier.binding.sentence.following):
        cues = CORRECTIONS & {"correction", "mistake", "meant"}
    else:
        cues = CORRECTIONS
    corrects = any(t.word in cues and earlier.anchor.end <= t.start < later.anchor.start for t in binding.tokens)
    return corrects and not binding.names_other(binding.clauses[later.anchor.clause], later.anchor)


def _conflicts(against: Evidence, support: Evidence) -> bool:
    """Whether both speak of the very same thing, with nothing to tell the cases apart."""
    ours, theirs = support.binding, against.binding
    if ours.sentence is theirs.sentence or len(ours.claim.terms) < 2 or against.borrowed > support.borrowed:
        return False
    if against.borrowed < support.borrowed and ours.claim.value:
        return True
    if ours.sentence.parent is not theirs.sentence.parent or (ours.claim.counted and not ours.claim.verb):
        return False
    if not ours.claim.value and not (against.anchor.negation or support.anchor.negation):
        return False  # a procedure disconnects the battery, and later connects it
    tokens = [*ours.tokens, *theirs.tokens]
    return not any(ours.is_foreign(t) or t.word in _STAGES or t.kind is CODE for t in tokens)


def _precedes(first: Evidence, second: Evidence) -> bool:
    if first.binding.sentence is second.binding.sentence:
        ours, theirs = (e.binding.clauses[e.anchor.clause].opener for e in (first, second))
        if theirs == "before" or ours == "after":
            return True
        if ours == "before" or theirs == "after":
            return False
    return first.anchor.start <= second.anchor.start


def _stand_together(a: Evidence, b: Evidence) -> bool:
    first, second = a.binding.sentence, b.binding.sentence
    return first in (second, second.parent) or second is first.parent or (first.following is second and _refers(b))


def _refers(evidence: Evidence) -> bool:
    """Whether a sentence sets no condition of its own, so that it follows from the one before."""
    return all(c.opener != "if" or any(t.word in ("so", "it") for t in c.tokens) for c in evidence.binding.clauses)


def _cover(evidence: Sequence[Evidence]) -> tuple[int, int]:
    return min(e.span[0] for e in evidence), max(e.span[1] for e in evidence)


def _verdict(evidence: Evidence, reading: Reading) -> Verdict:
    return Verdict(evidence.finding, evidence.reason.format(reading.quote(evidence.span)), evidence.span, evidence.firm)
