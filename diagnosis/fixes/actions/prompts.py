"""`amend_prompt`: adds a note to the prompt. A note names a kind of slip, and never an answer."""

from collections.abc import Iterator, Sequence
from typing import Self

import facts
from diagnosis.causes.manuals import Manuals, read
from diagnosis.fixes.actions.base import Case, TuningAction, Values
from knowledge.tuning.document import Tuning, Words

# What the answers did, and the note against it.
SLIPS = {
    "declined": (
        "declined, though their sources held the answer",
        "Before you decline, read every passage: it may answer the question in other words than the question's.",
    ),
    "value": (
        "left out or changed a value that their sources gave",
        "Give each count, measurement and unit that the question calls for exactly as the passage has it.",
    ),
    "fact": (
        "left out or changed something that their sources stated",
        "Give every step and condition that the passages state for the task, without shortening or changing any.",
    ),
    "warning": (
        "left out a warning that their sources gave",
        "Repeat every warning and caution that the passages attach to the task.",
    ),
    "invented": (
        "said what no source says",
        "State only what the passages state. Where they don't answer the question, say so instead of guessing.",
    ),
}


class AmendPrompt(TuningAction):
    NAME = "amend_prompt"
    EDITABLE = ("note",)
    IS_TRIED = False

    note: Words

    @classmethod
    def draft(cls, case: Case, others: Sequence[Case], manuals: Manuals) -> Iterator[Self]:
        yield cls(note=SLIPS[_slip(case)][1])

    def covers(self, case: Case) -> bool:
        return self.note == SLIPS[_slip(case)][1]

    def describe(self, case: Case) -> str:
        return f"Answers {SLIPS[_slip(case)][0]}."

    def instruction(self) -> str:
        return f"Add this to the assistant's system prompt: “{self.note}”"

    def wanted(self) -> Values:
        return {self.note: True}

    def read_in(self, tuning: Tuning) -> Values:
        return {self.note: self.note in tuning.prompt_notes}

    def put(self, values: Values, tuning: Tuning) -> Tuning:
        if values[self.note]:
            return tuning.but(prompt_notes=[*tuning.prompt_notes, self.note])
        return tuning.but(prompt_notes=[note for note in tuning.prompt_notes if note != self.note])

    def indexed(self) -> Sequence[str]:
        return [self.note]

    def prompted(self) -> Sequence[str]:
        return [self.note]


def _slip(case: Case) -> str:
    if case.miss.kind in ("forbidden_fact", "abstain", "citation"):
        return "invented"
    if case.findings.abstained:
        return "declined"
    if case.miss.kind == "warning":
        return "warning"
    return "value" if facts.quantities(read(case.miss.expected)) else "fact"
