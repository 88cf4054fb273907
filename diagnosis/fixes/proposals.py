"""Turns a run's diagnoses into fixes. Failures that one action mends share a fix; the rest get a reason for none."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from core.errors import Refused
from diagnosis.diagnoses import failures
from diagnosis.fixes.actions import FOR_CAUSE, action_of
from diagnosis.fixes.actions.base import Action, DiagnosedFailure
from diagnosis.fixes.dry_run import DryRun, SearchLevel
from diagnosis.fixes.life_cycle import set_action
from diagnosis.manuals import Manuals
from diagnosis.models import Diagnosis, Fix, Proposal
from diagnosis.models.fixes import IN_FORCE, OPEN, Declined, DryRunResult, Failure, FixOutcome, FixStatus
from evals.models import Run
from knowledge.tuning.versions import current_tuning
from tenants import audit

# A full dry run searches for every query, so only this many of the best candidates get one.
MOST_DRY_RUNS = 6


@dataclass
class Proposed:
    fixes: list[Fix] = field(default_factory=list)
    declined: list[Declined] = field(default_factory=list)


def propose_fixes(*, run: Run, actor: str) -> Proposed:
    """Uses the diagnoses that the run has. The result includes fixes proposed earlier, so it is safe to repeat."""
    started = timezone.now()
    done = Diagnosis.objects.filter(result__run=run, state=Diagnosis.State.DONE)
    failed = done.filter(result__in=failures(run))
    diagnoses = list(failed.select_related("result__revision", "query").order_by("result__revision_id"))
    proposed = _Proposer(run, actor).propose(diagnoses) if diagnoses else Proposed()
    values = {"declined": [one.model_dump(mode="json") for one in proposed.declined], "started_at": started}
    new = {"namespace": run.namespace, "state": Proposal.State.DONE}
    Proposal.objects.update_or_create(run=run, defaults=values, create_defaults=values | new)
    return proposed


class _Proposer:
    def __init__(self, run: Run, actor: str) -> None:
        self.run, self.actor, self.dry_run = run, actor, DryRun(run)
        self.manuals = Manuals(run.namespace, current_tuning().version)
        self.known = [fix for fix in Fix.objects.all() if fix.status not in OPEN or _still_applies(fix)]
        self.proposed = Proposed()
        self.reads_tuning = self.dry_run.is_builtin

    def propose(self, diagnoses: Sequence[Diagnosis]) -> Proposed:
        self.reads_tuning |= any(one.findings.reads_tuning for one in diagnoses)
        by_cause: defaultdict[str, list[DiagnosedFailure]] = defaultdict(list)
        pending = {failure.key: fix for fix in self.known if self._is_pending(fix) for failure in fix.failures}
        for diagnosis in diagnoses:
            failure, miss = _failure(diagnosis), diagnosis.findings.miss
            if (fix := pending.get(failure.key)) and fix.root_cause == diagnosis.root_cause:
                self._include(fix)
            elif diagnosis.root_cause not in FOR_CAUSE or not miss:
                self._decline(failure, diagnosis.root_cause, "No fix follows from this cause. See its evidence.")
            elif diagnosis.query.fingerprint != diagnosis.result.revision.fingerprint:
                self._decline(failure, diagnosis.root_cause, "The query was edited after this run. Run it again.")
            elif failure.query_id in self.dry_run.specs:
                by_cause[diagnosis.root_cause].append(
                    DiagnosedFailure(failure, diagnosis.query.spec, diagnosis.findings, miss)
                )
        for cause, group in by_cause.items():
            self._propose_for_cause(cause, group)
        return self.proposed

    def _is_pending(self, fix: Fix) -> bool:
        """True if the fix is open, or was applied after this run started."""
        is_newer = fix.applied_at and self.run.started_at and fix.applied_at > self.run.started_at
        return fix.status in OPEN or (fix.status in IN_FORCE and bool(is_newer))

    def _propose_for_cause(self, cause: str, group: list[DiagnosedFailure]) -> None:
        left, reasons_by_failure = list(group), {}
        for failed in group:
            reasons = []
            for kind in FOR_CAUSE[cause] if failed in left else ():
                try:
                    action, measured, mended = self._choose(kind, failed, left)
                except Refused as refusal:
                    reasons.append(f"{kind.NAME}: {refusal}")
                    continue
                self._save(cause, action, measured, [failed, *(one for one in mended if one is not failed)])
                left = [one for one in left if one not in mended]
                break
            reasons_by_failure[failed.failure] = " ".join(reasons)
        for failed in left:
            self._decline(failed.failure, cause, reasons_by_failure[failed.failure])

    def _choose(
        self, kind: type[Action], failed: DiagnosedFailure, left: list[DiagnosedFailure]
    ) -> tuple[Action, DryRunResult | None, list[DiagnosedFailure]]:
        """The best action of this kind, its dry run, and the failures that it mends. Raises `Refused` if none works."""
        if kind.NEEDS_PROMPT and self.dry_run.is_exact:
            raise Refused("With no chat model the built-in assistant has no prompt: it quotes its best passage.")
        barred = [fix for fix in self.known if fix.proposed_action == kind.NAME and self._is_barred(fix)]
        for fix in barred:
            if failed.failure.key in {failure.key for failure in fix.failures} and _still_applies(fix):
                raise Refused(f"{fix} was {fix.get_status_display().lower()}. {fix.note}")
        objections: list[str] = []
        candidates = [*self._candidates(kind, failed, left, barred, objections)]
        if kind.HAS_DRY_RUN:
            ids, own = [one.failure.query_id for one in left], failed.failure.query_id
            helping = [action for action in candidates if self.dry_run.gains(action, [own]).get(own, 0) > 0]
            if candidates and not helping:
                raise Refused(self._why_none_helps(failed, len(candidates)))
            candidates = sorted(helping, key=lambda action: -sum(self.dry_run.gains(action, ids).values()))
            objections = [] if candidates else objections
        for action in candidates[:MOST_DRY_RUNS]:
            try:
                measured = self.dry_run.prove(action, [failed.failure.query_id])
                mended = [
                    one for one in left if (one.failure.query_id in measured.mends if measured else action.covers(one))
                ]
                self.dry_run.validate(action, [one.failure.query_id for one in mended])
                return action, measured, mended
            except Refused as refusal:
                objections.append(str(refusal))
        raise Refused(objections[0] if objections else "The manual has no words to make one from.")

    def _is_barred(self, fix: Fix) -> bool:
        """True if the fix was rejected or rolled back, and must not be proposed again."""
        if fix.status != FixStatus.ROLLED_BACK:
            return fix.status == FixStatus.REJECTED
        return fix.verdict == FixOutcome.REGRESSED or fix.changed_at > self.run.created_at

    def _candidates(
        self,
        kind: type[Action],
        failed: DiagnosedFailure,
        left: list[DiagnosedFailure],
        barred: list[Fix],
        objections: list[str],
    ) -> Iterator[Action]:
        # An open fix may mend this failure too.
        waiting = [action_of(fix) for fix in self.known if fix.proposed_action == kind.NAME and fix.status in OPEN]
        fitting = [
            one
            for one in waiting
            if (one.reaches(failed.spec.full_question) if kind.HAS_DRY_RUN else one.covers(failed))
        ]
        for action in dict.fromkeys([*fitting, *kind.draft(failed, left, self.manuals)]):
            # Stop here: offering the next best candidate would work around the person's decision.
            if same := next((fix for fix in barred if action.is_like(action_of(fix))), None):
                raise Refused(f"It would be like {same}, which was {same.get_status_display().lower()}.")
            try:
                self.dry_run.validate(action, [failed.failure.query_id])
                yield action
            except Refused as refusal:
                objections.append(str(refusal))

    def _why_none_helps(self, failed: DiagnosedFailure, tried: int) -> str:
        own = failed.failure.query_id
        if own in self.dry_run.measurable and self.dry_run.levels(None, [own])[own] is SearchLevel.ANSWERED:
            return f"Search finds the answer as it is, so a change can show no gain. {self.dry_run.measured}"
        return f"No candidate mends it in a dry run ({tried} tried). {self.dry_run.measured}"

    @transaction.atomic
    def _save(self, cause: str, action: Action, measured: DryRunResult | None, group: list[DiagnosedFailure]) -> None:
        namespace = self.run.namespace
        namespace.lock()
        # Read under the lock: a worker and a command may be proposing at once.
        fix = Fix.objects.filter(status__in=OPEN, proposed_action=action.NAME, details=action.details).first()
        if not fix:
            by_hand = action.IS_MANUAL or (action.CHANGES_ANSWERS and not self.reads_tuning)
            fix = Fix(namespace=namespace, run=self.run, root_cause=cause, description=action.describe(group[0]))
            fix.by_hand, fix.confidence = by_hand, self._confidence(action, by_hand)
            summary = f"{fix}: {action.NAME}. {fix.description}"
            audit.record(namespace=namespace, actor=self.actor, action="fix.proposed", summary=summary)
        set_action(fix, action, measured)
        failures = {failure.key: failure for failure in (*fix.failures, *(failed.failure for failed in group))}
        fix.failed = [failure.model_dump(mode="json") for failure in failures.values()]
        fix.save()
        self._include(fix)

    def _confidence(self, action: Action, by_hand: bool) -> float:
        """A rule of thumb, by how directly the fix was tested."""
        if not action.CHANGES_ANSWERS:
            return 0.85
        if not action.HAS_DRY_RUN:
            return 0.5
        return 0.95 if self.dry_run.is_exact else 0.6 if by_hand else 0.85

    def _include(self, fix: Fix) -> None:
        self.proposed.fixes = [*(one for one in self.proposed.fixes if one != fix), fix]

    def _decline(self, failure: Failure, cause: str, why: str) -> None:
        declined = Declined(query_id=failure.query_id, query=failure.query, root_cause=cause, why=why.strip())
        self.proposed.declined.append(declined)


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
