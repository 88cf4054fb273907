"""Mends a check that right answers miss: takes an answer's words for a fact, or makes a claim optional."""

from dataclasses import dataclass

from pydantic import ValidationError

import facts
from core.errors import Refused, explain
from evals.domain.attempts import Attempt
from evals.domain.spec import QuerySpec, alternatives, as_line
from evals.grading.content import reference_claims
from evals.models import Query, Result
from evals.queries.store import edit_query

FIELDS = ("expected_facts", "required_warnings")


@dataclass(frozen=True)
class Miss:
    """A fact of the query as it stands today, which an answer doesn't state."""

    field: str
    fact: str
    # The answer's nearest words, where the grader found any.
    words: str
    # The answer says otherwise, so an alternative would let both values pass.
    contradicted: bool


def misses(spec: QuerySpec, attempt: Attempt) -> list[Miss]:
    answer = attempt.reply.answer
    reading, found = facts.read(answer), []
    # The rules alone would miss what the model or the judge has found.
    met = {check.expected for check in attempt.checks if check.passed and check.kind in ("fact", "warning")}
    for field in FIELDS:
        for fact in getattr(spec, field):
            verdict = facts.check_fact(
                alternatives(fact), reading, query=spec.full_question, beside=spec.expected_facts
            )
            if not verdict.met and as_line(fact) not in met:
                words = " ".join(answer[slice(*verdict.span)].split()) if verdict.span else ""
                found.append(Miss(field, as_line(fact), words, verdict.finding is facts.Finding.CONTRADICTED))
    return found


def accept_wording(*, result: Result, field: str, fact: str, words: str, actor: str, replace: bool = False) -> Query:
    """`fact` is as the person saw it, so that an edit made meanwhile is noticed."""
    query, words = Query.objects.get(pk=result.query_id), " ".join(words.split())
    spec = query.spec
    held = list(getattr(spec, field)) if field in FIELDS else []
    # Browsers send a line end as CR LF, so spacing is left out of the comparison.
    place = next((n for n, known in enumerate(held) if as_line(known).split() == fact.split()), None)
    if place is None:
        raise Refused("The query no longer has this fact. Look at it again, then repeat your change.")
    if not words:
        raise Refused("Select the words in the answer that state the fact, or type them.")
    held[place] = words if replace else tuple(dict.fromkeys([*alternatives(held[place]), words]))
    try:
        changed = spec.changed(**{field: held})
    except ValidationError as error:
        raise Refused(f"These words can't be saved: {explain(error)}") from None
    verdict = facts.check_fact(
        words, facts.read(result.explaining.reply.answer), query=spec.full_question, beside=spec.expected_facts
    )
    if not verdict.met:
        raise Refused(f"This answer would not meet “{words}” either: {verdict.reason}. Use the answer's own words.")
    note = f"Replaced “{fact}” with “{words}”." if replace else f"Accepted “{words}” as an alternative to “{fact}”."
    return edit_query(query=query, spec=changed, actor=actor, note=note)


def set_claim_optional(*, query: Query, claim: str, optional: bool, actor: str) -> Query:
    """`claim` is as the person saw it, so that an edit made meanwhile is noticed."""
    spec = query.spec
    claims = reference_claims(spec)
    if claim not in {one.text for one in claims}:
        raise Refused("The reference answer no longer makes this claim. Look at it again, then repeat your change.")
    if optional and not any(one.is_needed and one.text != claim for one in claims):
        raise Refused("This is the last needed claim. Without it any answer would do, so edit the reference instead.")
    others = [text for text in spec.optional_claims if text != claim]
    try:
        changed = spec.changed(optional_claims=[*others, claim] if optional else others)
    except ValidationError as error:
        raise Refused(f"This can't be saved: {explain(error)}") from None
    note = f"Made “{claim}” {'optional' if optional else 'needed'}."
    return edit_query(query=query, spec=changed, actor=actor, note=note)
