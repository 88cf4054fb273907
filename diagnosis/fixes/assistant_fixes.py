"""Chooses one fix for a group of failures of the team's own assistant: the smallest override that works, or advice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from core.errors import Refused
from core.text import counted, one_line
from diagnosis.findings import Cause
from diagnosis.fixes.actions import action_of
from diagnosis.fixes.actions.base import Action
from diagnosis.fixes.actions.handover import Advise, ChangeSetting, HandedOver
from diagnosis.fixes.actions.tuning import MISTAKES
from diagnosis.fixes.assistant_dry_run import AssistantDryRun
from diagnosis.fixes.dry_run import DryRun
from diagnosis.models import Fix
from diagnosis.models.fixes import DryRunResult, Failure
from evals.domain.run_findings import FindingKind, RunFinding
from evals.targets.overrides import PROMPT_NOTE, OverrideValue

# No setting should bring back an old edition's value, or answer without the document.
_OF_DOCUMENTS = (FindingKind.NEW_EDITION, FindingKind.DOCUMENT_GONE, FindingKind.DOCUMENT_NEW)
_OF_PROMPTS = {FindingKind.REFUSALS: ("declined",), FindingKind.ANSWER_LENGTH: ("fact", "value")}
_FOR_FINDING = {
    FindingKind.NEW_EDITION: "Check the new text of {document}. If it is right, update these queries to expect it. "
    "If not, give the assistant the earlier edition again.",
    FindingKind.DOCUMENT_GONE: "Check that {document} is still in the assistant's index. If it was removed on purpose, "
    "retire these queries.",
    FindingKind.DOCUMENT_NEW: "Check whether {document} belongs in the assistant's index, and whether it conflicts "
    "with the manuals.",
    FindingKind.SOURCES: "Have the assistant's search return {before} sources again. Look at its top_k and at any "
    "score threshold.",
    FindingKind.MODEL: "Go back to the model “{before}”, or adapt the prompt to the new one.",
    FindingKind.REFUSALS: "Find the change to the prompt or guardrails that makes the assistant refuse, and undo it.",
    FindingKind.ANSWER_LENGTH: "Look for a change to the assistant's prompt or token limit that affects the length of "
    "its answers, and undo it.",
    FindingKind.LATENCY: "Look at the assistant's load, and at the services that it calls.",
}
# For each cause: what is wrong, and the advice.
FOR_SEARCH = {
    Cause.RETRIEVAL: (
        "The assistant's search did not return the passage that has the answer.",
        "Check that the passages in the evidence are in the assistant's index, and that it returns enough sources.",
    ),
    Cause.ONTOLOGY: (
        "The assistant's search missed a passage that is worded unlike the query.",
        "Give the assistant's search synonyms for the terms in the evidence, or index hypothetical questions.",
    ),
    Cause.FAULT_CODE: (
        "The assistant's search missed the section that deals with a fault code.",
        "Have the assistant's search link each code in the evidence to its section.",
    ),
    Cause.CHUNKING: (
        "The answer is spread over two passages, or stands apart from its heading.",
        "Have the assistant index larger passages, with tables kept whole.",
    ),
}


@dataclass
class Group:
    """Failures that have one cause."""

    cause: str
    finding: RunFinding | None = None
    # The kind of mistake, as `MISTAKES` names it, if the sources had the answer.
    mistake: str = ""
    failures: list[Failure] = field(default_factory=list)

    @property
    def problem(self) -> str:
        if self.finding:
            return self.finding.message
        return f"Answers {MISTAKES[self.mistake][0]}." if self.mistake else FOR_SEARCH[Cause(self.cause)][0]

    @property
    def advice(self) -> str:
        if finding := self.finding:
            before = f"{finding.before:g}" if isinstance(finding.before, float) else one_line(finding.before)
            document = f"“{one_line(finding.document)}”" if finding.document else "the document"
            return _FOR_FINDING[finding.kind].format(document=document, before=before)
        if self.mistake:
            return "Look at the assistant's prompt and model, since its sources had the answer."
        return FOR_SEARCH[Cause(self.cause)][1]


@dataclass(frozen=True)
class Choice:
    action: HandedOver
    description: str
    failures: list[Failure]
    dry_run: DryRunResult | None = None


class AssistantFixes:
    def __init__(self, assistant: AssistantDryRun, rules: DryRun) -> None:
        self._assistant, self._rules = assistant, rules

    def choose(self, group: Group, *, waiting: Sequence[Fix], barred: Sequence[Fix]) -> Choice:
        """`waiting` and `barred` are the open and the rejected fixes for these failures. Raises `Refused` for none."""
        # A value that was rejected for another cause is left out, but doesn't stand in the way of the rest.
        elsewhere = [action_of(fix) for fix in barred if fix.root_cause != group.cause]
        candidates = [action for action in self._candidates(group) if action not in elsewhere]
        advice = Advise(advice=group.advice, ruled_out=tuple(action.label for action in candidates))
        offered: list[Action] = [*candidates] or [advice]
        for fix in (fix for fix in barred if fix.root_cause == group.cause):
            # Stop here: offering the next best would work around the person's decision.
            if any(type(one) is type(action_of(fix)) and one.is_like(action_of(fix)) for one in offered):
                raise Refused(f"{fix} was {fix.get_status_display().lower()}. {fix.note}")
        if candidates and advice not in map(action_of, waiting) and (choice := self._best(group, candidates)):
            return choice
        if any(action_of(fix) == advice for fix in barred):
            raise Refused("No override mends it in a dry run, and the advice was rejected.")
        tried = (
            f" No override mends it without harm ({len(candidates)} tried), so this is advice." if candidates else ""
        )
        return Choice(advice, group.problem + tried, group.failures)

    def _best(self, group: Group, candidates: Sequence[ChangeSetting]) -> Choice | None:
        asked = self._assistant.sample(failure.query_id for failure in group.failures)
        if not (failing := self._assistant.still_failing(asked)):
            raise Refused("It passes when asked again now, so there is nothing to try. Make a new run.")
        best: tuple[ChangeSetting, DryRunResult] | None = None
        for action in candidates:
            try:
                mended = self._assistant.mended_by(action, failing)
            except Refused:
                # The assistant rejects this value.
                continue
            if len(mended) > (len(best[1].mends) if best else 0):
                measured = self._assistant.measure(action, failing, mended)
                best = best if measured.harms else (action, measured)
            if best and len(best[1].mends) == len(failing):
                break
        if not best:
            return None
        action, measured = best
        # The queries that were not asked go the way of most of the sample.
        is_typical = 2 * len(measured.mends) >= len(failing)
        covered = [
            one
            for one in group.failures
            if one.query_id in measured.mends or (is_typical and one.query_id not in failing)
        ]
        mends = counted(len(measured.mends), "query", "queries")
        change = "A note in the prompt" if action.name == PROMPT_NOTE else f"Setting {action.label}"
        return Choice(action, f"{group.problem} {change} mended {mends} in a dry run.", covered, measured)

    def _candidates(self, group: Group) -> Iterator[ChangeSetting]:
        """The likeliest override first, and each one's values from the smallest change up."""
        finding, overrides = group.finding, self._assistant.overrides
        if finding and finding.kind in _OF_DOCUMENTS:
            return
        mistakes = _OF_PROMPTS.get(finding.kind, ()) if finding else filter(None, [group.mistake])
        notes = [MISTAKES[mistake][1] for mistake in mistakes]
        own: list[UUID] = [failure.query_id for failure in group.failures]

        def rank(name: str) -> tuple[bool, bool]:
            return (name == PROMPT_NOTE) != bool(notes), not (finding and finding.before in overrides[name].values)

        for name in sorted(overrides, key=rank):
            for value in [*self._nearest_first(name, finding), *(notes if name == PROMPT_NOTE else ())]:
                try:
                    self._rules.validate(action := ChangeSetting(name=name, value=value), own)
                except Refused:
                    continue
                yield action

    def _nearest_first(self, name: str, finding: RunFinding | None) -> list[OverrideValue]:
        now = self._assistant.current_value(name)
        values = [value for value in self._assistant.overrides[name].values if value != now]
        if now is None and finding and finding.kind == FindingKind.SOURCES:
            now = finding.now
        if isinstance(now, int | float) and all(isinstance(value, int | float) for value in values):
            return sorted(values, key=lambda value: abs(float(value) - now))
        return sorted(values, key=lambda value: not (finding and value == finding.before))
