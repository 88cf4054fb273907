"""Grades a reply by every kind of check that needs no model."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import facts
from evals.grading import limits, sources, statements
from evals.grading.attempts import Attempt, Check, Dimension
from evals.grading.diagnostic.checks import grade_conversation
from evals.grading.diagnostic.conversation import replayed
from evals.queries.spec import QuerySpec, Scenario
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
    if spec.scenario:
        return _grade_turns(spec, spec.scenario, reply)
    reading = facts.read(reply.answer)
    return Attempt(
        reply,
        tuple(check for kind in KINDS for check in kind(spec, reply, reading)),
        grounding=sources.grounding(spec, reply, reading),
    )


def _grade_turns(spec: QuerySpec, scenario: Scenario, reply: Reply) -> Attempt:
    if not (conversation := replayed(scenario, spec.query, reply.turns)):
        reason = "The stored conversation is not the one that this scenario leads to now. Ask the assistant again."
        return Attempt(reply, (Check("conversation", Dimension.DIAGNOSIS, "the scenario's findings", None, reason),))
    checks, notes = grade_conversation(conversation)
    # A warning counts in whichever turn it is given. The last answer comes first, since spans point into it.
    reading = facts.read("\n\n".join(turn.answer for turn in reversed(reply.turns)))
    for check in (check for kind in KINDS for check in kind(spec, reply, reading)):
        checks.append(replace(check, span=None) if check.span and check.span[1] > len(reply.answer) else check)
    return Attempt(reply, tuple(checks), notes=notes)
