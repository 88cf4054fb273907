"""Loads the replies that a run's findings are drawn from: a fixed number of them, and those that got worse."""

from collections.abc import Iterator

from django.db.models import QuerySet

from evals.domain.attempts import load_attempts
from evals.domain.outcomes import FALLEN, Outcome
from evals.domain.run_findings import RunFinding
from evals.models import Entry, Result, Run
from evals.scoring.reply_traits import ReplyPair, edits_between, traits_of
from evals.scoring.shifts import find_shifts

# Enough to show any shift that matters, so a large run costs no more than a small one.
SAMPLE = 100
BASELINE_REPLIES = 5
PAGE = 50


def findings_of(run: Run, *, any_fell: bool) -> list[RunFinding]:
    # A query's id is random, so the first by id are a fair sample.
    compared = Result.objects.filter(run=run, entry__isnull=False).exclude(outcome__in=["", Outcome.ERROR])
    if not (sample := _ids(compared, SAMPLE)):
        return []
    worse = _ids(compared.filter(change__in=FALLEN).exclude(pk__in=sample)) if any_fell else []
    return find_shifts(list(_pairs(run, sample)), list(_pairs(run, worse[:SAMPLE])), _pairs(run, worse[SAMPLE:]))


def _ids(results: QuerySet[Result], most: int | None = None) -> list[int]:
    return list(results.order_by("query_id").values_list("pk", flat=True)[:most])


def _pairs(run: Run, result_ids: list[int]) -> Iterator[ReplyPair]:
    is_file, is_live = bool(run.baseline_file_id), not (run.is_recorded or run.function)
    for start in range(0, len(result_ids), PAGE):
        page = Result.objects.filter(pk__in=result_ids[start : start + PAGE]).order_by("query_id")
        results = list(page.only("query_id", "entry_id", "log", "outcome", "change", "tested"))
        logs = dict(Entry.objects.filter(pk__in=[one.entry_id for one in results]).order_by().values_list("pk", "log"))
        for result in results:
            attempts = load_attempts(logs[result.entry_id or 0][:BASELINE_REPLIES])
            if not (before := [one.reply for one in attempts if one.reply.answer and not one.reply.error]):
                continue
            missed = result.typical if result.has_fallen else None
            yield ReplyPair(
                result.query_id,
                before=tuple(traits_of(reply, may_omit_sources=is_file) for reply in before),
                first=traits_of(result.first.reply, may_omit_sources=not is_live),
                missed=traits_of(missed.reply, may_omit_sources=not is_live) if missed else None,
                was_too_slow=any(check.kind == "latency" for check in missed.misses) if missed else False,
                edits=tuple(edits_between(before, (missed or result.first).reply)),
            )
