"""The actions that change the team's own assistant. Approval hands one over, and their side carries it out."""

import json
from collections.abc import Iterator, Sequence
from typing import Self

from diagnosis.fixes.actions.base import DiagnosedFailure, ManualAction
from diagnosis.manuals import Manuals
from evals.targets.overrides import PROMPT_NOTE, OverrideName, OverrideValue


class HandedOver(ManualAction):
    """`assistant_fixes` makes one for a whole group of failures."""

    @classmethod
    def draft(cls, failed: DiagnosedFailure, others: Sequence[DiagnosedFailure], manuals: Manuals) -> Iterator[Self]:
        return iter(())

    def describe(self, failed: DiagnosedFailure) -> str:
        return self.instruction()

    def covers(self, failed: DiagnosedFailure) -> bool:
        return False


class ChangeSetting(HandedOver):
    """Makes the value of one of the target's overrides the assistant's own."""

    NAME = "change_setting"
    EDITABLE = ("value",)

    name: OverrideName
    value: OverrideValue

    @property
    def label(self) -> str:
        if self.name == PROMPT_NOTE:
            return f"the prompt note “{self.value}”"
        return f"{self.name} = {json.dumps(self.value, ensure_ascii=False)}"

    def instruction(self) -> str:
        if self.name == PROMPT_NOTE:
            return f"Add this to the assistant's prompt: “{self.value}”"
        return f"Set {self.label} in the assistant's own settings."

    def is_like(self, other: Self) -> bool:
        return self.name == other.name

    def prompted(self) -> Sequence[str]:
        return [str(self.value)] if self.name == PROMPT_NOTE else ()


class Advise(HandedOver):
    """What to do where no override mends the failures, or none is declared."""

    NAME = "advise"
    EDITABLE = ("advice",)

    advice: str
    # The overrides that a dry run tried in vain.
    ruled_out: tuple[str, ...] = ()

    def instruction(self) -> str:
        return self.advice

    def is_like(self, other: Self) -> bool:
        return self.advice == other.advice
