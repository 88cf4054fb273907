"""Verification: runs the queries after the applied fixes, records each verdict, and rolls back a fix that did harm.

The run is an ordinary one, with no overrides. A query with a baseline is broken if that run's pass-rate test says so.
Any other is asked again before a fix gets the credit or the blame for it, so that chance decides neither.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from core.errors import Refused
from core.text import counted, one_line
from diagnosis.fixes.actions import HANDED_OVER, action_of
from diagnosis.fixes.handover import handed_over_fixes, is_handed_over
from diagnosis.fixes.life_cycle import change_status, locked_fix, roll_back_fix
from diagnosis.models import Fix
from diagnosis.models.fixes import FixOutcome, FixStatus
from diagnosis.probes import target_of
from evals.domain.outcomes import FALLEN, NO_VERDICT, SOME_PASSED, Change, Outcome, Rules
from evals.domain.rates import RateState, load_rates
from evals.grading.reviews import reviewed
from evals.models import AnswerReview, Result, Run
from evals.run_comparison import compare
from evals.runs.answers import Examiner, ask_each
from evals.runs.requests import RunRequest
from evals.runs.worker import run_now
from evals.scoring.pass_rates import PASSES_TO_BE_BACK
from knowledge.tuning.versions import catch_up_file
from tenants.models import Namespace

VERIFICATION_RUN = RunRequest(label="Verifying fixes")
# A query's record is steady if it has more than this many passes for each miss.
PASSES_TO_A_MISS = 3


@dataclass(frozen=True)
class _ChangeSinceFix:
    """What changed between the run before a fix and this run."""

    broken: list[Result]
    unsure: int  # passed before, and errors or unsure answers hide whether they still do


class _RunAfterFixes:
    """The verification run, compared with the run before each fix and confirmed by asking again."""

    def __init__(self, run: Run, fixes: Sequence[Fix]) -> None:
        self.run = run
        befores = {fix.run_before for fix in fixes if fix.run_before}
        broke = {
            before.pk: {pair.after.result_id for pair in compare(before=before, after=run).broke} for before in befores
        }
        results = run.results.select_related("revision")
        failed = list(results.filter(pk__in=set().union(*broke.values()), entry=None))
        own = results.filter(query__in={query_id for fix in fixes for query_id in fix.query_ids})
        self.own = {result.query_id: result for result in own}
        most = Rules.model_validate(run.rules).max_attempts
        unproven = [result for result in self.own.values() if _passes(result) and not _is_back(result)]
        asks = {result: PASSES_TO_BE_BACK - 1 if _passes_by_luck(result) else 1 for result in unproven}
        self.repeats = _ask_again(run, asks | {result: most - result.attempts for result in failed})
        self.changes: dict[UUID | None, _ChangeSinceFix] = {}
        for before in befores:
            suspect = [result for result in failed if result.pk in broke[before.pk]]
            passed = before.results.filter(outcome__in=SOME_PASSED).exclude(change__in=FALLEN)
            had_passed = results.filter(query__in=passed.values("query"))
            same_checks = had_passed.filter(revision__fingerprint__in=passed.values("revision__fingerprint"))
            fell = list(same_checks.filter(change=Change.REGRESSION))
            in_doubt = Q(outcome__in=NO_VERDICT) | Q(outcome=Outcome.FAILED, tested__state=RateState.TESTING)
            undecided = had_passed.filter(in_doubt | Q(change=Change.NEEDS_REVIEW)).count()
            self.changes[before.pk] = _ChangeSinceFix(
                broken=fell + [result for result in suspect if self.repeats[result.query_id]],
                unsure=undecided + sum(self.repeats[result.query_id] is None for result in suspect),
            )


def applied_fixes() -> QuerySet[Fix]:
    """Those that we applied, and so can roll back."""
    return Fix.objects.filter(status=FixStatus.APPLIED).exclude(proposed_action__in=HANDED_OVER).order_by("applied_at")


def fixes_to_verify() -> list[Fix]:
    return [*applied_fixes(), *handed_over_fixes()]


def verify_now(*, namespace: Namespace, actor: str) -> list[Fix]:
    """Returns the fixes that were judged."""
    waiting = [fix.pk for fix in fixes_to_verify()]
    catch_up_file(namespace)
    is_due = bool(waiting)
    while is_due:
        if not (runs := run_now(namespaces=[namespace], request=VERIFICATION_RUN, actor=actor)):
            raise Refused("The run could not be started. See the log.")
        is_due = judge_fixes(run=runs[0], actor=actor)
    return list(Fix.objects.filter(pk__in=waiting).order_by("applied_at"))


def judge_fixes(*, run: Run, actor: str) -> bool:
    """Returns whether another run is needed. After a rollback, one judges the other fixes and closes the alert."""
    # Compare a fix that mended nothing with its last clean run, so it isn't blamed for every change since.
    applied_fixes().filter(verdict=FixOutcome.UNMENDED).exclude(run_after=run).update(run_before=F("run_after"))
    if run.state != Run.State.COMPLETE:
        for fix in fixes_to_verify():
            _record_outcome(fix, None, FixOutcome.UNDECIDED, f"No verdict: the run is {run.state}. {run.note}", actor)
        return False
    earlier = Run.objects.filter(state=Run.State.COMPLETE, staging=False, finished_at__lt=run.finished_at)
    if last := earlier.order_by("-finished_at").first():
        _follow_up(last, run, actor)
        # A fix that has proved harmless is judged only by what changed since the last run.
        harmless = [
            fix.pk for fix in applied_fixes() if _was_in_force(fix, fix.run_before) and _was_in_force(fix, last)
        ]
        applied_fixes().filter(pk__in=harmless).update(run_before=last)
    fixes = list(applied_fixes().filter(applied_at__lt=run.started_at))
    after = _RunAfterFixes(run, fixes)
    if blamed := _blame(fixes, after):
        for fix, broken in blamed.items():
            why = f"Rolled back by itself: {_name_queries(broken)} passed before it, and regressed after it."
            _record_outcome(fix, run, FixOutcome.REGRESSED, why, actor)
        return True
    for fix in fixes:
        _record_outcome(fix, run, *_verdict_on(fix, after), actor)
    judge_handed_over(run=run, actor=actor)
    # A resumed run may have begun before a fix.
    return applied_fixes().filter(applied_at__gte=run.started_at).exists() or _needs_second_run(run)


def _needs_second_run(run: Run) -> bool:
    """True if this run's budget cut short the tests that a verdict waits for, and it is the first run to do so."""
    undecided = Fix.objects.filter(run_after=run, verdict=FixOutcome.UNDECIDED)
    fallen = run.results.filter(query__in={one for fix in undecided for one in fix.query_ids}, change__in=FALLEN)
    return bool(fallen) and all(0 < _answers_in_open_test(result) <= result.attempts for result in fallen)


def judge_handed_over(*, run: Run, actor: str) -> list[Fix]:
    """Any ordinary run that began after a fix was handed over can show that the team has carried it out."""
    if run.staging or not (fixes := list(handed_over_fixes().filter(changed_at__lt=run.started_at))):
        return []
    after = _RunAfterFixes(run, fixes)
    for fix in fixes:
        own = [after.own[query_id] for query_id in fix.query_ids if query_id in after.own]
        broken = after.changes[fix.run_before_id].broken
        if own and not any(_passes(one) or _answers_in_open_test(one) or one.outcome == Outcome.ERROR for one in own):
            # It is not in effect, so it is not to blame for anything that has broken so far.
            Fix.objects.filter(pk=fix.pk).update(run_before=run)
            note = "Not verified: none of its queries is mended. Check that the assistant was changed."
            _record_outcome(fix, run, FixOutcome.UNMENDED, note, actor)
        elif broken and own:
            note = f"Not verified: {_name_queries(broken)} regressed since its approval. If it is the cause, undo it."
            _record_outcome(fix, run, FixOutcome.REGRESSED, note, actor)
        else:
            _record_outcome(fix, run, *_verdict_on(fix, after), actor)
    return fixes


def _blame(fixes: Sequence[Fix], after: _RunAfterFixes) -> dict[Fix, list[Result]]:
    """The broken queries of each fix. A fix is blamed only for what it could have touched."""
    blamed: dict[Fix, list[Result]] = {}
    for fix in fixes:
        # The query passed with this fix in force, so something else broke it.
        if _was_in_force(fix, fix.run_before):
            continue
        for result in after.changes[fix.run_before_id].broken:
            if _could_touch(fix, result):
                blamed.setdefault(fix, []).append(result)
    return blamed


def _could_touch(fix: Fix, result: Result) -> bool:
    action = action_of(fix)
    if not action.reaches(result.revision.spec.full_question) or _is_behind(fix, [result]):
        return False
    # A fix that puts nothing into a prompt can act only through the sources.
    before = Result.objects.filter(run=fix.run_before, query=result.query_id).first()
    sources = result.typical.reply.sources
    return bool(action.prompted()) or not (before and sources and sources == before.first.reply.sources)


def _verdict_on(fix: Fix, after: _RunAfterFixes) -> tuple[FixOutcome, str]:
    change = after.changes[fix.run_before_id]
    own = [after.own[query_id] for query_id in fix.query_ids if query_id in after.own]
    again = {result: _is_back(result) or after.repeats[result.query_id] for result in own if _passes(result)}
    mended = sum(map(bool, again.values()))
    undecided = sum(result.outcome in NO_VERDICT for result in own) + sum(one is None for one in again.values())
    uptake = _uptake(fix, own)
    if not own:
        return FixOutcome.UNDECIDED, "No verdict: none of its queries runs any more."
    if undecided or change.unsure:
        unsure = counted(undecided + change.unsure, "query", "queries")
        return FixOutcome.UNDECIDED, f"No verdict: {unsure} ended in error or unsure. Verify it again."
    unrelated = f"{_name_queries(change.broken)} regressed, which it can't have caused." if change.broken else ""
    if unrelated and mended < len(own):
        return FixOutcome.UNDECIDED, f"No verdict: {unrelated} {uptake}"
    if mended < len(own) == mended + sum(bool(_answers_in_open_test(result)) for result in own):
        return FixOutcome.UNDECIDED, (
            f"No verdict yet: {mended} of {counted(len(own), 'query', 'queries')} mended. The rest gave some right "
            "answers, but too few to show that they are back. The next run goes on with the test."
        )
    if mended < len(own):
        how = f"Only {mended} of its {len(own)} queries mended" if mended else "Nothing mended"
        return FixOutcome.UNMENDED, f"{how}, and nothing regressed. It stays {fix.status}. {uptake}"
    if _is_behind(fix, own):
        return FixOutcome.UNDECIDED, f"No verdict: its queries pass, but not through it. {uptake}"
    if unrelated:
        return FixOutcome.MENDED, f"Verified: {counted(mended, 'query', 'queries')} mended. {unrelated}"
    others = counted(after.run.total - len(own), "other")
    return FixOutcome.MENDED, f"Verified: {counted(mended, 'query', 'queries')} mended, and none of {others} regressed."


def _record_outcome(fix: Fix, run: Run | None, verdict: FixOutcome, note: str, actor: str) -> None:
    is_undone = verdict == FixOutcome.REGRESSED and not is_handed_over(fix)
    prepared = action_of(fix).prepared(fix.backup if is_undone else {}, namespace=fix.namespace)
    with prepared, locked_fix(fix, list(FixStatus), "judged"):
        # A person may have rolled it back while the run went on.
        if fix.status != FixStatus.APPLIED and not (fix.status == FixStatus.APPROVED and is_handed_over(fix)):
            return
        fix.verdict, fix.run_after = verdict, run
        if is_undone:
            fix.save()
            roll_back_fix(fix=fix, actor=actor, why=note)
        elif verdict == FixOutcome.MENDED:
            fix.applied_at = fix.applied_at or timezone.now()
            change_status(fix, FixStatus.VERIFIED, actor=actor, event="verified", note=note)
        else:
            change_status(fix, FixStatus(fix.status), actor=actor, event="not_verified", note=note.strip())


def _follow_up(last: Run, run: Run, actor: str) -> None:
    """Notes on each fix that was rolled back after the last run whether that undid the regression."""
    for fix in Fix.objects.filter(verdict=FixOutcome.REGRESSED, run_after=last, by_hand=False):
        if fix.run_before and not (comparison := compare(before=fix.run_before, after=run)).errors:
            still = "That still fails without it, so the cause lies elsewhere."
            note = f"{fix.note} {still if comparison.broke else 'That passes again without it.'}"
            with locked_fix(fix, list(FixStatus), "judged"):
                change_status(fix, FixStatus(fix.status), actor=actor, event="followed_up", note=note)


def _ask_again(run: Run, asks: Mapping[Result, int]) -> dict[UUID, bool | None]:
    """By query: whether `asks` more answers all have its result's outcome. None after an error or an unsure answer."""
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


def _passes(result: Result) -> bool:
    return _is_back(result) or (result.outcome == Outcome.PASSED and not result.has_fallen)


def _is_back(result: Result) -> bool:
    """The run's own test shows it at the rate that it had in the baseline, so it needs no more asking."""
    if not (found := result.finding) or found.state != RateState.CALM:
        return False
    # A query that often missed in the baseline is calm whatever it answers, so one pass of it may be luck.
    was_steady = found.before.passed > PASSES_TO_A_MISS * found.before.missed
    if result.reference not in SOME_PASSED:
        return False
    return ((found.is_back or was_steady) and result.outcome in SOME_PASSED) or _came_back_last_run(result)


def _came_back_last_run(result: Result) -> bool:
    """A calm query gets few answers, which must not undo what the test showed one run earlier."""
    earlier = Result.objects.filter(query=result.query_id, run__staging=False, pk__lt=result.pk).order_by("-pk")
    last = earlier.only("tested", "revision_id").first()
    return bool(last and last.revision_id == result.revision_id and last.finding and last.finding.is_back)


def _passes_by_luck(result: Result) -> bool:
    """Its record has a pass now and then, so two in a row would show little."""
    return result.finding is not None and result.finding.before.passed > 0 and not result.finding.before.is_reliable


def _answers_in_open_test(result: Result) -> int:
    """For a fallen query that passes again: the answers that its test for being back has seen without a decision."""
    if not (result.has_fallen and result.outcome in SOME_PASSED):
        return 0
    rates = load_rates(result.rates)
    fallen = [rate for rate in (rates.whole, *rates.checks.values()) if rate.state.has_fallen]
    return min((rate.recovery.total for rate in fallen), default=0)


def _versions(results: Iterable[Result]) -> list[int]:
    return [version for result in results if (version := result.first.reply.tuning_version) is not None]


def _is_behind(fix: Fix, results: Iterable[Result]) -> bool:
    """True if the target reports a tuning version older than the fix for these answers."""
    versions = _versions(results)
    return bool(versions and fix.tuning_version and max(versions) < fix.tuning_version)


def _was_in_force(fix: Fix, run: Run | None) -> bool:
    """Whether the target is known to have had the fix throughout that run."""
    if fix.by_hand or not (run and run.started_at and fix.applied_at and fix.applied_at < run.started_at):
        return False
    if not fix.tuning_version:
        return True
    return min(_versions(run.results.filter(query__in=fix.query_ids)), default=0) >= fix.tuning_version


def _uptake(fix: Fix, results: Sequence[Result]) -> str:
    """A sentence on whether the target has picked up the fix."""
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


def _name_queries(results: Sequence[Result]) -> str:
    first = f"“{one_line(results[0].revision.spec.query, 100)}”"
    return f"{first} and {counted(len(results) - 1, 'other')}" if results[1:] else first
