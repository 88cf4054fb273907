"""Runs the queries after the applied fixes, records each verdict, and rolls back those that broke something."""

from django.db.models import F, QuerySet

from diagnosis.fixes.applying import roll_back_fix
from diagnosis.fixes.approvals import holding, move
from diagnosis.fixes.judging import Evidence, blame, named, verdict_on, was_in_force
from diagnosis.fixes.terms import Status, Verdict
from diagnosis.models import Fix
from evals.comparing import compare
from evals.models import Run
from evals.runs.driving import run_now
from evals.runs.requests import RunRequest
from knowledge.tuning.versions import catch_up_file
from tenants.errors import Refused
from tenants.models import Namespace

REQUEST = RunRequest(label="Verifying fixes")


def applied() -> QuerySet[Fix]:
    return Fix.objects.filter(status=Status.APPLIED).order_by("applied_at")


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
    applied().filter(verdict=Verdict.UNMENDED).exclude(run_after=run).update(run_before=F("run_after"))
    if run.state != Run.State.COMPLETE:
        for fix in applied():
            _settle(fix, None, Verdict.UNDECIDED, f"No verdict: the run is {run.state}. {run.note}", actor)
        return False
    earlier = Run.objects.filter(state=Run.State.COMPLETE, staging=False, finished_at__lt=run.finished_at)
    if last := earlier.order_by("-finished_at").first():
        _follow_up(last, run, actor)
        # One that has shown itself harmless is judged by what changed since the last run.
        harmless = [fix.pk for fix in applied() if was_in_force(fix, fix.run_before) and was_in_force(fix, last)]
        applied().filter(pk__in=harmless).update(run_before=last)
    fixes = list(applied().filter(applied_at__lt=run.started_at))
    evidence = Evidence(run, fixes)
    if blamed := blame(fixes, evidence):
        for fix, broken in blamed.items():
            why = f"Rolled back by itself: {named(broken)} passed before it, and failed every time after it."
            _settle(fix, run, Verdict.REGRESSED, why, actor)
        return True
    for fix in fixes:
        _settle(fix, run, *verdict_on(fix, evidence), actor)
    # A resumed run may have begun before a fix.
    return applied().filter(applied_at__gte=run.started_at).exists()


def _follow_up(last: Run, run: Run, actor: str) -> None:
    """Says whether the rollback after the last run undid the regression."""
    for fix in Fix.objects.filter(verdict=Verdict.REGRESSED, run_after=last, by_hand=False):
        if fix.run_before and not (comparison := compare(before=fix.run_before, after=run)).errors:
            still = "That still fails without it, so the cause lies elsewhere."
            note = f"{fix.note} {still if comparison.broke else 'That passes again without it.'}"
            with holding(fix, list(Status), "judged"):
                move(fix, Status(fix.status), actor=actor, event="followed_up", note=note)


def _settle(fix: Fix, run: Run | None, verdict: Verdict, note: str, actor: str) -> None:
    with holding(fix, list(Status), "judged"):
        # A person may have rolled it back while the run went on.
        if fix.status != Status.APPLIED:
            return
        fix.verdict, fix.run_after = verdict, run
        if verdict == Verdict.REGRESSED:
            fix.save()
            roll_back_fix(fix=fix, actor=actor, why=note)
        elif verdict == Verdict.MENDED:
            move(fix, Status.VERIFIED, actor=actor, event="verified", note=note)
        else:
            move(fix, Status.APPLIED, actor=actor, event="not_verified", note=note.strip())
