"""Refuses a fix that would teach to the test: one that indexes a query's text or prompts with its expected facts."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from uuid import UUID

import facts
from core.errors import Refused
from core.text import one_line
from diagnosis.fixes.actions.base import Action
from evals.domain.spec import QuerySpec, alternatives
from knowledge.fact_locations import read
from knowledge.search.keywords import words

# A text that shares this much of its terms with a query counts as that query, reworded.
SAME_TERMS = 0.75


def refuse_leakage(action: Action, specs: Mapping[UUID, QuerySpec], own: Collection[UUID]) -> None:
    indexed, prompted = action.indexed(), action.prompted()
    for query_id, spec in specs.items() if indexed or prompted else ():
        if any(_repeats(text, spec.query) for text in indexed):
            raise Refused(
                f"It repeats the query “{one_line(spec.query, 100)}”, which would teach to the test. "
                "Use the manual's words instead."
            )
        if not prompted or (query_id not in own and not action.reaches(spec.full_question)):
            continue
        for fact in (*spec.expected_facts, *spec.required_warnings, *filter(None, [spec.reference_answer])):
            # Other queries may expect one everyday word, which any note might use.
            wordings = [one for one in alternatives(fact) if query_id in own or _is_specific(one)]
            if given := next((one for one in wordings for text in prompted if _gives_away(text, one)), None):
                raise Refused(
                    f"It would put the expected fact “{one_line(given, 100)}” into a prompt, which would teach to the "
                    "test. Leave those words out."
                )


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    return frozenset(facts.terms(text))


def _repeats(text: str, query: str) -> bool:
    asked, given = _terms(query), _terms(text)
    if len(asked) < 2:
        # The query may be only a code or a technician's word, and a fix has to name that.
        return len(words(query)) > 2 and _contains(text, query)
    return _contains(text, query) or len(asked & given) >= SAME_TERMS * len(asked | given)


def _contains(text: str, part: str) -> bool:
    return f" {' '.join(words(part))} " in f" {' '.join(words(text))} "


def _is_specific(fact: str) -> bool:
    return len(_terms(fact)) > 1 or any(map(str.isdigit, fact))


def _gives_away(text: str, fact: str) -> bool:
    return bool(_terms(fact)) and (_terms(fact) <= _terms(text) or facts.check_fact(fact, read(text)).met)
