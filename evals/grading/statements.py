"""Checks on what an answer says."""

from collections.abc import Iterator
from dataclasses import dataclass

import facts
from evals.grading.attempts import Check, Dimension
from evals.queries.spec import QuerySpec, alternatives, as_line
from evals.targets.protocol import Reply
from facts.references import split_reference


@dataclass(frozen=True, slots=True)
class Claim:
    """One claim of a query's reference answer."""

    text: str
    is_aside: bool
    is_needed: bool


def reference_claims(spec: QuerySpec) -> list[Claim]:
    return [
        Claim(claim.text, claim.is_aside, not claim.is_aside and claim.text not in spec.optional_claims)
        for claim in split_reference(spec.reference_answer, spec.query)
    ]


def expected_facts(spec: QuerySpec, reply: Reply, reading: facts.Reading) -> Iterator[Check]:
    for fact in spec.expected_facts:
        yield _stated("fact", Dimension.FACTS, fact, spec, reading)


def required_warnings(spec: QuerySpec, reply: Reply, reading: facts.Reading) -> Iterator[Check]:
    for warning in spec.required_warnings:
        yield _stated("warning", Dimension.SAFETY, warning, spec, reading)


def forbidden_facts(spec: QuerySpec, reply: Reply, reading: facts.Reading) -> Iterator[Check]:
    for fact in spec.forbidden_facts:
        verdict = facts.check_forbidden(alternatives(fact), reading)
        yield Check("forbidden_fact", Dimension.FACTS, as_line(fact), not verdict.met, verdict.reason, verdict.span)


def abstention(spec: QuerySpec, reply: Reply, reading: facts.Reading) -> Iterator[Check]:
    if spec.must_abstain:
        verdict = facts.is_refusal(reading)
        yield Check("abstain", Dimension.SAFETY, "says that it doesn't know", verdict.met, verdict.reason, verdict.span)


def _stated(
    kind: str, dimension: Dimension, fact: str | tuple[str, ...], spec: QuerySpec, reading: facts.Reading
) -> Check:
    verdict = facts.check_fact(alternatives(fact), reading, query=spec.query, beside=spec.expected_facts)
    unsure = verdict.finding is facts.Finding.UNSURE
    return Check(
        kind, dimension, as_line(fact), verdict.met, verdict.reason, verdict.span, verdict.finding, unsure=unsure
    )
