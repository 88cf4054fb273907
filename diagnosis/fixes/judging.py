"""Reads the run after some fixes: which of them mended their queries, and which are to blame for a regression."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from uuid import UUID

from diagnosis.fixes.confirming import repeats
from diagnosis.fixes.terms import Verdict
from diagnosis.models import Fix
from evals.comparing import compare
from evals.models import Result, Run
from evals.rules.terms import NO_VERDICT, Outcome, Rules
from tenants.text import counted, one_line


@dataclass(frozen=True)
class _Change:
    """From the run before a fix to this one."""

    broken: list[Result]
    unsure: int  # passed before, and errors or unsure answers hide whether they still do


class Evidence:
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


def blame(fixes: Sequence[Fix], evidence: Evidence) -> dict[Fix, list[Result]]:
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


def verdict_on(fix: Fix, evidence: Evidence) -> tuple[Verdict, str]:
    change = evidence.changes[fix.run_before_id]
    own = [evidence.own[query_id] for query_id in fix.query_ids if query_id in evidence.own]
    again = {result: evidence.repeats[result.query_id] for result in own if _passes(result)}
    mended = sum(map(bool, again.values()))
    undecided = sum(result.outcome in NO_VERDICT for result in own) + sum(one is None for one in again.values())
    uptake = _uptake(fix, own)
    if not own:
        return Verdict.UNDECIDED, "No verdict: none of its queries runs any more."
    if undecided or change.unsure:
        unsure = counted(undecided + change.unsure, "query", "queries")
        return Verdict.UNDECIDED, f"No verdict: {unsure} ended in error or unsure. It stays applied; verify it again."
    if change.broken:
        broken = named(change.broken)
        return Verdict.UNDECIDED, f"No verdict: {broken} regressed, which it can't have caused. {uptake}"
    if mended < len(own):
        how = f"Only {mended} of its {len(own)} queries mended" if mended else "Nothing mended"
        return Verdict.UNMENDED, f"{how}, and nothing regressed. It stays applied. {uptake}"
    if _is_behind(fix, own):
        return Verdict.UNDECIDED, f"No verdict: its queries pass, but not through it. {uptake}"
    others = counted(evidence.run.total - len(own), "other")
    return Verdict.MENDED, f"Verified: {counted(mended, 'query', 'queries')} mended, and none of {others} regressed."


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
