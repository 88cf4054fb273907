"""A drafted query, and the checks that it must pass whoever wrote it."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from evals.queries.spec import QuerySpec
from sampling.statements import statements, states, terms

MAX_QUESTION = 200
MAX_FACT = 200
# Words that point at something which the assistant, asked this alone, can't see.
_LEANS = re.compile(
    r"\b(?:this|these|those|they|them|their|its|here|our|(?:above|below)(?! [-\d]| the )|following"
    r"|passage|picture|figure|(?<!while )(?<!until )it(?! mean| ok| safe| take| possible| necessary))\b",
    re.I,
)
_FORBIDS = re.compile(r"(?:never|do not|don't)\b", re.I)


class Kind(StrEnum):
    SPECIFICATION = "specification"
    SAFETY = "safety"
    PROCEDURE = "procedure"
    TROUBLESHOOTING = "troubleshooting"
    GENERAL = "general"


@dataclass(frozen=True)
class Draft:
    question: str
    facts: tuple[str, ...]
    kind: Kind
    # The rule that wrote it, so that a sample can be spread over ways of asking.
    rule: str = ""

    @property
    def spec(self) -> QuerySpec:
        return QuerySpec(query=self.question, expected_facts=self.facts, type=self.kind.value)


def with_stated_facts(draft: Draft, *, heading: str, text: str) -> Draft:
    """Less the facts that the chunk doesn't state."""
    # A statement is also read alone, since the grader takes one that differs from its neighbour for a hedge.
    readings = [f"# {heading}\n{text}", *(statement.in_context for statement in statements(text))]
    stated = [
        fact
        for fact in dict.fromkeys(draft.facts)
        if 0 < len(fact) <= MAX_FACT and any(states(fact, reading, draft.question) for reading in readings)
    ]
    return replace(draft, facts=tuple(stated))


def fit_to_ask(draft: Draft) -> Draft | None:
    """Less the facts that its question gives away. None if it has no other, or doesn't stand alone."""
    if not terms(draft.question) or len(draft.question) > MAX_QUESTION or _LEANS.search(draft.question):
        return None
    # "Can I run it dry?" has every word of "never run it dry", and still doesn't tell the answer.
    telling = tuple(fact for fact in draft.facts if _FORBIDS.match(fact) or not _is_given(fact, draft.question))
    return replace(draft, facts=telling) if telling else None


def _is_given(fact: str, question: str) -> bool:
    # A name may hold the value: the flash size of the PX-16MB.
    in_a_name = re.search(rf"(?<![\w.]){re.escape(fact.replace(' ', ''))}\b", question, re.I)
    return terms(fact) <= terms(question) or bool(in_a_name)
