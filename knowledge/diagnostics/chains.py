"""Makes a tree of a symptom's possible causes, checked one after another."""

from dataclasses import dataclass
from typing import Any

from knowledge.diagnostics.reading import build
from knowledge.diagnostics.tree import MAX_NAME_CHARS, Tree
from knowledge.diagnostics.wording import denies, english_terms, plain_words
from tenants.text import one_line

_SOUND = english_terms("ok okay good intact normal correct properly working sufficient")
_OFF_THE_MARK = {"below", "above", "than"}


@dataclass(frozen=True)
class Suspect:
    cause: str
    check: str = ""
    repair: str = ""

    @property
    def question(self) -> str:
        if self.check.endswith("?"):
            return self.check
        lead = f"{self.check.rstrip('.')}. " if self.check else ""
        return f"{lead}Is this the case: {self.cause.rstrip('.')}?"

    @property
    def answers(self) -> tuple[str, str]:
        """The one that confirms it, then the other. “Is the fuse intact?” confirms a fault by a no."""
        asks_if_sound = self.check.endswith("?") and _SOUND & english_terms(self.check)
        is_turned = denies(self.check) or _OFF_THE_MARK.intersection(plain_words(self.check))
        return ("no", "yes") if asks_if_sound and not is_turned else ("yes", "no")


def chain(symptom: str, suspects: list[Suspect], *, source: str) -> Tree:
    """The last cause is checked too: that the others are ruled out doesn't prove it. Raises `Refused`."""
    suspects = list(dict.fromkeys(suspects))
    nodes: list[dict[str, Any]] = []
    for number, suspect in enumerate(suspects, 1):
        confirming, other = suspect.answers
        findings = [{"finding": confirming, "then": f"cause {number}"}]
        if number < len(suspects):
            findings.append({"finding": other, "then": f"check {number + 1}"})
        nodes.append({"id": f"check {number}", "check": suspect.question, "findings": findings})
        nodes.append({"id": f"cause {number}", "cause": suspect.cause, "repair": suspect.repair})
    name = one_line(symptom.rstrip("."), MAX_NAME_CHARS // 2)
    return build({"name": name, "symptoms": [symptom], "source": one_line(source, 500), "nodes": nodes}, f"“{name}”")
