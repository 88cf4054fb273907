"""Grades a reply by every kind of check. The entailment model is passed in, and the judge comes after."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import facts
from core.text import one_line
from evals.domain.attempts import Attempt, Check, Dimension
from evals.domain.replies import Reply
from evals.domain.spec import QuerySpec, Scenario, alternatives
from evals.grading import content, custom, plugins, sources, thresholds
from evals.grading.answer import Answer
from evals.grading.conversation import replayed
from evals.grading.diagnostic import grade_conversation
from facts.entailment import Entail, no_model

# Raise it whenever a stored answer could get another verdict here.
VERSION = 2
SIGNATURE = f"facts {facts.VERSION}, checks {VERSION}"

KINDS: tuple[Callable[[Answer], Iterable[Check]], ...] = (
    content.expected_facts,
    content.forbidden_facts,
    content.required_warnings,
    content.abstention,
    content.reference_answer,
    content.rubric,
    sources.expected_sources,
    sources.citations,
    thresholds.latency,
    thresholds.confidence,
    custom.patterns,
    custom.conditions,
    plugins.python_checks,
)


def grade(spec: QuerySpec, reply: Reply, entail: Entail = no_model) -> Attempt:
    """With no model, each check that needs one is an error, and the attempt says that it `needs_model`."""
    if reply.error:
        return Attempt(reply)
    answer = Answer(spec, reply, facts.read(reply.answer), entail)
    if spec.scenario:
        return _grade_turns(answer, spec.scenario)
    if reply.answer.strip() and not answer.reading.wording.strip():
        return Attempt(reply, (Check("answer", Dimension.FACTS, "an answer", False, "the reply is only reasoning"),))
    if _is_no_answer(answer):
        reason = f"The assistant sent an error in place of an answer: {one_line(answer.reading.wording) or '(nothing)'}"
        return Attempt(reply, (Check("answer", Dimension.FACTS, "an answer", None, reason),))
    grounding, grounded = sources.grounding(answer)
    checks = (sources.unless_contradicted(check, grounding) for kind in KINDS for check in kind(answer))
    return Attempt(reply, (*checks, *grounded), grounding=grounding)


def _is_no_answer(answer: Answer) -> bool:
    """Unless the query expects those very words, as one about a device's HTTP errors may."""
    expected = (*map(alternatives, answer.spec.expected_facts), answer.spec.reference_answer)
    return facts.is_error_text(answer.reading) and not any(
        facts.check_fact(one, answer.reading).met for one in expected
    )


def _grade_turns(answer: Answer, scenario: Scenario) -> Attempt:
    reply = answer.reply
    if not (conversation := replayed(scenario, answer.spec.query, reply.turns)):
        reason = "The stored conversation is not the one that this scenario leads to now. Ask the assistant again."
        return Attempt(reply, (Check("conversation", Dimension.DIAGNOSIS, "the scenario's findings", None, reason),))
    checks, notes = grade_conversation(conversation)
    # A warning counts in whichever turn it is given. The last answer comes first, since spans point into it.
    whole = replace(answer, reading=facts.read("\n\n".join(turn.answer for turn in reversed(reply.turns))))
    for check in (check for kind in KINDS for check in kind(whole)):
        checks.append(replace(check, span=None) if check.span and check.span[1] > len(reply.answer) else check)
    # The last turn repeats what the technician found, which no source holds, so it is read only when asked for.
    grounding, grounded = sources.grounding(answer) if answer.spec.check_citations else (None, ())
    return Attempt(reply, (*checks, *grounded), notes=notes, grounding=grounding)
