"""Runs the queries after the applied fixes, records each verdict, and rolls back those that broke something."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import F, QuerySet

from core.errors import Refused
from core.text import counted, one_line
from diagnosis.fixes.life_cycle import holding, move, roll_back_fix
from diagnosis.fixes.status import FixOutcome, FixStatus
from diagnosis.models import Fix
from diagnosis.probes import target_of
from evals.grading.reviews import reviewed
from evals.models import AnswerReview, Result, Run
from evals.run_comparison import compare
from evals.runs.answers import Examiner, ask_each
from evals.runs.requests import RunRequest
from evals.runs.worker import run_now
from evals.scoring.outcomes import NO_VERDICT, Outcome, Rules
from knowledge.tuning.versions import catch_up_file
from tenants.models import Namespace

# PART Asks again before a fix is blamed or praised, so that chance decides neither.


def repeats(run: Run, asks: Mapping[Result, int]) -> dict[UUID, bool | None]:
    """By query: whether so many more answers all end as its result did. None after an error or unsure answer."""
    if not asks:
        return {}
    verdicts = AnswerReview.verdicts([result.query_id for result in asks])

    async def ask(examiner: Examiner, result: Result) -> bool | None:
        overruled = verdicts.get((result.query_id, result.revision.fingerprint), {})
        for _ in range(asks[result]):
            outcome = reviewed(await examiner.attempt(result.revision.spec), overruled).outcome
            if outcome != result.outcome:
                return None if outcome in NO_VERDICT else False
        return True

    repeated = ask_each(namespace=run.namespace, target=target_of(run), items=asks, ask=ask)
    return dict(zip((result.query_id for result in asks), repeated, strict=True))


# PART Reads the run after some fixes: which of them mended their queries, and which are to blame for a regression.


@dataclass(frozen=True)
class _Change:
    """From the run before a fix to this one."""

    broken: list[Result]
    unsure: int  # passed before, and errors or unsure answers hide whether they still do


class RunAfterFixes:
    def __init__(self, run: Run, fixes: Sequence[Fix]) -> None:
        self.run = run
        befores = {fix.run_before for fix in fixes if fix.run_before}
        broke = {
            before.pk: {pair.after.result_id for pair in compare(before=before, after=run).broke} for before in befores
        }
        results = run.results.select_related("revision")
        failed = list(results.filter(pk__in=set().union(*broke.values())))
        own = results.filter(query__in={query_id for fix in fixes for query_id in fix.query_ids})
        self.own = {result.query_id: result for result in own}
        most = Rules.model_validate(run.rules).max_attempts
        asks = {result: 1 for result in self.own.values() if _passes(result)}
        self.repeats = repeats(run, asks | {result: most - result.attempts for result in failed})
        self.changes: dict[UUID | None, _Change] = {}
        for before in befores:
            suspect = [result for result in failed if result.pk in broke[before.pk]]
            passed = before.results.filter(outcome__in=[Outcome.PASSED, Outcome.FLAKY]).values("query")
            undecided = results.filter(outcome__in=NO_VERDICT, query__in=passed).count()
            self.changes[before.pk] = _Change(
                broken=[result for result in suspect if self.repeats[result.query_id]],
                unsure=undecided + sum(self.repeats[result.query_id] is None for result in suspect),
            )


def _passes(result: Result) -> bool:
    return result.outcome == Outcome.PASSED and not result.is_named


def _versions(results: Iterable[Result]) -> list[int]:
    return [version for result in results if (version := result.first.reply.tuning_version) is not None]


def _is_behind(fix: Fix, results: Iterable[Result]) -> bool:
    """Whether the target says that it gave these answers without the fix."""
    versions = _versions(results)
    return bool(versions and fix.tuning_version and max(versions) < fix.tuning_version)


def was_in_force(fix: Fix, run: Run | None) -> bool:
    """Whether the target is known to have had the fix throughout that run."""
    if fix.by_hand or not (run and run.started_at and fix.applied_at and fix.applied_at < run.started_at):
        return False
    if not fix.tuning_version:
        return True
    return min(_versions(run.results.filter(query__in=fix.query_ids)), default=0) >= fix.tuning_version


def blame(fixes: Sequence[Fix], evidence: RunAfterFixes) -> dict[Fix, list[Result]]:
    """For each broken query, the fixes that reach it or, if none does, all that can change an answer."""
    suspects: dict[Result, list[Fix]] = {}
    for fix in fixes:
        # What passed with the fix was broken by something else.
        if was_in_force(fix, fix.run_before):
            continue
        for result in evidence.changes[fix.run_before_id].broken:
            if fix.action.CHANGES_ANSWERS and not _is_behind(fix, [result]):
                suspects.setdefault(result, []).append(fix)
    blamed: dict[Fix, list[Result]] = {}
    for result, some in suspects.items():
        for fix in [fix for fix in some if fix.action.reaches(result.revision.spec.query)] or some:
            blamed.setdefault(fix, []).append(result)
    return blamed


def verdict_on(fix: Fix, evidence: RunAfterFixes) -> tuple[FixOutcome, str]:
    change = evidence.changes[fix.run_before_id]
    own = [evidence.own[query_id] for query_id in fix.query_ids if query_id in evidence.own]
    again = {result: evidence.repeats[result.query_id] for result in own if _passes(result)}
    mended = sum(map(bool, again.values()))
    undecided = sum(result.outcome in NO_VERDICT for result in own) + sum(one is None for one in again.values())
    uptake = _uptake(fix, own)
    if not own:
        return FixOutcome.UNDECIDED, "No verdict: none of its queries runs any more."
    if undecided or change.unsure:
        unsure = counted(undecided + change.unsure, "query", "queries")
        return (
            FixOutcome.UNDECIDED,
            f"No verdict: {unsure} ended in error or unsure. It stays applied; verify it again.",
        )
    if change.broken:
        broken = named(change.broken)
        return FixOutcome.UNDECIDED, f"No verdict: {broken} regressed, which it can't have caused. {uptake}"
    if mended < len(own):
        how = f"Only {mended} of its {len(own)} queries mended" if mended else "Nothing mended"
        return FixOutcome.UNMENDED, f"{how}, and nothing regressed. It stays applied. {uptake}"
    if _is_behind(fix, own):
        return FixOutcome.UNDECIDED, f"No verdict: its queries pass, but not through it. {uptake}"
    others = counted(evidence.run.total - len(own), "other")
    return FixOutcome.MENDED, f"Verified: {counted(mended, 'query', 'queries')} mended, and none of {others} regressed."


def _uptake(fix: Fix, results: Sequence[Result]) -> str:
    if not fix.tuning_version:
        return "Check that its instruction was carried out." if fix.by_hand else ""
    if not (versions := _versions(results)):
        return (
            "The target's replies have no tuning_version, so it may not have taken up the tuning. "
            "If it doesn't read it, carry out the instruction and verify again."
        )
    if _is_behind(fix, results):
        return f"The target has not taken up the tuning: it is at version {max(versions)}, not {fix.tuning_version}."
    return f"The target has taken up the tuning (version {max(versions)})."


def named(results: Sequence[Result]) -> str:
    first = f"“{one_line(results[0].revision.spec.query, 100)}”"
    return f"{first} and {counted(len(results) - 1, 'other')}" if results[1:] else first


# PART Runs the queries after the applied fixes, records each verdict, and rolls back those that broke something.

REQUEST = RunRequest(label="Verifying fixes")


def applied() -> QuerySet[Fix]:
    return Fix.objects.filter(status=FixStatus.APPLIED).order_by("applied_at")


def verify_now(*, namespace: Namespace, actor: str) -> list[Fix]:
    """Returns the fixes that were judged."""
    waiting = list(applied().values_list("pk", flat=True))
    catch_up_file(namespace)
    is_due = bool(waiting)
    while is_due:
        if not (runs := run_now(namespaces=[namespace], request=REQUEST, actor=actor)):
            raise Refused("The run could not be started. See the log.")
        is_due = judge_fixes(run=runs[0], actor=actor)
    return list(Fix.objects.filter(pk__in=waiting).order_by("applied_at"))


def judge_fixes(*, run: Run, actor: str) -> bool:
    """Returns whether another run is due: after a rollback, to judge the other fixes and to close the alert."""
    # Nothing had regressed by that run, so a fix that lingers isn't blamed for all that went wrong since its start.
    applied().filter(verdict=FixOutcome.UNMENDED).exclude(run_after=run).update(run_before=F("run_after"))
    if run.state != Run.State.COMPLETE:
        for fix in applied():
            _settle(fix, None, FixOutcome.UNDECIDED, f"No verdict: the run is {run.state}. {run.note}", actor)
        return False
    earlier = Run.objects.filter(state=Run.State.COMPLETE, staging=False, finished_at__lt=run.finished_at)
    if last := earlier.order_by("-finished_at").first():
        _follow_up(last, run, actor)
        # One that has shown itself harmless is judged by what changed since the last run.
        harmless = [fix.pk for fix in applied() if was_in_force(fix, fix.run_before) and was_in_force(fix, last)]
        applied().filter(pk__in=harmless).update(run_before=last)
    fixes = list(applied().filter(applied_at__lt=run.started_at))
    evidence = RunAfterFixes(run, fixes)
    if blamed := blame(fixes, evidence):
        for fix, broken in blamed.items():
            why = f"Rolled back by itself: {named(broken)} passed before it, and failed every time after it."
            _settle(fix, run, FixOutcome.REGRESSED, why, actor)
        return True
    for fix in fixes:
        _settle(fix, run, *verdict_on(fix, evidence), actor)
    # A resumed run may have begun before a fix.
    return applied().filter(applied_at__gte=run.started_at).exists()


def _follow_up(last: Run, run: Run, actor: str) -> None:
    """Says whether the rollback after the last run undid the regression."""
    for fix in Fix.objects.filter(verdict=FixOutcome.REGRESSED, run_after=last, by_hand=False):
        if fix.run_before and not (comparison := compare(before=fix.run_before, after=run)).errors:
            still = "That still fails without it, so the cause lies elsewhere."
            note = f"{fix.note} {still if comparison.broke else 'That passes again without it.'}"
            with holding(fix, list(FixStatus), "judged"):
                move(fix, FixStatus(fix.status), actor=actor, event="followed_up", note=note)


def _settle(fix: Fix, run: Run | None, verdict: FixOutcome, note: str, actor: str) -> None:
    with holding(fix, list(FixStatus), "judged"):
        # A person may have rolled it back while the run went on.
        if fix.status != FixStatus.APPLIED:
            return
        fix.verdict, fix.run_after = verdict, run
        if verdict == FixOutcome.REGRESSED:
            fix.save()
            roll_back_fix(fix=fix, actor=actor, why=note)
        elif verdict == FixOutcome.MENDED:
            move(fix, FixStatus.VERIFIED, actor=actor, event="verified", note=note)
        else:
            move(fix, FixStatus.APPLIED, actor=actor, event="not_verified", note=note.strip())
