"""The dry run: measures an action on search, for the queries that it could affect, and saves nothing."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from itertools import chain
from typing import Any
from uuid import UUID

import facts
from core.errors import Refused
from core.text import one_line
from diagnosis.fixes.actions.base import Action
from diagnosis.fixes.leakage import QueryIndex, refuse_leakage
from diagnosis.models.fixes import DryRunResult
from evals.domain.replies import Reply, Source
from evals.domain.spec import RUNS_NIGHTLY, QuerySpec, alternatives
from evals.grading.sources import rank_of
from evals.model_grading import grade_by_meaning
from evals.models import Query, Run
from evals.targets.store import BUILTIN
from integrations.chat import has_chat_model
from jobs.leases import stop_if_lost
from jobs.tasks import report
from knowledge.assistant import ABSTENTION, choose, extract
from knowledge.fact_locations import headed, read
from knowledge.search.ranking import SearchResults
from knowledge.search.searcher import MAX_QUERY_CHARS, Searcher
from knowledge.tuning.schema import Tuning
from knowledge.tuning.versions import current_tuning

# The checks that depend on search, and the query fields that ask for them.
CHECKS = ("fact", "warning", "forbidden_fact", "source", "abstain", "reference_answer")
FIELDS = [
    "expected_facts",
    "required_warnings",
    "forbidden_facts",
    "expected_sources",
    "must_abstain",
    "reference_answer",
]
# The most queries that a quick dry run searches for, if the action is one of many that could each affect any query.
QUICK_QUERIES = 100
BATCH = 100


class SearchLevel(IntEnum):
    MISSED = 0
    RETRIEVED = 1  # the hits hold all that is expected
    ANSWERED = 2  # and so does the best of them, as the built-in assistant would quote it


class DryRun:
    """Measures actions for the target of one run. It caches, so make a new one after anything has changed."""

    def __init__(self, run: Run, *, is_quick: bool = False) -> None:
        """A quick one is for choosing among candidates. Approval repeats it in full."""
        self._namespace, self._is_quick = run.namespace, is_quick
        self.is_builtin = run.target == BUILTIN
        # With no chat model the built-in assistant only quotes, so the dry run sees its real answers.
        self.is_exact = self.is_builtin and not has_chat_model()
        queries = list(Query.objects.filter(status__in=RUNS_NIGHTLY))
        self.specs = {query.pk: query.spec for query in queries}
        self.measurable = {one.pk for one in queries if one.content.keys() & FIELDS and "scenario" not in one.content}
        self._levels: dict[Action | None, dict[UUID, SearchLevel]] = {}
        self._graded: dict[tuple[UUID, Reply], SearchLevel] = {}
        self._results: dict[Action, DryRunResult] = {}
        self._reached: dict[tuple[str, str], list[UUID]] = {}
        self._questions = {query_id: spec.full_question for query_id, spec in self.specs.items()}

    @cached_property
    def searcher(self) -> Searcher:
        return Searcher(self._namespace)

    @cached_property
    def _tuning(self) -> Tuning:
        return current_tuning().tuning

    @cached_property
    def _index(self) -> QueryIndex:
        return QueryIndex(self.specs)

    def reached(self, action: Action) -> list[UUID]:
        """The queries whose answer the action could change."""
        if (key := (action.NAME, action.trigger)) not in self._reached:
            self._reached[key] = [query_id for query_id, text in self._questions.items() if action.reaches(text)]
        return self._reached[key]

    def scope(self, action: Action, own: Collection[UUID]) -> list[UUID]:
        """The queries to search for."""
        if not self._is_sampled(action):
            return self.reached(action)
        chosen: dict[UUID, None] = {}
        for query_id in chain(own, self._index.nearest(" ".join(action.indexed())), self.specs):
            chosen[query_id] = None
            if len(chosen) == QUICK_QUERIES:
                break
        return list(chosen)

    def _is_sampled(self, action: Action) -> bool:
        return self._is_quick and bool(action.indexed()) and not action.trigger and len(self.specs) > QUICK_QUERIES

    @property
    def measured(self) -> str:
        if self.is_exact:
            return "Measured on the built-in assistant's own search and answers."
        if self.is_builtin:
            return "Measured on the built-in assistant's search, without its chat model."
        return "Measured on Planara Eval's search, not on the assistant's answers."

    def validate(self, action: Action, own: Collection[UUID]) -> None:
        """Raises `Refused` if the action can be ruled out without searching. `own` are the queries it is meant for."""
        action.check()
        refuse_leakage(action, self._index, own, self.reached(action))
        if action.is_in_place(self._tuning):
            raise Refused("It would change nothing: all of it is in place already.")

    def gains(self, action: Action, query_ids: Iterable[UUID]) -> dict[UUID, int]:
        """By query: above 0 if the action helps it, and below 0 if it harms it."""
        ids = [query_id for query_id in query_ids if query_id in self.measurable]
        before, after = self.levels(None, ids), self.levels(action, ids)
        return {query_id: after[query_id] - before[query_id] for query_id in ids}

    def _measure(self, action: Action, own: Collection[UUID]) -> DryRunResult:
        gains = self.gains(action, self.scope(action, own))
        return DryRunResult(
            mends={query_id: self.specs[query_id].query for query_id, gain in gains.items() if gain > 0},
            harms={query_id: self.specs[query_id].query for query_id, gain in gains.items() if gain < 0},
            queries=len(gains if self._is_sampled(action) else self.measurable),
            measured=self.measured,
        )

    def prove(self, action: Action, own: Collection[UUID], *, must_mend: bool = True) -> DryRunResult | None:
        """Validates and measures the action, and raises `Refused` if it fails. None if it has no dry run."""
        self.validate(action, own)
        if not action.HAS_DRY_RUN:
            return None
        if action not in self._results:
            self._results[action] = self._measure(action, own)
        result = self._results[action]
        if result.harms:
            example = one_line(next(iter(result.harms.values())), 100)
            raise Refused(f"In a dry run it {result.summary}, such as “{example}”. {result.measured}")
        if must_mend and result.mends.keys().isdisjoint(own):
            raise Refused(f"In a dry run it mends none of its queries. {result.measured}")
        return result

    def levels(self, action: Action | None, ids: list[UUID]) -> dict[UUID, SearchLevel]:
        known = self._levels.setdefault(action, {})
        if not (new := [query_id for query_id in ids if query_id not in known]):
            return known
        overlay: dict[str, Any] = {"tuning": self._tuning} | (action.overlay(self._tuning) if action else {})
        stage = "Dry run, with the fix" if action else "Dry run, without the fix"
        for start in range(0, len(new), BATCH):
            stop_if_lost()
            report(stage, start, len(new))
            batch = new[start : start + BATCH]
            texts = [self.specs[query_id].full_question[:MAX_QUERY_CHARS] for query_id in batch]
            for done, found in enumerate(self.searcher.search_many(texts, **overlay), start):
                report(stage, done, len(new))
                key = new[done], _reply(found)
                if key not in self._graded:
                    self._graded[key] = self._level(self.specs[new[done]], key[1])
                known[new[done]] = self._graded[key]
        return known

    def _level(self, spec: QuerySpec, reply: Reply) -> SearchLevel:
        # Without the sources' text, since what the assistant quotes from them needs no grounding.
        named = replace(reply, sources=tuple(replace(source, text="") for source in reply.sources))
        attempt = grade_by_meaning(namespace=self._namespace, spec=spec, reply=named)
        if attempt.needs_model:
            raise Refused(attempt.error or "The entailment model could not be loaded.")
        if not any(check.passed is False for check in attempt.checks if check.kind in CHECKS):
            return SearchLevel.ANSWERED
        return SearchLevel.RETRIEVED if not self.is_exact and _is_retrieved(spec, reply) else SearchLevel.MISSED


def _reply(found: SearchResults) -> Reply:
    best = choose(found)
    sources = tuple(Source(hit.given_id, hit.document_id, hit.title, hit.page, hit.text) for hit in found.hits)
    return Reply(extract(best, found) if best else ABSTENTION, sources=sources)


def _is_retrieved(spec: QuerySpec, reply: Reply) -> bool:
    readings = [read(headed(source.title, source.text)) for source in reply.sources]
    return all(
        any(facts.check_fact(fact, reading, query=spec.full_question).met for reading in readings)
        for fact in (*spec.expected_facts, *spec.required_warnings)
    ) and all(rank_of(alternatives(source), reply.sources[: spec.max_source_rank]) for source in spec.expected_sources)
