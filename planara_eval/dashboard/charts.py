"""The data for the line charts on the dashboard and other pages. `charts.js` draws them with Chart.js."""

import json
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, time

from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.formats import date_format

from core.text import one_line
from evals.domain.rates import PassRecord, load_rates
from evals.models import Baseline, Query, Result, Run
from evals.scoring.comparison import draws_of
from sampling.screening.totals import DayTotal
from tenants.middleware import Request

QUERY_NIGHTS = 60


@dataclass(frozen=True)
class ChartColumn:
    """One run's place on the x axis."""

    at: datetime
    link: str
    # The lines of its tooltip, above the figures.
    notes: list[str]
    # The kind of dot: "staging", "bad", "labelled", or blank for none.
    mark: str = ""
    label: str = ""
    is_locked: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    # A key of UNITS in charts.js.
    unit: str
    columns: list[ChartColumn]
    # A value for each column. None leaves a gap in the line.
    series: Mapping[str, Sequence[float | None]]

    @property
    def lines(self) -> list[tuple[int, str]]:
        """The number and name of each series that has a value."""
        return [(number, name) for number, name in enumerate(self.series, 1) if set(self.series[name]) != {None}]

    @property
    def as_json(self) -> str:
        return json.dumps(asdict(self), default=str)


def trends(nightly: Sequence[Run]) -> list[Chart]:
    """Charts of these runs, given oldest first, and of the labelled staging runs since the first."""
    staged = Run.objects.filter(
        state=Run.State.COMPLETE, staging=True, request__has_key="label", created_at__gte=nightly[0].created_at
    )
    runs = [*nightly, *staged.defer("revision_ids", "target", "rules")[: max(len(nightly), 30)]]
    runs.sort(key=lambda run: run.created_at)
    locks = _locks(nightly)
    columns = [_run_column(run, locks.get(run)) for run in runs]
    summaries = [run.summary for run in runs]
    figures = [summary.figures for summary in summaries]
    latencies = {"median": [one.latency_p50 for one in figures], "95% within": [one.latency_p95 for one in figures]}
    spent = [summary.usage for summary in summaries]
    tokens = {"input": [one.input_tokens for one in spent], "output": [one.output_tokens for one in spent]}
    usage = [
        Chart("Target's tokens", "count", columns, tokens),
        Chart("Target's cost", "cost", columns, {"cost": [one.cost for one in spent]}),
    ]
    return [
        Chart("Official score", "percent", columns, {"passed": [summary.official.pass_rate for summary in summaries]}),
        Chart("Confidence", "score", columns, {"mean": [one.confidence_avg for one in figures]}),
        Chart("Latency", "milliseconds", columns, latencies),
        *(usage if any(one.counted for one in spent) else ()),
    ]


def panel(request: Request, query: Query) -> str:
    """A query's pass rate from night to night, for its page."""
    nightly = query.results.filter(run__state=Run.State.COMPLETE, run__staging=False, carried=False)
    latest = nightly.select_related("run").defer("run__revision_ids", "run__totals").order_by("-id")
    results = list(latest[:QUERY_NIGHTS])[::-1]
    nights = [PassRecord.of(draw.whole for draw in draws_of(result.history)) for result in results]
    if sum(bool(night.total) for night in nights) < 2:
        return ""
    records = [_record_after(result) for result in results]
    series = {"that night": list(map(_pass_rate, nights)), "its record": list(map(_pass_rate, records))}
    chart = Chart("Pass rate", "pass_rate", list(map(_result_column, results, nights, records)), series)
    context = {"chart": chart, "last": results[-1], "record": records[-1]}
    return render_to_string("dashboard/rates.html", context, request)


def traffic(request: Request, days: Sequence[DayTotal]) -> str:
    """The volume and the flagged share from day to day, for the Traffic page."""
    columns = [ChartColumn(datetime.combine(one.day, time(), UTC), "#days", [date_format(one.day)]) for one in days]
    volume = {"turns": [one.turns for one in days], "screened": [one.screened for one in days]}
    charts = [
        Chart("Volume", "count", columns, volume),
        Chart("Flagged share", "percent", columns, {"flagged": [one.flagged_share for one in days]}),
    ]
    return render_to_string("dashboard/traffic.html", {"charts": charts}, request)


def _locks(runs: Sequence[Run]) -> dict[Run, int]:
    """Each baseline's number, by the last run before its lock. Of several at one run, the latest is kept."""
    times = [run.created_at for run in runs]
    locks = Baseline.objects.filter(locked_at__gte=times[0]).order_by("number").values_list("locked_at", "number")
    return {runs[bisect_right(times, at) - 1]: number for at, number in locks}


def _run_column(run: Run, baseline: int | None) -> ChartColumn:
    notes = [
        date_format(run.created_at, "DATETIME_FORMAT"),
        one_line(run.label, 40),
        "Staging" if run.staging else "",
        f"Baseline {baseline} locked" if baseline else "",
    ]
    is_critical = any(alert["severity"] == "critical" for alert in run.raised)
    mark = "staging" if run.staging else "bad" if is_critical else "labelled" if run.label else ""
    link = reverse("admin:evals_run_change", args=[run.pk])
    return ChartColumn(run.created_at, link, list(filter(None, notes)), mark, one_line(run.label, 10), bool(baseline))


def _result_column(result: Result, night: PassRecord, record: PassRecord) -> ChartColumn:
    counts = f"Passed {night} that night" + (f", {record} on record" if record.total else "")
    at, link = result.run.created_at, reverse("admin:evals_result_change", args=[result.pk])
    mark = "bad" if result.change == "regression" else ""
    return ChartColumn(at, link, [date_format(at, "DATETIME_FORMAT"), counts], mark)


def _record_after(result: Result) -> PassRecord:
    """The record that the next night is compared with."""
    locked = result.run.has_locked and result.rates_to_lock
    return load_rates(locked or result.rates).whole.record


def _pass_rate(record: PassRecord) -> float | None:
    return record.passed / record.total if record.total else None
