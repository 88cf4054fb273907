"""Grades a reply by every kind of check that needs no model."""

from collections.abc import Callable, Iterable

import facts
from evals.grading import limits, sources, statements
from evals.grading.attempts import Attempt, Check
from evals.queries.spec import QuerySpec
from evals.targets.protocol import Reply

# Raise it whenever a stored answer could get another verdict here.
VERSION = 1
SIGNATURE = f"facts {facts.VERSION}, checks {VERSION}"

KINDS: tuple[Callable[[QuerySpec, Reply, facts.Reading], Iterable[Check]], ...] = (
    statements.expected_facts,
    statements.forbidden_facts,
    statements.required_warnings,
    statements.abstention,
    sources.expected_sources,
    sources.citations,
    limits.latency,
    limits.confidence,
)


def grade(spec: QuerySpec, reply: Reply) -> Attempt:
    if reply.error:
        return Attempt(reply)
    reading = facts.read(reply.answer)
    return Attempt(reply, tuple(check for kind in KINDS for check in kind(spec, reply, reading)))
