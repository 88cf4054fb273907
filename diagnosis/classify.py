"""Decides a failure's root cause from the probes' findings, and words the evidence. It is a pure function."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from core.text import counted
from diagnosis.findings import Cause, Findings, FoundChunk, MissedCheck

# The kinds of check whose expected text is looked for in the manuals.
STATED = ("fact", "warning", "reference_answer")
# A chunk with less coverage than this uses other words than the query. The second applies if no manual has a term.
SHARES, SHARES_DESPITE_MISSING = 0.5, 0.8
_ORDER = list(Cause)
_INGEST = "Ingest the manuals that the target answers from, and diagnose again."
_MAP_SOURCES = "Have the target return its sources with their text, and set `sources` in its settings."


@dataclass(frozen=True)
class Decision:
    cause: Cause
    evidence: tuple[str, ...]
    findings: Findings  # the check that decided the cause comes first


Ruling = tuple[Cause, list[str]]


def decide(findings: Findings) -> Decision:
    if findings.error:
        lines = (f"The target gave errors: {findings.error}", *findings.changes)
        return Decision(Cause.INFRASTRUCTURE, lines, findings)
    if not findings.misses:
        why = f"The target answered, but the answer could not be graded: {findings.ungraded}"
        return Decision(Cause.UNKNOWN, (why, "To settle it: Correct that, and run the query again."), findings)
    ruled = [(miss, *RULES.get(miss.kind, _no_fact_to_find)(miss, findings)) for miss in findings.misses]
    # A missing passage also makes citation and forbidden-fact checks fail, so fact checks rank first.
    ruled.sort(key=lambda one: (one[1] is Cause.UNKNOWN, _priority(one[0]), _ORDER.index(one[1])))
    miss, cause, said = ruled[0]
    others = [f"The check “{other.expected}” failed too (cause: {why})." for other, why, _ in ruled[1:4]]
    failed = f"The {miss.kind.replace('_', ' ')} check “{miss.expected}” failed. {_sentence(miss.reason)}"
    ordered = findings.model_copy(
        update={"misses": tuple(one.model_copy(update={"cause": why}) for one, why, _ in ruled)}
    )
    return Decision(cause, (failed, *said, *others, *findings.changes), ordered)


def _sentence(text: str) -> str:
    """With a capital and a full stop. The bars of a quoted table row become commas."""
    text = text.replace(" | ", ", ").strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?", "…")) else ".")


def _priority(miss: MissedCheck) -> int:
    return 0 if miss.kind in STATED else 1 if miss.kind == "source" else 2


def _unknown(*lines: str, settle: str) -> Ruling:
    return Cause.UNKNOWN, [*lines, f"To settle it: {settle}"]


def _fact(miss: MissedCheck, findings: Findings) -> Ruling:
    if not (other := miss.conflict) or not miss.stated_in:
        return _fact_alone(miss, findings)
    place = miss.stated_in[0]
    lines = [
        f"Two documents disagree. In {place.name} it says: “{place.quote}”",
        f"In {other.place.name} it says: “{other.place.quote}”",
    ]
    if not other.answer_agrees:
        cause, said = _fact_alone(miss, findings)
        return cause, [*lines, "The answer follows neither.", *said]
    return Cause.CONFLICT, [
        *lines,
        f"The query expects what {place.document_id} says, and the answer follows {other.place.document_id}.",
        "If they are two editions, remove the old one, here and from the target's index, and expect the new value. "
        "If they are for two models, name the model in the query.",
    ]


def _fact_alone(miss: MissedCheck, findings: Findings) -> Ruling:
    if not miss.row_told_nothing and (had := _evidence_target_had_it(miss, findings)):
        if declined_over_wording(miss, findings) and miss.reworded and miss.reworded.passed:
            lines = [had[0], "The target declined, because it did not match that passage to the query's words."]
            return _wording(miss, findings, [*lines, *_reworded_evidence(miss)])
        return Cause.GENERATION, had
    other = miss.other_values[0] if miss.other_values else None
    if other and (other.is_replacement or (other.answer_agrees and not miss.doubtful)):
        return Cause.WRONG_EXPECTATION, [
            f"The manual gives “{other.words}” instead, in {other.place.name}: “{other.place.quote}”",
            f"The answer {'agrees with the manual' if other.answer_agrees else 'does not give that value either'}.",
            *([f"The expected value was in {miss.removed_from}."] if miss.removed_from else []),
        ]
    if miss.split_across:
        return _chunking(miss)
    if miss.stated_in:
        place = miss.stated_in[0]
        return _not_retrieved(miss, findings, f"The manual states it, in {place.name}: “{place.quote}”")
    return _not_found(miss, findings)


def _chunking(miss: MissedCheck) -> Ruling:
    first, second = miss.split_across
    if not miss.stated_in:
        return Cause.CHUNKING, [
            f"The manual states it, in {first.name}: “{first.quote}”",
            f"That is cut in two, between the chunks {first.chunk_id} and {second.chunk_id}.",
        ]
    return Cause.CHUNKING, [
        f"The chunk {second.chunk_id} states it: “{second.quote}”",
        f"The heading that says what it is for is in an earlier chunk, {first.chunk_id}: “{first.quote}”",
        *filter(None, [miss.row_told_nothing]),
    ]


def _not_found(miss: MissedCheck, findings: Findings) -> Ruling:
    """No chunk plainly states the fact. That is a gap only if nothing suggests that a manual covers it."""
    if not findings.documents:
        return _unknown("There are no documents to look for it in, and no source's text states it.", settle=_INGEST)
    if miss.kind == "reference_answer":
        return _no_fact_to_find(miss, findings)
    others = [
        f"The manual gives “{other.words}” in {other.place.name}: “{other.place.quote}”"
        for other in miss.other_values[:1]
    ]
    if miss.doubtful:
        place = miss.doubtful[0]
        return _unknown(
            f"The manual has its value or its words in {place.name}, perhaps for something else: “{place.quote}”",
            *others,
            settle="Read that passage. If it means the same, word the fact and the query as it does, and run again.",
        )
    if others:
        return _unknown(
            *others,
            "The answer gives neither that nor the expected value.",
            settle="Read that passage. If it is about the same thing, expect its value, and run again.",
        )
    if not miss.removed_from and miss.held_before:
        had = f"No document here states it, but the target's source “{miss.held_before}” did when the query passed."
        return _unknown(had, "None of its sources states it now.", settle=_INGEST)
    if not miss.removed_from and findings.foreign_sources:
        return _unknown("No document here states it, but the target answers from other documents.", settle=_INGEST)
    lines = [f"No passage states it ({counted(findings.documents, 'document')} searched)."]
    if miss.removed_from:
        lines.append(f"It was in {miss.removed_from}.")
    if findings.nearest:
        lines.append(f"The nearest passage is {findings.nearest.name}.")
    return Cause.CONTENT_GAP, [*lines, *_missing_terms_evidence(findings)]


def declined_over_wording(miss: MissedCheck, findings: Findings) -> bool:
    """True if the target reads the tuning, and may have declined over a word or code that the tuning could add."""
    if not (miss.stated_in and findings.abstained and findings.reads_tuning):
        return False
    return miss.lacks_code or not set(findings.missing_terms).isdisjoint(miss.stated_in[0].lacks)


def _evidence_target_had_it(miss: MissedCheck, findings: Findings) -> list[str]:
    """The evidence, if any, that the target had the fact in its sources when it answered."""
    did = "The target still declined to answer." if findings.abstained else "The answer left it out or changed it."
    if place := next((place for place in miss.stated_in if place.returned), None):
        return [f"The target's sources included {place.name}, which states it: “{place.quote}”", did]
    if miss.held_by:
        return [f"The target's own source “{miss.held_by}” states it.", did]
    is_open = any(place.returned is None for place in miss.stated_in)
    if is_open and miss.echoed:
        place = miss.stated_in[0]
        return [f"The answer copies part of {place.name}, which states it: “{place.quote}”", did]
    if is_open and findings.same_sources:
        return ["The target returned the same sources as when it answered correctly.", did]
    return []


def _not_retrieved(miss: MissedCheck, findings: Findings, exists: str) -> Ruling:
    """A chunk states the fact, and nothing shows that the target retrieved it."""
    place, asked = miss.stated_in[0], miss.reworded
    if miss.outdated_source:
        lines = [exists, f"The target's copy of that passage says “{miss.outdated_source}”."]
        if miss.copy_was_ours:
            return Cause.RETRIEVAL, [*lines, "An earlier revision said that, so the target's index is out of date."]
        return _unknown(*lines, settle="Find out which copy is current. If it is the target's, ingest that edition.")
    lines = [exists, _whether_returned(place, findings), *_rank(place, findings), *_reworded_evidence(miss)]
    if place.returned is None and not (asked and asked.passed):
        return _unknown(*lines, "It may have missed the passage, or had it and not used it.", settle=_MAP_SOURCES)
    # With our tuning, the same words may have stopped working because an entry was removed.
    if miss.returned_before and not findings.reads_tuning:
        among = f", among {miss.returned_before} sources" if miss.returned_before > 1 else ""
        return Cause.RETRIEVAL, [*lines, f"When this query last passed, the target did return the passage{among}."]
    is_foreign = not set(findings.missing_terms).isdisjoint(place.lacks)
    is_worded_apart = place.lacks and place.coverage < (SHARES_DESPITE_MISSING if is_foreign else SHARES)
    # A search that we can't see into may not need the manual's words, and may not have the passage at all.
    if asked and asked.passed is False and not findings.reads_tuning and not miss.lacks_code:
        return Cause.RETRIEVAL, [*lines, "So wording doesn't explain it. Check that its index holds that passage."]
    if miss.fault_code or is_worded_apart:
        return _wording(miss, findings, lines)
    return Cause.RETRIEVAL, [*lines, f"The passage has {place.coverage:.0%} of the query's terms, weighted by rarity."]


def _wording(miss: MissedCheck, findings: Findings, lines: list[str]) -> Ruling:
    if miss.fault_code:
        unnamed = [f"That section doesn't name the code “{miss.fault_code}”."] if miss.lacks_code else []
        unmapped = [f"The tuning doesn't map “{miss.fault_code}” to it."] if findings.reads_tuning else []
        return Cause.FAULT_CODE, [*lines, *(unnamed + unmapped or [f"The query asks by the code “{miss.fault_code}”."])]
    lacking = [*_missing_terms_evidence(findings)] or [
        f"The passage doesn't use the query's {_terms(miss.stated_in[0].lacks)}."
    ]
    return Cause.ONTOLOGY, [*lines, *lacking]


def _reworded_evidence(miss: MissedCheck) -> Iterator[str]:
    if asked := miss.reworded:
        if asked.passed is None:
            yield f"Asking again in the manual's words gave no verdict. {_sentence(asked.error)}"
        else:
            yield f"Asked again in the manual's words, the target {'passed' if asked.passed else 'still failed'}."


def _whether_returned(place: FoundChunk, findings: Findings) -> str:
    if not findings.sources:
        return "The target returned no sources."
    if place.returned is None:
        return "The target's sources don't show whether it had that passage."
    return f"The target returned {counted(findings.sources, 'source')}, but not that passage."


def _rank(place: FoundChunk, findings: Findings) -> Iterator[str]:
    """Our ranking says nothing about a target that doesn't read our tuning."""
    if findings.reads_tuning:
        where = f"at {place.rank}" if place.rank else "far down"
        yield f"The built-in search ranks it {where} for this query, and returns the first {findings.top_k}."


def _missing_terms_evidence(findings: Findings) -> Iterator[str]:
    if findings.missing_terms:
        yield f"No manual uses the query's {_terms(findings.missing_terms)}."


def _source(miss: MissedCheck, findings: Findings) -> Ruling:
    if not findings.sources:
        return _unknown("The target returned no sources at all.", settle=_MAP_SOURCES)
    if not miss.stated_in:
        if findings.sources_matched:
            return Cause.CONTENT_GAP, [
                "No document, heading or chunk here has that name, though the target answers from these documents."
            ]
        return _unknown("No document, heading or chunk here has that name.", settle=_INGEST)
    if any(place.returned for place in miss.stated_in):
        return _unknown(
            "The target returned that passage, under another name.",
            settle="Add the target's name for it to the expected source as an alternative.",
        )
    # The failed check already shows that the target did not return it.
    missed = tuple(place.model_copy(update={"returned": False}) for place in miss.stated_in)
    return _not_retrieved(miss.model_copy(update={"stated_in": missed}), findings, f"The source is {missed[0].name}.")


def _forbidden(miss: MissedCheck, findings: Findings) -> Ruling:
    if miss.stated_in or miss.held_by:
        where = f"{miss.stated_in[0].name}: “{miss.stated_in[0].quote}”" if miss.stated_in else f"“{miss.held_by}”."
        return _unknown(
            f"The forbidden words are in {where}",
            settle="If that passage applies to this query, drop the check. If it is wrong, correct the manual.",
        )
    if not findings.documents:
        return _unknown("There are no documents to tell whether the answer made it up.", settle=_INGEST)
    return Cause.GENERATION, ["No document here states it, nor does any source text that came with the answer."]


def _abstain(miss: MissedCheck, findings: Findings) -> Ruling:
    nearest = findings.nearest
    if nearest and not nearest.lacks:
        return _unknown(
            f"The target answered, and {nearest.name} holds every term of the query.",
            settle="Read that passage. If it answers the query, expect its facts instead of an abstention.",
        )
    return Cause.GENERATION, ["The target answered where it should have declined.", *_missing_terms_evidence(findings)]


def _citation(miss: MissedCheck, findings: Findings) -> Ruling:
    if not findings.sources:
        return _unknown("The target returned no sources at all.", settle=_MAP_SOURCES)
    return Cause.GENERATION, ["The answer goes beyond the sources that came with it."]


def _latency(miss: MissedCheck, findings: Findings) -> Ruling:
    return Cause.INFRASTRUCTURE, ["The target was too slow. The manuals have no bearing on that."]


def _confidence(miss: MissedCheck, findings: Findings) -> Ruling:
    return _unknown(
        "The target computes its own confidence, so the manuals can't explain it.",
        *_missing_terms_evidence(findings),
        settle="Look at how the target computes it, and at `confidence` in its settings.",
    )


def _dialogue(miss: MissedCheck, findings: Findings) -> Ruling:
    return _unknown(
        "The fault is in how the target led the dialogue, which the manuals can't explain.",
        settle="Compare the turns on the result's page with the scenario, and with the target's diagnostic template.",
    )


def _no_fact_to_find(miss: MissedCheck, findings: Findings) -> Ruling:
    return _unknown(
        "This verdict names no fact that could be found in the manuals.",
        settle="Add what the answer lacked to the query as an expected fact, and run it again.",
    )


RULES: dict[str, Callable[[MissedCheck, Findings], Ruling]] = {
    **dict.fromkeys(STATED, _fact),
    "source": _source,
    "forbidden_fact": _forbidden,
    "abstain": _abstain,
    **dict.fromkeys(("citation", "grounding"), _citation),
    "latency": _latency,
    "confidence": _confidence,
    **dict.fromkeys(("path", "order", "narrowing", "transition"), _dialogue),
}


def _terms(terms: tuple[str, ...]) -> str:
    return ("term " if len(terms) == 1 else "terms ") + ", ".join(f"“{term}”" for term in terms[:10])
