"""Checks on what an answer says."""

from collections.abc import Iterator

import facts
from evals.grading.attempts import Check, Dimension
from evals.queries.spec import QuerySpec, alternatives, as_line
from evals.targets.protocol import Reply


def expected_facts(spec: QuerySpec, reply: Reply, reading: facts.Reading) -> Iterator[Check]:
    for fact in spec.expected_facts:
        verdict = facts.check_fact(alternatives(fact), reading, query=spec.query)
        yield Check("fact", Dimension.FACTS, as_line(fact), verdict.met, verdict.reason, verdict.span)


def forbidden_facts(spec: QuerySpec, reply: Reply, reading: facts.Reading) -> Iterator[Check]:
    for fact in spec.forbidden_facts:
        verdict = facts.check_forbidden(alternatives(fact), reading)
        yield Check("forbidden_fact", Dimension.FACTS, as_line(fact), not verdict.met, verdict.reason, verdict.span)
