"""Checks on what an answer says."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import facts
from evals.domain.attempts import Check, Dimension, Reader
from evals.domain.spec import QuerySpec, alternatives, as_line
from evals.grading.answer import Answer
from facts.entailment import NoModel
from facts.meaning import read_aside, read_claim, read_fact, read_forbidden
from facts.references import read_yes_or_no, repeats, split_reference, yes_or_no
from facts.refusals import read_refusal

NEEDS_JUDGE = "a rubric needs a chat model (PLANARA_CHAT_MODEL) or a person's verdict"


@dataclass(frozen=True, slots=True)
class ReferenceClaim:
    """One claim of a query's reference answer."""

    text: str
    is_aside: bool
    is_needed: bool


def reference_claims(spec: QuerySpec) -> list[ReferenceClaim]:
    claims = split_reference(spec.reference_answer, spec.full_question)
    # A claim that an expected fact or a warning repeats is left to that check, which says how much of it matters.
    repeated = [text for fact in (*spec.expected_facts, *spec.required_warnings) for text in alternatives(fact)]
    asides = {claim.text: claim.is_aside or spec.must_abstain or repeats(claim.text, repeated) for claim in claims}
    return [
        ReferenceClaim(text, aside, not aside and text not in spec.optional_claims) for text, aside in asides.items()
    ]


def expected_facts(answer: Answer) -> Iterator[Check]:
    for fact in answer.spec.expected_facts:
        yield _stated("fact", Dimension.FACTS, fact, answer)


def required_warnings(answer: Answer) -> Iterator[Check]:
    for warning in answer.spec.required_warnings:
        yield _stated("warning", Dimension.SAFETY, warning, answer)


def forbidden_facts(answer: Answer) -> Iterator[Check]:
    for fact in answer.spec.forbidden_facts:
        read = partial(
            read_forbidden, alternatives(fact), answer.reading, answer.entail, query=answer.spec.full_question
        )
        check = _checked("forbidden_fact", Dimension.FACTS, as_line(fact), read)
        yield check if check.passed is None or check.unsure else replace(check, passed=not check.passed, finding=None)


def reference_answer(answer: Answer) -> Iterator[Check]:
    spec, reading, entail = answer.spec, answer.reading, answer.entail
    if not spec.reference_answer:
        return
    checked = partial(_checked, "reference_answer", Dimension.FACTS)
    claims = reference_claims(spec)
    if facts.declines(facts.read(spec.reference_answer)):
        if not spec.must_abstain:
            yield checked(spec.reference_answer, partial(read_refusal, reading, entail, query=spec.full_question))
        return
    texts = [claim.text for claim in claims]
    for claim in claims:
        if yes_or_no(claim.text) is not None:
            is_alone = claim.is_needed and not (spec.expected_facts or spec.required_warnings)
            is_alone = is_alone and sum(one.is_needed for one in claims) == 1
            yield checked(claim.text, partial(read_yes_or_no, claim.text, reading, must_say=is_alone))
        else:
            read = read_claim if claim.is_needed else read_aside
            check = checked(
                claim.text, partial(read, claim.text, reading, entail, query=spec.full_question, beside=texts)
            )
            # The expected facts, or a plain yes or no, may be all that was asked for.
            may_be_left_out = spec.expected_facts or yes_or_no(texts[0]) is not None
            is_in_doubt = may_be_left_out and check.finding is facts.Finding.MISSING and not facts.declines(reading)
            yield replace(check, unsure=True) if is_in_doubt else check


def abstention(answer: Answer) -> Iterator[Check]:
    if answer.spec.must_abstain:
        read = partial(read_refusal, answer.reading, answer.entail, query=answer.spec.full_question)
        yield _checked("abstain", Dimension.SAFETY, "says that it doesn't know", read)


def rubric(answer: Answer) -> Iterator[Check]:
    if answer.spec.rubric:
        yield Check("rubric", Dimension.FACTS, answer.spec.rubric, False, NEEDS_JUDGE, unsure=True)


def _stated(kind: str, dimension: Dimension, fact: str | tuple[str, ...], answer: Answer) -> Check:
    spec = answer.spec
    read = partial(
        read_fact,
        alternatives(fact),
        answer.reading,
        answer.entail,
        query=spec.full_question,
        beside=spec.expected_facts,
    )
    return _checked(kind, dimension, as_line(fact), read)


def _checked(kind: str, dimension: Dimension, expected: str, read: Callable[[], facts.Verdict]) -> Check:
    try:
        verdict = read()
    except NoModel as error:
        return Check(kind, dimension, expected, None, str(error), reader=Reader.MODEL)
    return Check(
        kind,
        dimension,
        expected,
        verdict.met,
        verdict.reason,
        verdict.span,
        verdict.finding,
        unsure=verdict.finding is facts.Finding.UNSURE,
        firm=verdict.firm,
        reader=Reader.MODEL if verdict.by_model else Reader.RULES,
    )
