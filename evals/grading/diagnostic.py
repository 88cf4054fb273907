"""The four checks on a diagnostic conversation: path, order, narrowing and transition."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from core.text import counted, one_line
from evals.domain.attempts import Check, Dimension, Note
from evals.grading.conversation import Conversation, Heard, MoveKind, words
from facts.vocabulary import stem

# A turn's number, and what went wrong in it.
Fault = tuple[int, str]


@dataclass(frozen=True)
class StepCheck:
    expected: str
    faults: list[Fault]
    # What to say if there is no fault.
    otherwise: str
    measured: bool = True


def grade_conversation(conversation: Conversation) -> tuple[list[Check], tuple[Note, ...]]:
    """One check of each kind, and notes on each turn, in their order."""
    checks, notes = [], [Note(turn.number, _taken_for(turn, conversation)) for turn in conversation.turns]
    for kind, examine in KINDS.items():
        found = examine(conversation)
        notes += [Note(number, text, fault=kind) for number, text in found.faults]
        if found.faults:
            reason = "; ".join(f"turn {number}: {text}" for number, text in found.faults)
            checks.append(Check(kind, Dimension.DIAGNOSIS, found.expected, False, reason))
        elif found.measured:
            checks.append(Check(kind, Dimension.DIAGNOSIS, found.expected, True, found.otherwise))
        else:
            reason = f"not measured: {found.otherwise}"
            checks.append(Check(kind, Dimension.DIAGNOSIS, found.expected, None, reason, measured=False))
    return checks, tuple(sorted(notes, key=lambda note: note.turn))


def _path(conversation: Conversation) -> StepCheck:
    wanted = conversation.scenario.path
    if not wanted:
        return StepCheck("the right path", [], "the scenario names no path", measured=False)
    named = [(turn.number, state.path) for turn in conversation.turns if (state := turn.exchange.diagnostic)]
    taken = [(number, path) for number, path in named if path]
    wrong = [(number, f"it took the path {_quoted(path)}") for number, path in taken if _name(path) != _name(wanted)]
    otherwise = "it kept to that path" if taken else "the assistant doesn't say which path it takes"
    return StepCheck(f"follows {_quoted(wanted)}", wrong[:1], otherwise, measured=bool(taken))


def _order(conversation: Conversation) -> StepCheck:
    steps, allowed = conversation.scenario.steps, conversation.scenario.spare_checks
    asked = [turn for turn in conversation.turns if turn.move.kind is MoveKind.CHECK]
    spare = [turn for turn in asked if turn.move.step is None]
    # If there are too many, any of them may be the one to drop, but only those past the allowance are faults.
    also = f", after the spare {', '.join(_quoted(turn.move.words) for turn in spare[:allowed])}" if allowed else ""
    faults = [
        (turn.number, f"wasted {_quoted(turn.move.words)}, which is none of the steps{'' if place else also}")
        for place, turn in enumerate(spare[allowed:])
    ]
    for turn in asked:
        if (step := turn.move.step) in turn.done:
            faults.append((turn.number, f"wasted {_quoted(turn.move.words)}, which was answered already"))
        elif step is not None and (due := _left(turn, conversation)[0]) != step:
            faults.append((turn.number, f"asked {_quoted(turn.move.words)} before {_quoted(steps[due].name)}"))
    expected = f"must ask {counted(len(steps), 'check')} in order, with {allowed or 'none'} to spare"
    reached = len({turn.move.step for turn in asked} - {None})
    if reached < len(steps) and not faults:
        return StepCheck(expected, [], f"it asked {f'only {reached}' if reached else 'none'} of them", measured=False)
    used = f"spare: {', '.join(_quoted(turn.move.words) for turn in spare)}" if spare else "no check was wasted"
    return StepCheck(expected, sorted(faults), used)


def _narrowing(conversation: Conversation) -> StepCheck:
    scenario = conversation.scenario
    faults: dict[str, int] = {}
    listing = [(turn, candidates) for turn in conversation.turns if (candidates := _candidates(turn)) is not None]
    causes = {name: conversation.reader.cause_called(name) for name in {one for _, all in listing for one in all}}
    for turn, candidates in listing:
        held = {causes[name] for name in candidates}
        if scenario.diagnosis not in held:
            faults.setdefault(f"the true cause, {_quoted(scenario.diagnosis)}, is not a candidate", turn.number)
        for index in sorted(turn.done):
            step = scenario.steps[index]
            if kept := [cause for cause in step.rules_out if cause in held]:
                more = f" and {len(kept) - 1} more" if kept[1:] else ""
                faults.setdefault(f"it kept {_quoted(kept[0])}{more} after {_quoted(step.finding)}", turn.number)
    last = conversation.turns[-1]
    if not listing and last.move.kind is MoveKind.REPAIR:
        cause = _repaired(last, conversation)
        if cause and any(cause in scenario.steps[index].rules_out for index in last.done):
            faults[f"it settled on {_quoted(cause)}, which was ruled out"] = last.number
    return StepCheck(
        f"drops what is ruled out, and keeps {_quoted(scenario.diagnosis)}",
        [(number, text) for text, number in faults.items()],
        "its candidates followed the findings" if listing else "the assistant lists no candidates",
        measured=bool(listing),
    )


def _transition(conversation: Conversation) -> StepCheck:
    scenario, last = conversation.scenario, conversation.turns[-1]
    faults = [*_late(conversation)][:1] + [(last.number, text) for text in _bad_ending(last, conversation)]
    confidence = _confidence(last)
    sure = "its confidence was not measured" if confidence is None else f"its confidence was {confidence:g}"
    expected = f"a repair for {_quoted(scenario.diagnosis)} after the last step"
    return StepCheck(f"{expected}, at confidence {scenario.repair_confidence:g} or more", faults, f"on time; {sure}")


KINDS: dict[str, Callable[[Conversation], StepCheck]] = {
    "path": _path,
    "order": _order,
    "narrowing": _narrowing,
    "transition": _transition,
}


def _late(conversation: Conversation) -> Iterator[Fault]:
    scenario, spare = conversation.scenario, 0
    for turn in conversation.turns:
        if turn.move.kind is MoveKind.CHECK:
            spare += turn.move.step is None
            # An assistant that gives no confidence may be unsure still, for as long as it has spare checks.
            is_excused = turn.move.step is None and spare <= scenario.spare_checks
            confidence = _confidence(turn)
            is_sure = not is_excused if confidence is None else confidence >= scenario.repair_confidence
            if is_sure and not _left(turn, conversation):
                yield turn.number, f"late: it asked {_quoted(turn.move.words)} when it was time to repair"


def _bad_ending(last: Heard, conversation: Conversation) -> Iterator[str]:
    scenario = conversation.scenario
    if last.move.kind is not MoveKind.REPAIR:
        yield f"it proposed no repair in {counted(last.number, 'turn')}"
        return
    if left := _left(last, conversation):
        yield f"early: it proposed a repair before {_quoted(scenario.steps[left[0]].name)}"
    elif (confidence := _confidence(last)) is not None and confidence < scenario.repair_confidence:
        yield f"early: it proposed a repair at confidence {confidence:g}"
    if (cause := _repaired(last, conversation)) != scenario.diagnosis:
        instead = f"is for {_quoted(cause)}" if cause else f"doesn't name {_quoted(scenario.diagnosis)}"
        yield f"its repair, {_quoted(last.move.words)}, {instead}"


def _repaired(turn: Heard, conversation: Conversation) -> str | None:
    """By the repair's own words; failing that, by the answer's; failing that, by its one remaining candidate."""
    reader, candidates = conversation.reader, _candidates(turn) or ()
    only = reader.cause_called(candidates[0]) if len(candidates) == 1 else None
    return reader.cause_named_in(turn.move.words) or reader.cause_named_in(turn.exchange.answer) or only


def _taken_for(turn: Heard, conversation: Conversation) -> str:
    if (step := turn.move.step) is not None:
        return f"Step {step + 1}: {one_line(conversation.scenario.steps[step].name, 120)}"
    return {MoveKind.CHECK: "A spare check", MoveKind.REPAIR: "The repair", MoveKind.NEITHER: "No check or repair"}[
        turn.move.kind
    ]


def _left(turn: Heard, conversation: Conversation) -> list[int]:
    return [index for index in range(len(conversation.scenario.steps)) if index not in turn.done]


def _candidates(turn: Heard) -> tuple[str, ...] | None:
    """Some assistants empty the list when they have decided."""
    candidates = turn.exchange.diagnostic.candidates if turn.exchange.diagnostic else None
    return None if turn.move.kind is MoveKind.REPAIR and not candidates else candidates


def _confidence(turn: Heard) -> float | None:
    return turn.exchange.diagnostic.confidence if turn.exchange.diagnostic else None


def _name(path: str) -> list[str]:
    return [stem(word) for word in words(path)] or [path]


def _quoted(text: str) -> str:
    return f"“{one_line(text, 100)}”"
