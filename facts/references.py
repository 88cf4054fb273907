"""Split a reference answer into claims, and tell what the query asks for from the asides."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from facts.grader import check_fact
from facts.grounding import quantities, terms
from facts.reading import Reading, read
from facts.verdicts import Finding, Verdict
from facts.vocabulary import IMPLIED, keys

# Where a sentence goes on to a claim of its own. The words in `aside` open one that only explains or illustrates.
_JOINT = re.compile(
    r"(?P<reason>,? (?=because |so that |since (?!\d)|(?:in order )?to (?:prevent|avoid|protect) )"
    r"|, (?=as (?:it|this|they) ))"
    r"|(?P<aside>, (?=preferably |ideally |optionally |for example|e\.g\.|such as |including |which |otherwise ))"
    r"|; (?:and |but )?|, (?:so|but) | [-—] (?=[A-Za-z])",
    re.I,
)
_OPENS_ASIDE = re.compile(r"(?:note|tip|see|refer to|for example|optionally|ideally|otherwise)\b", re.I)
_YES_OR_NO = re.compile(r"\W*(?:(yes)|no)(?:\W*\Z|[*_ ]*[,.!:;—]| - )", re.I)
# A word or two in brackets is a part of the claim, as in "GND (black)". More, or a conversion, is a remark.
_BRACKETS = re.compile(r" \((?![A-Za-z]+(?: [A-Za-z]+)?\))[^()]{1,300}\)")
_ASKS_WHY = re.compile(r"\b(?:why|explain|reason|cause[sd]?|purpose)\b", re.I)
_ASKS_HOW_MUCH = re.compile(r"\bhow (?:much|many|often|long|far|high|hot|fast|tight|big|heavy)\b", re.I)
_ANY_VALUE = keys("set use specification value take hold")
_ASKS_FOR_STEPS = re.compile(
    r"\bhow (?:do|does|can|to|should)\b|\bwhat (?:do|should|must|to)\b|\b(?:steps|procedure|difference)\b", re.I
)


@dataclass(frozen=True, slots=True)
class ReferenceClaim:
    text: str
    # An aside need not be stated, but may not be contradicted.
    is_aside: bool


@lru_cache(maxsize=1024)
def split_reference(reference: str, query: str) -> tuple[ReferenceClaim, ...]:
    asks_why = bool(_ASKS_WHY.search(query))
    unanswered = set(terms(query))
    is_answered = False
    claims: dict[str, ReferenceClaim] = {}
    for text, role in _parts(reference):
        if not any(map(str.isalnum, text)):
            continue
        named = unanswered.intersection(terms(text))
        is_aside = role == "aside" or (role == "reason" and not asks_why) or (is_answered and not named)
        claims.setdefault(text, ReferenceClaim(text, is_aside and bool(claims)))
        if not claims[text].is_aside:
            unanswered -= named
            # Asked for a value, the reference has answered once it gives one.
            is_answered |= not (asks_why or _ASKS_FOR_STEPS.search(query)) and bool(quantities(read(text)))
    return tuple(claims.values()) or ((ReferenceClaim(reference, is_aside=False),) if reference else ())


def values_asked_for(claim: str, query: str) -> list[str]:
    """The claim's measures of the kind that the query names, or its first value if the query asks how much."""
    if _ASKS_WHY.search(query) or _ASKS_FOR_STEPS.search(query):
        return []
    known = {quantity.value for quantity in quantities(read(query.replace("?", ".")))}
    values, words = [one for one in quantities(read(claim)) if one.value not in known], set(terms(query)) - _ANY_VALUE
    named = [one for one in values if words & IMPLIED.get(one.dimension, frozenset())]
    if not named and _ASKS_HOW_MUCH.search(query):
        named = [one for one in values if one.dimension == values[0].dimension][: 1 + query.count(" and ")]
    return [claim[slice(*one.span)] for one in named]


def repeats(claim: str, facts: Iterable[str]) -> bool:
    """Whether one of the facts says a part of the claim again."""
    held, reading = set(terms(claim)), read(claim)
    return any(
        len(held & set(terms(fact))) * 2 > len(set(terms(fact))) or check_fact(fact, reading).met for fact in facts
    )


def yes_or_no(text: str) -> bool | None:
    """The word that a text opens with, if it is one of those."""
    found = _YES_OR_NO.match(text)
    return bool(found[1]) if found else None


def read_yes_or_no(claim: str, reading: Reading, *, must_say: bool) -> Verdict:
    """An answer may give its yes or no through the reference's other claims, if there are any."""
    said, span = yes_or_no(reading.wording.strip()), reading.sentences[0].span if reading.sentences else (0, 0)
    if said is None:
        return Verdict(Finding.UNSURE if must_say else Finding.MET, "the answer opens with neither yes nor no", span)
    finding = Finding.MET if said == yes_or_no(claim) else Finding.CONTRADICTED
    return Verdict(finding, f"the answer says {reading.cite(span)}", span)


def _parts(reference: str) -> Iterator[tuple[str, str | None]]:
    reading = read(reference)
    for sentence in reading.sentences:
        if sentence.is_heading and sentence.following:
            continue
        text = _BRACKETS.sub("", " ".join(reading.wording[slice(*sentence.span)].replace("**", "").split()))
        if opening := _YES_OR_NO.match(text):
            yield "Yes" if opening[1] else "No", None
            text = text[opening.end() :].lstrip()
        start, role = 0, "aside" if _OPENS_ASIDE.match(text) else None
        for joint in _JOINT.finditer(text):
            yield text[start : joint.start()], role
            start, role = joint.end(), joint.lastgroup
        if rest := text[start:].rstrip(". "):
            yield rest, role
