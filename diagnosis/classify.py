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
        return Decision(Cause.UNKNOWN, (why, "To settle it: Mend that, and run the query again."), findings)
    ruled = [(miss, *RULES.get(miss.kind, _no_fact_to_find)(miss, findings)) for miss in findings.misses]
    # A missing passage also makes citation and forbidden-fact checks fail, so fact checks rank first.
    ruled.sort(key=lambda one: (one[1] is Cause.UNKNOWN, _priority(one[0]), _ORDER.index(one[1])))
    miss, cause, said = ruled[0]
    others = [f"Also failed: “{other.expected}” ({why})." for other, why, _ in ruled[1:4]]
    failed = f"The {miss.kind.replace('_', ' ')} check “{miss.expected}” failed: {miss.reason.rstrip('.')}."
    ordered = findings.model_copy(
        update={"misses": tuple(one.model_copy(update={"cause": why}) for one, why, _ in ruled)}
    )
    return Decision(cause, (failed, *said, *others, *findings.changes), ordered)


def _priority(miss: MissedCheck) -> int:
    return 0 if miss.kind in STATED else 1 if miss.kind == "source" else 2


def _unknown(*lines: str, settle: str) -> Ruling:
    return Cause.UNKNOWN, [*lines, f"To settle it: {settle}"]


def _fact(miss: MissedCheck, findings: Findings) -> Ruling:
    if not miss.row_told_nothing and (had := _evidence_target_had_it(miss, findings)):
        if declined_over_wording(miss, findings) and miss.reworded and miss.reworded.passed:
            lines = [had[0], "But the target declined: it did not take that for an answer to these words."]
            return _wording(miss, findings, [*lines, *_reworded_evidence(miss)])
        return Cause.GENERATION, had
    other = miss.other_values[0] if miss.other_values else None
    if other and other.answer_agrees:
        return Cause.WRONG_EXPECTATION, [
            f"No chunk states that. {other.place.name} says “{other.words}” instead: “{other.place.quote}”",
            "The answer agrees with the manual.",
            *([f"The expected value stood in {miss.removed_from}."] if miss.removed_from else []),
        ]
    if miss.split_across:
        first, second = miss.split_across
        if miss.stated_in:
            parted = f"but what the query asks about is named in an earlier chunk, {first.chunk_id}: “{first.quote}”"
            return Cause.CHUNKING, [
                f"The chunk {second.chunk_id} states it, {parted}",
                *filter(None, [miss.row_told_nothing]),
            ]
        joined = f"{first.chunk_id} and {second.chunk_id}, in {first.name}, do when joined: “{first.quote}”"
        return Cause.CHUNKING, [f"No one chunk states it, but {joined}"]
    if miss.stated_in:
        place = miss.stated_in[0]
        return _not_retrieved(miss, findings, f"{place.name} states it: “{place.quote}”")
    if not findings.documents:
        return _unknown("There are no documents to look for it in, and no source's text states it.", settle=_INGEST)
    if miss.kind == "reference_answer":
        return _no_fact_to_find(miss, findings)
    if miss.doubtful:
        place = miss.doubtful[0]
        return _unknown(
            f"{place.name} has all its words, but may not state it: “{place.quote}”",
            settle="Read that passage. If it means the same, add its wording to the fact as an alternative.",
        )
    lines = [f"No chunk states it, alone or with its neighbour ({counted(findings.documents, 'document')} searched)."]
    if miss.removed_from:
        lines.append(f"It stood in {miss.removed_from}.")
    if other:
        lines.append(f"{other.place.name} says “{other.words}”, which the answer doesn't say either.")
    elif findings.nearest:
        lines.append(f"The nearest passage is {findings.nearest.name}.")
    return Cause.CONTENT_GAP, [*lines, *_missing_terms_evidence(findings)]


def declined_over_wording(miss: MissedCheck, findings: Findings) -> bool:
    """True if the target reads the tuning, and may have declined over a word or code that the tuning could add."""
    if not (miss.stated_in and findings.abstained and findings.reads_tuning):
        return False
    return miss.lacks_code or not set(findings.missing_terms).isdisjoint(miss.stated_in[0].lacks)


def _evidence_target_had_it(miss: MissedCheck, findings: Findings) -> list[str]:
    """The evidence, if any, that the target had the fact in its sources when it answered."""
    did = "The answer declined all the same." if findings.abstained else "The answer left it out or changed it."
    if place := next((place for place in miss.stated_in if place.returned), None):
        return [f"{place.name} was among the target's sources, and states it: “{place.quote}”", did]
    if miss.held_by:
        return [f"The target's own source “{miss.held_by}” states it.", did]
    is_open = any(place.returned is None for place in miss.stated_in)
    if is_open and miss.echoed:
        place = miss.stated_in[0]
        return [f"The answer repeats {place.name} word for word in part, and that states it: “{place.quote}”", did]
    if is_open and findings.same_sources:
        return ["The target returned the very sources from which it answered rightly before.", did]
    return []


def _not_retrieved(miss: MissedCheck, findings: Findings, exists: str) -> Ruling:
    """A chunk states the fact, and nothing shows that the target retrieved it."""
    place, asked = miss.stated_in[0], miss.reworded
    lines = [exists, _whether_returned(place, findings), _rank(place, findings)]
    if miss.outdated_source:
        lines.append(f"The target's copy of that passage says “{miss.outdated_source}”: its index is out of date.")
        return Cause.RETRIEVAL, lines
    lines += _reworded_evidence(miss)
    if place.returned is None and not (asked and asked.passed):
        return _unknown(*lines, "So it may have missed the passage, or had it and not used it.", settle=_MAP_SOURCES)
    is_foreign = not set(findings.missing_terms).isdisjoint(place.lacks)
    if miss.fault_code or (place.lacks and place.coverage < (SHARES_DESPITE_MISSING if is_foreign else SHARES)):
        return _wording(miss, findings, lines)
    return Cause.RETRIEVAL, [*lines, f"The passage holds {place.coverage:.0%} of the query's terms, by their weight."]


def _wording(miss: MissedCheck, findings: Findings, lines: list[str]) -> Ruling:
    if miss.fault_code:
        return Cause.FAULT_CODE, [*lines, f"The tuning doesn't map the code {miss.fault_code} to that section."]
    lacking = [*_missing_terms_evidence(findings)] or [
        f"The passage doesn't use the query's {_terms(miss.stated_in[0].lacks)}."
    ]
    return Cause.ONTOLOGY, [*lines, *lacking]


def _reworded_evidence(miss: MissedCheck) -> Iterator[str]:
    if asked := miss.reworded:
        outcome = {True: "passed this check", False: "failed it again", None: f"got no verdict ({asked.error})"}
        yield f"Asked in the manual's words, “{asked.query}”, the target {outcome[asked.passed]}."


def _whether_returned(place: FoundChunk, findings: Findings) -> str:
    if not findings.sources:
        return "The target returned no sources."
    sources = counted(findings.sources, "source")
    if place.returned is None:
        return f"The target's {sources} can't be matched closely enough to tell whether it had that passage."
    return f"It was not among the target's {sources}."


def _rank(place: FoundChunk, findings: Findings) -> str:
    where = f"at {place.rank}" if place.rank else "far down"
    return f"Our search ranks it {where} for this query, and returns the first {findings.top_k}."


def _missing_terms_evidence(findings: Findings) -> Iterator[str]:
    if findings.missing_terms:
        yield f"No manual uses the query's {_terms(findings.missing_terms)}."


def _source(miss: MissedCheck, findings: Findings) -> Ruling:
    if not findings.sources:
        return _unknown("The target returned no sources at all.", settle=_MAP_SOURCES)
    if not miss.stated_in:
        if findings.sources_matched:
            return Cause.CONTENT_GAP, [
                "No document, heading or chunk has that name, though the other sources are ours."
            ]
        return _unknown("No document, heading or chunk here has that name.", settle=_INGEST)
    if any(place.returned for place in miss.stated_in):
        return _unknown(
            "The target returned that passage, under another name.",
            settle="Add the target's name for it to the expected source as an alternative.",
        )
    # The failed check already shows that the target did not return it.
    missed = tuple(place.model_copy(update={"returned": False}) for place in miss.stated_in)
    return _not_retrieved(miss.model_copy(update={"stated_in": missed}), findings, f"It is here, as {missed[0].name}.")


def _forbidden(miss: MissedCheck, findings: Findings) -> Ruling:
    if miss.stated_in or miss.held_by:
        where = f"{miss.stated_in[0].name}: “{miss.stated_in[0].quote}”" if miss.stated_in else f"“{miss.held_by}”"
        return _unknown(
            f"The forbidden words have a source, in {where}",
            settle="Decide whether that passage applies to this query. If so, drop the check; if not, mend the manual.",
        )
    if not findings.documents:
        return _unknown("There are no documents to tell whether the answer made it up.", settle=_INGEST)
    return Cause.GENERATION, ["Neither a manual nor a source states it, so the answer made it up."]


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
    return Cause.INFRASTRUCTURE, ["The target was too slow, which no manual or tuning explains."]


def _confidence(miss: MissedCheck, findings: Findings) -> Ruling:
    return _unknown(
        "Confidence is the target's own figure, which no probe can see into.",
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
