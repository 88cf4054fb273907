"""A query's pass rate from night to night, as a panel on its page."""

from django.template.loader import render_to_string

from evals.models import Query, Result, Run
from evals.reports.console import percent
from evals.rules.chances import Record
from evals.rules.comparison import draws_of
from evals.rules.pass_rates import load_rates
from planara_eval.dashboard.charts import chart
from tenants.middleware import Request

NIGHTS = 60


def panel(request: Request, query: Query) -> str:
    own = query.results.filter(run__state=Run.State.COMPLETE, run__staging=False, carried=False)
    results = list(own.select_related("run").defer("run__revision_ids", "run__totals").order_by("-id")[:NIGHTS])[::-1]
    nights = [Record.of(draw.whole for draw in draws_of(result.history)) for result in results]
    if sum(bool(night.total) for night in nights) < 2:
        return ""
    records = [_record(result) for result in results]
    series = {"that night": list(map(_share, nights)), "its record": list(map(_share, records))}
    drawn = chart("Pass rate", series, shown=percent, least_step=0.25)
    context = {
        "chart": drawn,
        "columns": list(zip(results, nights, records, (y for y, _ in drawn.points), strict=True)),
        "first": results[0],
        "last": results[-1],
        "record": records[-1],
    }
    return render_to_string("dashboard/rates.html", context, request)


def _record(result: Result) -> Record:
    """What the next night is compared with."""
    locked = result.run.has_locked and result.rates_to_lock
    return load_rates(locked or result.rates).whole.record


def _share(record: Record) -> float | None:
    return record.passed / record.total if record.total else None
