"""Leads a technician through a diagnostic template. It keeps no state: each turn replays the conversation."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, Field

from knowledge.diagnostics.findings import Miss
from knowledge.diagnostics.ranking import LEAST_RELEVANCE, ranked
from knowledge.diagnostics.walking import Walk
from knowledge.diagnostics.wording import ASKING, asks, denies, english_terms, plain_words, sentences, terms_of
from knowledge.models import DiagnosticTemplate

# The first reply names its template, so a change of rank can't switch trees in the middle of a conversation.
_OPENING = "Following the diagnostic template “{}”.\n"
_OPENED = re.compile(_OPENING.format("(.+)").replace("”.", r"”\."))
_TROUBLE = english_terms(
    """problem issue trouble fault faulty fail failure wrong broken help fix repair solve resolve diagnose troubleshoot
    keeps stopped suddenly lately recently constantly started strange weird odd unusual worried"""
)
_PLEA = _TROUBLE | english_terms(
    """check look try tell know think find figure out cause causing reason happening going go get give assist advise
    advice suggest suggestions ideas possible way anything something anyone someone first next stop like matter"""
)


class DiagnosticState(BaseModel):
    path: str = Field(description="The template's name.")
    check: str | None
    candidates: list[str] = Field(description="The causes that no finding has ruled out.")
    repair: str | None
    confidence: float = Field(description="1 with a repair; before it, one over the number of candidates, at most 0.5.")


def follow(query: str, history: Sequence[tuple[str, str]], telemetry: Mapping[str, Any]) -> Walk | None:
    """None if the query is no part of a diagnosis. `history` holds each earlier query with its answer."""
    start = next((at for at in reversed(range(len(history))) if _OPENED.match(history[at][1])), None)
    if start is not None and (opened := _OPENED.match(history[start][1])):
        template = DiagnosticTemplate.approved().filter(name__iexact=opened[1]).first()
        if template and (walk := _replay(template, [*(said for said, _ in history[start + 1 :]), query])):
            return walk
    for match in ranked(query, telemetry):
        if match.relevance >= LEAST_RELEVANCE and _is_complaint(query, match.symptom):
            return Walk(match.template.tree)
    return None


def _replay(template: DiagnosticTemplate, replies: list[str]) -> Walk | None:
    walk = Walk(template.tree)
    for reply in replies:
        if walk.check is None:
            return None
        walk.hear(reply)
    return walk


def _is_complaint(query: str, symptom: str) -> bool:
    """“What is the engine's idle speed?” has most of the words of “The engine overheats at idle”, and is none."""
    known, given = terms_of(symptom), terms_of(query)
    if given == known:
        return True
    parts = sentences(query)
    questions = [part for part in parts if asks(part)]
    for question in questions:
        other = terms_of(question) - known - _PLEA
        opener = plain_words(question)[0]
        is_all = len(questions) == len(parts)
        if opener != "why" and other and (is_all or (opener in ASKING and len(other) > 1)):
            return False
        if opener in ASKING and is_all and not given & _PLEA:
            return False
    said = set(plain_words(query))
    return (
        known <= given
        or given - _PLEA <= known
        or denies(query)
        or bool(given & _TROUBLE or said & {"my", "our", "too", "why"})
    )


def state_of(walk: Walk) -> DiagnosticState:
    check, cause, candidates = walk.check, walk.cause, walk.candidates
    repair = None
    if cause:
        repair = cause.repair if cause.cause.lower() in cause.repair.lower() else f"{_stop(cause.cause)} {cause.repair}"
    return DiagnosticState(
        path=walk.tree.name,
        check=check.check if check else None,
        candidates=candidates,
        repair=repair and repair.strip(),
        confidence=1.0 if cause else round(1 / max(len(candidates), 2), 3) if candidates else 0.0,
    )


def words_for(walk: Walk) -> str:
    opening = "" if walk.taken or walk.miss else _OPENING.format(walk.tree.name)
    if check := walk.check:
        if walk.miss is Miss.UNCLEAR:
            choices = "".join(f"\n- {branch.finding}" for branch in check.findings)
            return f"I could not tell what you found. {check.check}{choices}\n- Not known"
        return opening + check.check
    if cause := walk.cause:
        return f"{opening}The cause: {_stop(cause.cause)} {cause.repair if cause.repair != cause.cause else ''}".strip()
    if candidates := walk.candidates:
        return "Without the missing findings I can't name the cause. It may be:" + "".join(
            f"\n- {one}" for one in candidates
        )
    return "The template doesn't cover that finding, so I can't name the cause."


def _stop(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."
