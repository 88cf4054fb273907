"""Baselines: locking one, refusing a lock that would guard too little, and telling which queries are guarded."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Case, Count, Exists, F, JSONField, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce, Now

from core.database import copy_rows
from core.errors import Refused
from core.links import admin_link
from core.text import counted
from evals import alerts
from evals.domain.outcomes import FALLEN, NONE_PASSED, SOME_PASSED, Outcome, Unguarded
from evals.domain.rates import EMPTY, PassRecord
from evals.domain.spec import OFFICIAL, QuerySpec, Status
from evals.domain.summary import Guarded
from evals.models import Baseline, Entry, Query, Result, Run
from evals.scoring.comparison import record_of, why_unguarded
from evals.summaries import approved_in
from tenants import audit
from tenants.models import Namespace

COPIED = ("namespace_id", "query_id", "revision_id", "outcome", "confidence", "unsupported", "log")
RATES = Coalesce("rates_to_lock", "rates")
# A lock may give up one in so many of the queries that passed before.
TOLERATED_ONE_IN = 5
# An unsure result guards as little as a failed one. A query whose rate fell may have passed its first answer.
FAILS = Q(outcome__in=NONE_PASSED) | Q(change__in=FALLEN)
RELIABLE_RATE = 0.8


class TooManyFailures(Refused):
    """A lock during an outage would guard nothing, so a person has to confirm it."""

    def __init__(self, losses: str) -> None:
        super().__init__(f"{losses} Check the assistant and run again, or pass --accept-failures to lock them anyway.")
        self.losses = losses


@dataclass(frozen=True, slots=True)
class Guard:
    """Whether a golden query would be reported if it broke tonight and, if not, why."""

    query_id: UUID
    text: str
    record: PassRecord
    unguarded: Unguarded | None

    @property
    def is_unreliable(self) -> bool:
        """It passes, but misses too often for a technician to rely on. One miss may be chance."""
        record = self.record
        return record.passed > 0 and record.missed > 1 and record.passed < RELIABLE_RATE * record.total


@transaction.atomic
def lock_baseline(
    *,
    namespace: Namespace,
    actor: str,
    run: Run | None = None,
    leave_out_errors: bool = False,
    accept_failures: bool = False,
    note: str = "",
) -> Baseline:
    """Make a run's golden results the baseline. With none named, the stored target's latest complete run."""
    namespace.lock()
    run = run or Run.latest()
    if run.tags:
        raise Refused(
            f"Run {run.pk} asked only the queries with some tags, so it can't be the whole baseline. "
            "Lock a full run, or accept single results with --only."
        )
    golden = _golden_results(run)
    if not accept_failures and (losses := losses_of_lock(run)):
        raise TooManyFailures(losses)
    tally, status = run.summary.to_lock, Status.GOLDEN if golden.exists() else Status.APPROVED
    if tally.errors and not leave_out_errors:
        raise Refused(
            f"{counted(tally.errors, f'{status} query', f'{status} queries')} ended in error in run {run.pk}. "
            "Run again once the target answers, or pass --leave-out-errors to lock without them."
        )
    if tally.total == tally.errors:
        raise Refused(f"Run {run.pk} graded no golden query, so there is nothing to lock.")
    former = Baseline.current()
    baseline = _lock(
        run, golden.exclude(outcome=Outcome.ERROR), Entry.objects.none(), whole_run=run, actor=actor, note=note
    )
    if former:
        _keep_references(former.entries.exclude(query__in=baseline.entries.values("query")))
    _start_afresh(baseline, Result.objects.filter(run=run, status__in=OFFICIAL))
    return baseline


@transaction.atomic
def accept_results(
    *, run: Run, query_ids: Collection[UUID], actor: str, accept_failures: bool = False, note: str = ""
) -> Baseline:
    """A new baseline: the current one, with these queries' results from `run` in place of their entries."""
    run.namespace.lock()
    chosen = _golden_results(run).filter(query__in=query_ids).exclude(outcome=Outcome.ERROR)
    if missing := set(query_ids) - set(chosen.values_list("query_id", flat=True)):
        raise Refused(f"Query {min(missing)} has no graded golden result in run {run.pk}, so it can't be accepted.")
    if not accept_failures and (losses := losses_of_accepting(run, chosen)):
        raise TooManyFailures(losses)
    current = Baseline.current()
    kept = current.entries.exclude(query__in=query_ids) if current else Entry.objects.none()
    note = note or f"Accepted {counted(len(set(query_ids)), 'result')}."
    baseline = _lock(run, chosen, kept, whole_run=current.whole_run if current else None, actor=actor, note=note)
    _start_afresh(baseline, chosen)
    return baseline


def earn_references(results: QuerySet[Result]) -> None:
    """Guard these queries by their passing results from now on, with no lock."""
    if copy_rows(results, into=Entry, same=COPIED, rates=RATES, grader=F("run__grader")):
        newest = Entry.objects.filter(baseline=None, file=None, query=OuterRef("pk")).order_by("-pk").values("pk")[:1]
        Query.objects.filter(pk__in=results.values("query")).update(earned=Subquery(newest), rates=None, basis="")


def losses_of_lock(run: Run) -> str:
    """Why locking this run takes `accept_failures`. Empty if it doesn't."""
    graded = Result.objects.filter(run=run).exclude(outcome=Outcome.ERROR)
    golden = graded.filter(status=Status.GOLDEN)
    status = Status.GOLDEN if golden.exists() else Status.APPROVED
    if (deciding := graded.filter(status=status)).exists() and not deciding.exclude(FAILS).exists():
        return f"Every {status} query fails or is unsure in this run, so the baseline would guard nothing."
    before, lost = _count_losses(golden, among=_passed_before(run).filter(pk__in=golden.values("query")))
    approved = approved_in(run)
    official = (before + len(approved.passed_before), lost + len(approved.lost(*NONE_PASSED)))
    return _too_many(before, lost) or _too_many(*official)


def losses_of_accepting(run: Run, chosen: QuerySet[Result]) -> str:
    """The same for chosen results. Whoever picks a single failure has looked at it, however few queries there are."""
    return _too_many(*_count_losses(chosen, among=_passed_before(run))) if chosen.filter(FAILS).count() > 1 else ""


def guarded() -> Guarded:
    return Guarded.of(guard.unguarded for guard in guards())


def guards() -> list[Guard]:
    """For each golden query. After an edit of its checks, the old record stands until a run has graded it again."""
    golden = Query.objects.filter(status=Status.GOLDEN)
    baseline = Baseline.current()
    locked = _entries(Q(baseline=baseline)) if baseline else {}
    earned = _entries(Q(pk__in=golden.values("earned")))
    rows = golden.values_list("id", "text", "match_key", "fingerprint", "basis", "rates__whole__record", named=True)
    return [_guard(row, [entries[row.id] for entries in (locked, earned) if row.id in entries]) for row in rows]


def link(of: Run | Namespace) -> str:
    """To the queries that were not guarded in a run, or to those that are not now in a namespace."""
    if isinstance(of, Run):
        return admin_link("evals_run_change", of.pk, show="unguarded")
    return admin_link("evals_query_unguarded", namespace=of.slug)


def _keep_references(left_out: QuerySet[Entry]) -> None:
    """A query that a lock leaves out goes on being compared with its entry in the baseline before."""
    entry = left_out.filter(query=OuterRef("pk")).order_by().values("pk")
    Query.objects.filter(pk__in=left_out.values("query"), earned=None).update(earned=Subquery(entry))


def _golden_results(run: Run) -> QuerySet[Result]:
    run.require_complete()
    if Run.objects.filter(state=Run.State.RUNNING, staging=False, lease_until__gt=Now()).exists():
        raise Refused("A run is being compared with the current baseline. Wait for it to end, or cancel it.")
    return Result.objects.filter(run=run, status=Status.GOLDEN)


def _lock(
    run: Run, results: QuerySet[Result], kept: QuerySet[Entry], *, whole_run: Run | None, actor: str, note: str
) -> Baseline:
    counts = [
        rows.aggregate(total=Count("pk"), passed=Count("pk", filter=Q(outcome=Outcome.PASSED)))
        for rows in (results, kept)
    ]
    current = Baseline.current()
    baseline = Baseline.objects.create(
        namespace=run.namespace,
        number=current.number + 1 if current else 1,
        run=run,
        whole_run=whole_run,
        locked_by=actor,
        note=note,
        total=sum(count["total"] for count in counts),
        passed=sum(count["passed"] for count in counts),
    )
    copy_rows(results, into=Entry, same=COPIED, rates=RATES, grader=Value(run.grader), baseline_id=Value(baseline.pk))
    if counts[1]["total"]:
        copy_rows(kept, into=Entry, same=[*COPIED, "rates", "grader"], baseline_id=Value(baseline.pk))
    summary = f"Locked {baseline} from run {run.pk}: {baseline.passed} of {baseline.total} passed. {note}".strip()
    audit.record(namespace=run.namespace, actor=actor, action="baseline_locked", summary=summary)
    return baseline


def _start_afresh(baseline: Baseline, results: QuerySet[Result]) -> None:
    """A lock takes the place of what these queries had earned and of their pass rates, and settles their alerts."""
    locked = results.filter(status=Status.GOLDEN).exclude(outcome=Outcome.ERROR)
    # With no basis, the old rates only say what is still named. An older run can't have accepted that.
    rates = None if baseline.run.is_latest else F("rates")
    Query.objects.filter(pk__in=locked.values("query")).update(earned=None, basis="", rates=rates)
    Query.objects.filter(pk__in=results.filter(outcome__in=NONE_PASSED).values("query")).update(streak=0)
    # An older or staging run says nothing of how the assistant answers now, so there the next run decides.
    if not baseline.run.is_latest:
        return
    query_ids = results.values_list("query_id", flat=True)
    alerts.release(
        query_ids=query_ids.exclude(outcome=Outcome.ERROR),
        unanswered=query_ids.filter(outcome=Outcome.ERROR),
        resolution=f"{baseline} was locked.",
        as_of=baseline.run,
    )


def _count_losses(locked: QuerySet[Result], *, among: QuerySet[Query]) -> tuple[int, int]:
    return among.count(), among.filter(pk__in=locked.filter(FAILS).values("query")).count()


def _too_many(before: int, lost: int) -> str:
    if lost * TOLERATED_ONE_IN <= before:
        return ""
    queries = counted(before, "query", "queries")
    return f"Of {queries} that passed before, {lost} would be accepted as failing or unsure, which is over a fifth."


def _passed_before(run: Run) -> QuerySet[Query]:
    """By its reference or, for a query that the baseline doesn't hold, in any earlier run."""
    entries = Entry.objects.filter(baseline=Baseline.objects.values("pk")[:1], query=OuterRef("pk"))
    earlier = Run.objects.filter(state=Run.State.COMPLETE, staging=False, created_at__lt=run.created_at)
    passes = Result.objects.filter(run__in=earlier, query=OuterRef("pk"), outcome__in=SOME_PASSED)
    return Query.objects.filter(
        Exists(entries.filter(outcome__in=SOME_PASSED))
        | Q(earned__outcome__in=SOME_PASSED)
        | (~Exists(entries) & Exists(passes)),
        status=Status.GOLDEN,
    )


def _entries(which: Q) -> dict[UUID, Any]:
    edited = When(~Q(revision__fingerprint=F("query__fingerprint")), then="revision__content")
    entries = Entry.objects.filter(which).annotate(spec=Case(edited, output_field=JSONField())).order_by()
    rows = entries.values_list("query_id", "outcome", "rates__whole__record", "spec", named=True)
    return {row.query_id: row for row in rows}


def _guard(query: Any, entries: list[Any]) -> Guard:
    usable = [one for one in entries if not one.spec or QuerySpec.model_validate(one.spec).match_key == query.match_key]
    if not usable:
        return Guard(query.id, query.text, EMPTY, Unguarded.QUESTION_EDITED if entries else Unguarded.NEW)
    entry = next((one for one in usable if one.outcome in SOME_PASSED), usable[-1])
    stored = (query if query.basis.startswith(query.fingerprint) else entry).rates__whole__record
    record = PassRecord(**stored) if stored else record_of(Outcome(entry.outcome))
    edited = bool(entry.spec) and entry.outcome in SOME_PASSED and not record.passed
    return Guard(query.id, query.text, record, why_unguarded(record, fails_edited_checks=edited))
