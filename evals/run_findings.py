"""Loads the replies that a run's findings are drawn from: a fixed number of them, and those that got worse."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Func, JSONField, QuerySet, Value

from core.database import among, as_array
from evals.domain.attempts import load_attempts, load_replies
from evals.domain.outcomes import FALLEN, Outcome, first_answer
from evals.domain.run_findings import RunFinding
from evals.models import Result, Run
from evals.scoring.reply_traits import ReplyPair, edits_between, traits_of
from evals.scoring.shifts import find_shifts
from tenants.compiled import Compiled, Parameter

# Enough to show any shift that matters, so a large run costs no more than a small one.
SAMPLE = 100
BASELINE_REPLIES = 5
PAGE = 50


def findings_of(run: Run, *, any_fell: bool) -> list[RunFinding]:
    # A query's id is random, so the first by id are a fair sample.
    compared = Result.objects.filter(run=run, entry__isnull=False).exclude(outcome__in=["", Outcome.ERROR])
    ids = compared.order_by("query_id").values_list("pk", flat=True)
    if not (sample := list(ids[:SAMPLE])):
        return []
    worse = list(ids.filter(change__in=FALLEN).exclude(pk__in=sample)) if any_fell else []
    return find_shifts(list(_pairs(run, sample)), list(_pairs(run, worse[:SAMPLE])), _pairs(run, worse[SAMPLE:]))


@Compiled
def _page(result_ids: Parameter) -> QuerySet[Result, Any]:
    replies = Value(f"$[0 to {BASELINE_REPLIES - 1}].reply")
    return (
        Result.objects.filter(among("pk", result_ids))
        .annotate(before=Func("entry__log", replies, function="jsonb_path_query_array", output_field=JSONField()))
        .order_by("query_id")
        .values_list("query_id", "before", "log", "outcome", "change", "tested")
    )


def _pairs(run: Run, result_ids: list[int]) -> Iterator[ReplyPair]:
    is_file, is_live = bool(run.baseline_file_id), not (run.is_recorded or run.function)
    for start in range(0, len(result_ids), PAGE):
        for row in _page(as_array(result_ids[start : start + PAGE])):
            if not (before := [one for one in load_replies(row.before) if one.answer and not one.error]):
                continue
            first, missed = first_answer(load_attempts(row.log)), None
            if row.change in FALLEN:
                missed = Result(log=row.log, outcome=row.outcome, change=row.change, tested=row.tested).typical
            yield ReplyPair(
                row.query_id,
                before=tuple(traits_of(reply, may_omit_sources=is_file) for reply in before),
                first=traits_of(first.reply, may_omit_sources=not is_live),
                missed=traits_of(missed.reply, may_omit_sources=not is_live) if missed else None,
                was_too_slow=any(check.kind == "latency" for check in missed.misses) if missed else False,
                edits=tuple(edits_between(before, (missed or first).reply)),
            )
