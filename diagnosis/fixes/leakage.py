"""Refuses a fix that would teach to the test: one that indexes a query's text or prompts with its expected facts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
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


class QueryIndex:
    """Finds queries by their terms, so that a text is not compared with every query."""

    def __init__(self, specs: Mapping[UUID, QuerySpec]) -> None:
        self.specs = specs
        self._by_term: defaultdict[str, list[UUID]] = defaultdict(list)
        self._by_rare_term: defaultdict[str, list[UUID]] = defaultdict(list)
        for query_id, spec in specs.items():
            for term in _terms(spec.query):
                self._by_term[term].append(query_id)
        for query_id, spec in specs.items():
            # A text with three quarters of a query's terms has one of any larger share than a quarter.
            terms = self._rarest_first(spec.query)
            for term in terms[: int(len(terms) * (1 - SAME_TERMS)) + 1] or [""]:
                self._by_rare_term[term].append(query_id)

    def nearest(self, text: str) -> Iterator[UUID]:
        """The queries that share a term with the text, by its rarest term first. A query may come twice."""
        return (query_id for term in self._rarest_first(text) for query_id in self._by_term[term])

    def repeated_in(self, text: str) -> QuerySpec | None:
        likely = dict.fromkeys(one for term in ("", *sorted(_terms(text))) for one in self._by_rare_term[term])
        return next((self.specs[one] for one in likely if _repeats(text, self.specs[one].query)), None)

    def _rarest_first(self, text: str) -> list[str]:
        return sorted(_terms(text), key=lambda term: (len(self._by_term[term]), term))


def refuse_leakage(action: Action, queries: QueryIndex, own: Collection[UUID], reached: Iterable[UUID]) -> None:
    """`own` are the queries that the action is for, and `reached` all whose answer it could change."""
    for text in action.indexed():
        if repeated := queries.repeated_in(text):
            raise Refused(
                f"It repeats the query “{one_line(repeated.query, 100)}”, which would teach to the test. "
                "Use the manual's words instead."
            )
    prompted, own = action.prompted(), set(own)
    for query_id in dict.fromkeys([*(one for one in own if one in queries.specs), *reached]) if prompted else ():
        spec = queries.specs[query_id]
        for fact in (*spec.expected_facts, *spec.required_warnings, *filter(None, [spec.reference_answer])):
            # Other queries may expect one everyday word, which any note might use.
            wordings = [one for one in alternatives(fact) if query_id in own or _is_specific(one)]
            if given := next((one for one in wordings for text in prompted if _gives_away(text, one)), None):
                raise Refused(
                    f"It would put the expected fact “{one_line(given, 100)}” into a prompt, which would teach to the "
                    "test. Leave those words out."
                )


@lru_cache(maxsize=2**15)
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
