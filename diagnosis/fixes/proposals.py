"""Turns a run's diagnoses into fixes. Failures that one action mends share a fix; the rest get a reason for none."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from core.errors import Refused
from diagnosis.diagnoses import CAUSE_OF_FINDING, failures, findings_by_query
from diagnosis.findings import Cause
from diagnosis.fixes.actions import FOR_CAUSE, action_of
from diagnosis.fixes.actions.base import Action, DiagnosedFailure
from diagnosis.fixes.actions.handover import Advise, ChangeSetting
from diagnosis.fixes.actions.tuning import mistake_of
from diagnosis.fixes.assistant_dry_run import AssistantDryRun
from diagnosis.fixes.assistant_fixes import FOR_SEARCH, AssistantFixes, Group
from diagnosis.fixes.dry_run import DryRun, SearchLevel
from diagnosis.fixes.handover import is_handed_over
from diagnosis.fixes.life_cycle import change_status, set_action
from diagnosis.manuals import Manuals
from diagnosis.models import Diagnosis, Fix, Proposal
from diagnosis.models.fixes import IN_FORCE, OPEN, Declined, DryRunResult, Failure, FixOutcome, FixStatus
from evals.models import Run
from evals.targets.overrides import PROMPT_NOTE
from knowledge.tuning.versions import current_tuning
from tenants import audit

# Only this many of the best candidates get a dry run.
MOST_DRY_RUNS = 6


@dataclass
class Proposed:
    fixes: list[Fix] = field(default_factory=list)
    declined: list[Declined] = field(default_factory=list)


def propose_fixes(*, run: Run, actor: str) -> Proposed:
    """Uses the diagnoses that the run has. The result includes fixes proposed earlier, so it is safe to repeat."""
    started = timezone.now()
    _try_edited(run)
    done = Diagnosis.objects.filter(result__run=run, state=Diagnosis.State.DONE)
    failed = done.filter(result__in=failures(run)).select_related("result__revision", "query").defer("result__log")
    diagnoses = list(failed.order_by("result__revision_id"))
    proposed = _Proposer(run, actor).propose(diagnoses) if diagnoses else Proposed()
    values = {"declined": [one.model_dump(mode="json") for one in proposed.declined], "started_at": started}
    new = {"namespace": run.namespace, "state": Proposal.State.DONE}
    Proposal.objects.update_or_create(run=run, defaults=values, create_defaults=values | new)
    return proposed


def _try_edited(run: Run) -> None:
    """Tries each value that a person has edited. The page that saved it can't wait for the assistant."""
    for fix in Fix.objects.filter(status__in=OPEN, proposed_action=ChangeSetting.NAME, tried__isnull=True):
        assistant, action = AssistantDryRun(run, DryRun(run).specs), ChangeSetting.model_validate(fix.details)
        unchanged, failing = Fix.objects.filter(pk=fix.pk, details=fix.details), assistant.sample(fix.query_ids)
        try:
            measured = assistant.measure(action, failing, assistant.mended_by(action, failing))
            unchanged.update(tried=measured.model_dump(mode="json"))
        except Refused as refusal:
            unchanged.update(note=f"The edited value was not tried. {refusal}")


class _Failures:
    """Those of one cause that have no fix yet. They are indexed, so that drafting a fix doesn't read them all."""

    def __init__(self, group: Sequence[DiagnosedFailure], kinds: Iterable[type[Action]]) -> None:
        self.left = {failed.failure.query_id: failed for failed in group}
        self._by_topic: defaultdict[tuple[type[Action], str], list[UUID]] = defaultdict(list)
        for kind in kinds:
            for query_id, failed in self.left.items():
                for topic in kind.topics(failed):
                    self._by_topic[kind, topic].append(query_id)

    def among(self, query_ids: Iterable[UUID]) -> list[DiagnosedFailure]:
        return [self.left[query_id] for query_id in dict.fromkeys(query_ids) if query_id in self.left]

    def like(self, kind: type[Action], failed: DiagnosedFailure) -> list[DiagnosedFailure]:
        return self.among(query_id for topic in kind.topics(failed) for query_id in self._by_topic[kind, topic])


class _Proposer:
    def __init__(self, run: Run, actor: str) -> None:
        self.run, self.actor, self.dry_run = run, actor, DryRun(run, is_quick=True)
        self.assistant = AssistantDryRun(run, self.dry_run.specs)
        known = Fix.objects.exclude(status=FixStatus.CLOSED)
        self.known = [fix for fix in known if fix.status not in OPEN or _still_applies(fix)]
        self.barred = [(fix, action_of(fix)) for fix in self.known if self._is_barred(fix)]
        self.waiting = [action_of(fix) for fix in self.known if fix.status in OPEN]
        self.fixes: dict[int, Fix] = {}
        self.declined: list[Declined] = []
        # Whether the assistant uses our search and tuning.
        self.reads_tuning = self.dry_run.is_builtin

    @cached_property
    def manuals(self) -> Manuals:
        return Manuals(self.run.namespace, current_tuning().version)

    def propose(self, diagnoses: Sequence[Diagnosis]) -> Proposed:
        self.reads_tuning |= any(one.findings.reads_tuning for one in diagnoses)
        explained = findings_by_query(self.run) if self.assistant.overrides or not self.reads_tuning else {}
        by_cause: defaultdict[str, list[DiagnosedFailure]] = defaultdict(list)
        groups: dict[str, Group] = {}
        ours = [fix for fix in self.known if self._is_pending(fix) and not is_handed_over(fix)]
        pending = {failure.key: fix for fix in ours for failure in fix.failures}
        for diagnosis in diagnoses:
            failure, miss, cause = _failure(diagnosis), diagnosis.findings.miss, diagnosis.root_cause
            # The manual and the answer agree there, so it is the query that has to change.
            finding = explained.get(failure.query_id) if cause != Cause.WRONG_EXPECTATION else None
            if not finding and (fix := pending.get(failure.key)) and fix.root_cause == cause:
                self.fixes[fix.pk] = fix
            elif not finding and (cause not in FOR_CAUSE or not miss):
                self._decline(failure, cause, "No fix follows from this cause. See its evidence.")
            elif diagnosis.query.fingerprint != diagnosis.result.revision.fingerprint:
                self._decline(failure, cause, "The query was edited after this run. Run it again.")
            elif failure.query_id not in self.dry_run.specs:
                continue
            elif finding:
                groups.setdefault(finding.message, Group(CAUSE_OF_FINDING[finding.kind], finding)).failures.append(
                    failure
                )
            elif miss:
                failed = DiagnosedFailure(failure, diagnosis.query.spec, diagnosis.findings, miss)
                if cause == Cause.GENERATION and PROMPT_NOTE in self.assistant.overrides:
                    groups.setdefault(mistake := mistake_of(failed), Group(cause, None, mistake)).failures.append(
                        failure
                    )
                elif cause in FOR_SEARCH and not self.reads_tuning:
                    groups.setdefault(cause, Group(cause)).failures.append(failure)
                else:
                    by_cause[cause].append(failed)
        for group in sorted(groups.values(), key=lambda group: (not group.finding, -len(group.failures))):
            self._propose_for_assistant(group)
        for cause, some in by_cause.items():
            self._propose_for_cause(cause, some)
        return Proposed(list(self.fixes.values()), self.declined)

    def _is_pending(self, fix: Fix) -> bool:
        """True if the fix is open, or was applied after this run started."""
        is_newer = fix.applied_at and self.run.started_at and fix.applied_at > self.run.started_at
        return fix.status in OPEN or (fix.status in IN_FORCE and bool(is_newer))

    def _is_barred(self, fix: Fix) -> bool:
        """True if the fix was rejected or rolled back, and must not be proposed again."""
        if fix.status != FixStatus.ROLLED_BACK:
            return fix.status == FixStatus.REJECTED
        return fix.verdict == FixOutcome.REGRESSED or fix.changed_at > self.run.created_at

    def _propose_for_assistant(self, group: Group) -> None:
        query_ids = {failure.query_id for failure in group.failures}
        theirs = [fix for fix in self.known if is_handed_over(fix) and not query_ids.isdisjoint(fix.query_ids)]
        waiting = [fix for fix in theirs if self._is_pending(fix) or fix.status == FixStatus.APPLIED]
        # Advice that nobody has approved gives way to an override that works.
        kept = [fix for fix in waiting if fix.proposed_action != Advise.NAME or fix.status != FixStatus.PENDING_REVIEW]
        self.fixes |= {fix.pk: fix for fix in kept}
        covered = {query_id for fix in kept for query_id in fix.query_ids}
        group.failures = [failure for failure in group.failures if failure.query_id not in covered]
        why = "No override mends it in a dry run."
        try:
            if group.failures:
                barred = [fix for fix in theirs if self._is_barred(fix)]
                choice = AssistantFixes(self.assistant, self.dry_run).choose(group, waiting=waiting, barred=barred)
                if choice.dry_run or not kept:
                    new = self._save(group.cause, choice.action, choice.dry_run, choice.failures, choice.description)
                    covered |= set(new.query_ids)
                    self._replace([fix for fix in waiting if fix != new and fix not in kept], new)
        except Refused as refusal:
            why = str(refusal)
        for failure in group.failures:
            if failure.query_id not in covered:
                self._decline(failure, group.cause, why)

    @transaction.atomic
    def _replace(self, advice: Sequence[Fix], new: Fix) -> None:
        self.run.namespace.lock()
        for fix in Fix.objects.filter(pk__in=[one.pk for one in advice], status=FixStatus.PENDING_REVIEW):
            change_status(fix, FixStatus.CLOSED, actor=self.actor, event="closed", note=f"Closed: {new} replaces it.")

    def _propose_for_cause(self, cause: str, group: list[DiagnosedFailure]) -> None:
        unfixed, reasons = _Failures(group, FOR_CAUSE[cause]), defaultdict[UUID, list[str]](list)
        for failed in group:
            own = failed.failure.query_id
            for kind in FOR_CAUSE[cause] if own in unfixed.left else ():
                try:
                    action, measured, mended = self._choose(kind, failed, unfixed)
                except Refused as refusal:
                    reasons[own].append(f"{kind.NAME}: {refusal}")
                    continue
                covered = [unfixed.left.pop(one.failure.query_id, one).failure for one in (failed, *mended)]
                self._save(cause, action, measured, covered, action.describe(failed))
                break
        for query_id, failed in unfixed.left.items():
            self._decline(failed.failure, cause, " ".join(reasons[query_id]))

    def _choose(
        self, kind: type[Action], failed: DiagnosedFailure, unfixed: _Failures
    ) -> tuple[Action, DryRunResult | None, list[DiagnosedFailure]]:
        """The best action of this kind, its dry run, and the failures that it mends. Raises `Refused` if none works."""
        if kind.NEEDS_PROMPT and self.dry_run.is_exact:
            raise Refused("With no chat model the built-in assistant has no prompt: it quotes its best passage.")
        own, alike = failed.failure.query_id, unfixed.like(kind, failed)
        candidates, objections = self._candidates(kind, failed, alike)
        if kind.HAS_DRY_RUN:
            helping = [action for action in candidates if self.dry_run.gains(action, [own]).get(own, 0) > 0]
            if candidates and not helping:
                raise Refused(self._why_none_helps(failed, len(candidates)))
            candidates = sorted(helping, key=lambda action: -self._gain(action, own, unfixed))
            objections = [] if candidates else objections
        for action in candidates[:MOST_DRY_RUNS]:
            try:
                measured = self.dry_run.prove(action, [own])
                mended = unfixed.among(measured.mends) if measured else [one for one in alike if action.covers(one)]
                self.dry_run.validate(action, {one.failure.query_id for one in mended})
                return action, measured, mended
            except Refused as refusal:
                objections.append(str(refusal))
        raise Refused(objections[0] if objections else "The manual has no words to make one from.")

    def _gain(self, action: Action, own: UUID, unfixed: _Failures) -> int:
        failing = [query_id for query_id in self.dry_run.scope(action, [own]) if query_id in unfixed.left]
        return sum(self.dry_run.gains(action, failing).values())

    def _candidates(
        self, kind: type[Action], failed: DiagnosedFailure, alike: list[DiagnosedFailure]
    ) -> tuple[list[Action], list[str]]:
        """The actions that may be tried, and why the others may not."""
        barred = [(fix, action) for fix, action in self.barred if type(action) is kind]
        for fix, _ in barred:
            if failed.failure.key in {failure.key for failure in fix.failures} and _still_applies(fix):
                raise Refused(f"{fix} was {fix.get_status_display().lower()}. {fix.note}")
        # An open fix may mend this failure too.
        fitting = [
            one
            for one in self.waiting
            if type(one) is kind
            and (one.reaches(failed.spec.full_question) if kind.HAS_DRY_RUN else one.covers(failed))
        ]
        candidates, objections = [], []
        for action in dict.fromkeys([*fitting, *kind.draft(failed, alike, self.manuals)]):
            # Stop here: offering the next best candidate would work around the person's decision.
            if same := next((fix for fix, other in barred if action.is_like(other)), None):
                raise Refused(f"It would be like {same}, which was {same.get_status_display().lower()}.")
            try:
                self.dry_run.validate(action, [failed.failure.query_id])
                candidates.append(action)
            except Refused as refusal:
                objections.append(str(refusal))
        return candidates, objections

    def _why_none_helps(self, failed: DiagnosedFailure, tried: int) -> str:
        own = failed.failure.query_id
        if own in self.dry_run.measurable and self.dry_run.levels(None, [own])[own] is SearchLevel.ANSWERED:
            return f"Search finds the answer as it is, so a change can show no gain. {self.dry_run.measured}"
        return f"No candidate mends it in a dry run ({tried} tried). {self.dry_run.measured}"

    @transaction.atomic
    def _save(
        self, cause: str, action: Action, measured: DryRunResult | None, group: Sequence[Failure], description: str
    ) -> Fix:
        namespace = self.run.namespace
        namespace.lock()
        # Read under the lock: a worker and a command may be proposing at once.
        fix = Fix.objects.filter(status__in=OPEN, proposed_action=action.NAME, details=action.details).first()
        if not fix:
            by_hand = action.IS_MANUAL or (action.CHANGES_ANSWERS and not self.reads_tuning)
            fix = Fix(namespace=namespace, run=self.run, root_cause=cause, description=description)
            fix.by_hand, fix.confidence = by_hand, self._confidence(action, measured)
            summary = f"{fix}: {action.NAME}. {fix.description}"
            audit.record(namespace=namespace, actor=self.actor, action="fix.proposed", summary=summary)
        # An assistant's dry run covers one group. Keep the first, which the description and any approval refer to.
        set_action(fix, action, (fix.dry_run if isinstance(action, ChangeSetting) else None) or measured)
        failures = {failure.key: failure for failure in (*fix.failures, *group)}
        fix.failed = [failure.model_dump(mode="json") for failure in failures.values()]
        fix.save()
        self.fixes[fix.pk] = fix
        return fix

    def _confidence(self, action: Action, measured: DryRunResult | None) -> float:
        """A rule of thumb, by how directly the fix was tested."""
        if not action.CHANGES_ANSWERS:
            return 0.85
        if not measured:
            return 0.5
        return 0.95 if self.dry_run.is_exact or isinstance(action, ChangeSetting) else 0.85

    def _decline(self, failure: Failure, cause: str, why: str) -> None:
        self.declined.append(
            Declined(query_id=failure.query_id, query=failure.query, root_cause=cause, why=why.strip())
        )


def _still_applies(fix: Fix) -> bool:
    """False if the documents or queries have changed so that the fix no longer applies. It may then be replaced."""
    try:
        action_of(fix).check()
    except Refused:
        return False
    return True


def _failure(diagnosis: Diagnosis) -> Failure:
    findings = diagnosis.findings
    return Failure(
        query_id=diagnosis.query_id,
        query=findings.query,
        expected=findings.miss.expected if findings.miss else "",
        result_id=diagnosis.result_id,
        evidence=diagnosis.evidence,
    )
