"""Turns a run's diagnoses into fixes, one for all the failures that it mends, and says why where there is none."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from core.errors import Refused
from diagnosis.diagnoses import failures
from diagnosis.fixes.actions import FOR_CAUSE, AmendPrompt, RequestDocument
from diagnosis.fixes.actions.base import Action, DiagnosedFailure
from diagnosis.fixes.dry_run import DryRun, Level
from diagnosis.fixes.status import IN_FORCE, OPEN, Declined, DryRunResult, Failure, FixOutcome, FixStatus
from diagnosis.manuals import Manuals
from diagnosis.models import Diagnosis, Fix, Proposal
from evals.models import Run
from knowledge.tuning.versions import current_tuning
from tenants import audit

# Each is a search for every query, so only the most promising candidates get a whole trial.
WHOLE_TRIALS = 6


@dataclass
class Proposed:
    fixes: list[Fix] = field(default_factory=list)
    declined: list[Declined] = field(default_factory=list)


def propose_fixes(*, run: Run, actor: str) -> Proposed:
    """For the diagnoses that the run has. `fixes` includes those that were there already. Safe to repeat."""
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
        self.run, self.actor, self.bench = run, actor, DryRun(run)
        self.manuals = Manuals(run.namespace, current_tuning().version)
        self.known = [fix for fix in Fix.objects.all() if fix.status not in OPEN or _fits(fix)]
        self.proposed = Proposed()
        self.reads_ours = self.bench.is_builtin

    def propose(self, diagnoses: Sequence[Diagnosis]) -> Proposed:
        self.reads_ours |= any(one.findings.reads_tuning for one in diagnoses)
        by_cause: defaultdict[str, list[DiagnosedFailure]] = defaultdict(list)
        standing = {failure.key: fix for fix in self.known if self._stands(fix) for failure in fix.failures}
        for diagnosis in diagnoses:
            failure, miss = _failure(diagnosis), diagnosis.findings.miss
            if (fix := standing.get(failure.key)) and fix.root_cause == diagnosis.root_cause:
                self._list(fix)
            elif diagnosis.root_cause not in FOR_CAUSE or not miss:
                self._decline(failure, diagnosis.root_cause, "No fix follows from this cause. See its evidence.")
            elif diagnosis.query.fingerprint != diagnosis.result.revision.fingerprint:
                self._decline(failure, diagnosis.root_cause, "The query was edited after this run. Run it again.")
            elif failure.query_id in self.bench.specs:
                by_cause[diagnosis.root_cause].append(
                    DiagnosedFailure(failure, diagnosis.query.spec, diagnosis.findings, miss)
                )
        for cause, cases in by_cause.items():
            self._settle(cause, cases)
        return self.proposed

    def _stands(self, fix: Fix) -> bool:
        """It awaits its turn, or this run is too old to have seen it."""
        is_newer = fix.applied_at and self.run.started_at and fix.applied_at > self.run.started_at
        return fix.status in OPEN or (fix.status in IN_FORCE and bool(is_newer))

    def _settle(self, cause: str, cases: list[DiagnosedFailure]) -> None:
        left, whys = list(cases), {}
        for case in cases:
            reasons = []
            for kind in FOR_CAUSE[cause] if case in left else ():
                try:
                    action, trial, mended = self._choose(kind, case, left)
                except Refused as refusal:
                    reasons.append(f"{kind.NAME}: {refusal}")
                    continue
                self._save(cause, action, trial, [case, *(one for one in mended if one is not case)])
                left = [one for one in left if one not in mended]
                break
            whys[case.failure] = " ".join(reasons)
        for case in left:
            self._decline(case.failure, cause, whys[case.failure])

    def _choose(
        self, kind: type[Action], case: DiagnosedFailure, left: list[DiagnosedFailure]
    ) -> tuple[Action, DryRunResult | None, list[DiagnosedFailure]]:
        if kind is AmendPrompt and self.bench.is_exact:
            raise Refused("With no chat model the built-in assistant has no prompt: it quotes its best passage.")
        barred = [fix for fix in self.known if fix.proposed_action == kind.NAME and self._bars(fix)]
        for fix in barred:
            if case.failure.key in {failure.key for failure in fix.failures} and _fits(fix):
                raise Refused(f"{fix} was {fix.get_status_display().lower()}. {fix.note}")
        objections: list[str] = []
        candidates = [*self._candidates(kind, case, left, barred, objections)]
        if kind.IS_TRIED:
            ids, own = [one.failure.query_id for one in left], case.failure.query_id
            helping = [action for action in candidates if self.bench.gains(action, [own]).get(own, 0) > 0]
            if candidates and not helping:
                raise Refused(self._why_none_helps(case, len(candidates)))
            candidates = sorted(helping, key=lambda action: -sum(self.bench.gains(action, ids).values()))
            objections = [] if candidates else objections
        for action in candidates[:WHOLE_TRIALS]:
            try:
                trial = self.bench.prove(action, [case.failure.query_id])
                mended = [one for one in left if (one.failure.query_id in trial.mends if trial else action.covers(one))]
                self.bench.vet(action, [one.failure.query_id for one in mended])
                return action, trial, mended
            except Refused as refusal:
                objections.append(str(refusal))
        raise Refused(objections[0] if objections else "The manual has no words to make one from.")

    def _bars(self, fix: Fix) -> bool:
        if fix.status != FixStatus.ROLLED_BACK:
            return fix.status == FixStatus.REJECTED
        return fix.verdict == FixOutcome.REGRESSED or fix.changed_at > self.run.created_at

    def _candidates(
        self,
        kind: type[Action],
        case: DiagnosedFailure,
        left: list[DiagnosedFailure],
        barred: list[Fix],
        objections: list[str],
    ) -> Iterator[Action]:
        # A fix that awaits its turn may mend this failure too.
        waiting = [fix.action for fix in self.known if fix.proposed_action == kind.NAME and fix.status in OPEN]
        fitting = [one for one in waiting if (one.reaches(case.spec.query) if kind.IS_TRIED else one.covers(case))]
        for action in dict.fromkeys([*fitting, *kind.draft(case, left, self.manuals)]):
            # The next best would only be a worse way around the person's decision.
            if same := next((fix for fix in barred if action.is_like(fix.action)), None):
                raise Refused(f"It would be like {same}, which was {same.get_status_display().lower()}.")
            try:
                self.bench.vet(action, [case.failure.query_id])
                yield action
            except Refused as refusal:
                objections.append(str(refusal))

    def _why_none_helps(self, case: DiagnosedFailure, tried: int) -> str:
        own = case.failure.query_id
        if own in self.bench.tried and self.bench.levels(None, [own])[own] is Level.ANSWERED:
            return f"Search finds the answer as it is, so a change can show no gain. {self.bench.measured}"
        return f"No candidate mends it in a trial ({tried} tried). {self.bench.measured}"

    @transaction.atomic
    def _save(self, cause: str, action: Action, trial: DryRunResult | None, cases: list[DiagnosedFailure]) -> None:
        namespace = self.run.namespace
        namespace.lock()
        # Read under the lock: a worker and a command may be proposing at once.
        fix = Fix.objects.filter(status__in=OPEN, proposed_action=action.NAME, details=action.details).first()
        if not fix:
            by_hand = isinstance(action, RequestDocument) or (action.CHANGES_ANSWERS and not self.reads_ours)
            fix = Fix(namespace=namespace, run=self.run, root_cause=cause, description=action.describe(cases[0]))
            fix.by_hand, fix.confidence = by_hand, self._confidence(action, by_hand)
            summary = f"{fix}: {action.NAME}. {fix.description}"
            audit.record(namespace=namespace, actor=self.actor, action="fix.proposed", summary=summary)
        fix.take(action, trial)
        failures = {failure.key: failure for failure in (*fix.failures, *(case.failure for case in cases))}
        fix.failed = [failure.model_dump(mode="json") for failure in failures.values()]
        fix.save()
        self._list(fix)

    def _confidence(self, action: Action, by_hand: bool) -> float:
        """A rule of thumb, by how directly the fix was tested."""
        if not action.CHANGES_ANSWERS:
            return 0.85
        if not action.IS_TRIED:
            return 0.5
        return 0.95 if self.bench.is_exact else 0.6 if by_hand else 0.85

    def _list(self, fix: Fix) -> None:
        self.proposed.fixes = [*(one for one in self.proposed.fixes if one != fix), fix]

    def _decline(self, failure: Failure, cause: str, why: str) -> None:
        declined = Declined(query_id=failure.query_id, query=failure.query, root_cause=cause, why=why.strip())
        self.proposed.declined.append(declined)


def _fits(fix: Fix) -> bool:
    """One that the documents or the queries have left behind must not keep out its replacement."""
    try:
        fix.action.check()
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
