"""Lays out a line chart in percentages of its box, for a template to draw as SVG."""

import math
from bisect import bisect_right
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from django.template.loader import render_to_string
from django.urls import reverse

from core.text import one_line
from evals.models import Baseline, Query, Result, Run
from evals.reports.console import percent
from evals.scoring.comparison import draws_of
from evals.scoring.miss_rates import PassRecord
from evals.scoring.pass_rates import load_rates
from evals.templatetags.verdicts import duration, score
from tenants.middleware import Request

# PART Lays out a line chart in percentages of its box, for a template to draw as SVG.

Values = Sequence[float | None]


@dataclass(frozen=True)
class Line:
    name: str
    path: str


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[Line]
    # Height and label of each rule.
    ticks: list[tuple[float, str]]
    # For each column, the first figure's height (None at a gap) and all its figures in words.
    points: list[tuple[float | None, str]]


def across(index: int, count: int) -> float:
    """The middle of a run's column."""
    return round((index + 0.5) / count * 100, 2)


def chart(
    title: str,
    series: Mapping[str, Values],
    *,
    shown: Callable[[float], str],
    least_step: float,
    apart: Container[int] = (),
) -> Chart:
    """`least_step` keeps a steady figure's noise from filling the box. Lines pass over the columns in `apart`."""
    given = [value for values in series.values() for value in values if value is not None]
    if not given:
        return Chart(title, [], [], [])
    rules = _rules(min(given), max(given), least_step)

    def height(value: float) -> float:
        return round((rules[-1] - value) / (rules[-1] - rules[0]) * 100, 2)

    points = [
        (
            None if values[0] is None else height(values[0]),
            ", ".join(f"{name} {shown(v)}" for name, v in zip(series, values, strict=True) if v is not None),
        )
        for values in zip(*series.values(), strict=True)
    ]
    lines = [Line(name, _path(values, height, apart)) for name, values in series.items()]
    return Chart(title, lines, [(height(rule), shown(rule)) for rule in rules], points)


def _rules(low: float, high: float, least_step: float) -> list[float]:
    """A few round values that span the data."""
    rough = max(high / 4 - low / 4, least_step, abs(high) * 1e-6)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    # Room is made below, so that a pass rate never gets a rule above 100%.
    first = min(first, last - 2) if low < 0 else max(0, min(first, last - 2))
    return [step * number for number in range(first, max(last, first + 2) + 1)]


def _path(values: Values, height: Callable[[float], float], apart: Container[int]) -> str:
    """A run with no such figure leaves a gap."""
    stretches, joined = [], [point for point in enumerate(values) if point[0] not in apart]
    for _, stretch in groupby(joined, key=lambda point: point[1] is None):
        if corners := [f"{across(n, len(values))},{height(value)}" for n, value in stretch if value is not None]:
            stretches.append(f"M{'L'.join(corners)}h0")
    return "".join(stretches)


# PART Pass rate, confidence and latency from run to run, with locks and labels.

# Labels are written out no closer than this, in percent of the width. The others show under the pointer.
LABEL_ROOM = 8


@dataclass(frozen=True)
class Column:
    run: Run
    x: float
    link: str
    title: str
    # "staging", "bad" for a run with a critical alert, "labelled", or blank for one that needs no dot.
    mark: str


@dataclass(frozen=True)
class Trends:
    columns: list[Column]
    charts: list[Chart]
    locks: list[tuple[float, str]]
    labels: list[tuple[float, str]]

    @property
    def plots(self) -> list[tuple[Chart, list[tuple[Column, float | None, str]]]]:
        return [
            (drawn, [(column, *point) for column, point in zip(self.columns, drawn.points, strict=False)])
            for drawn in self.charts
        ]


def trends(own: Sequence[Run]) -> Trends:
    """Of the stored target's runs, oldest first. Labelled staging runs since then stand between them, off the line."""
    staged = Run.objects.filter(
        state=Run.State.COMPLETE, staging=True, request__has_key="label", created_at__gte=own[0].created_at
    )
    runs = [*own, *staged.defer("revision_ids", "target", "rules")[: max(len(own), 30)]]
    runs.sort(key=lambda run: run.created_at)
    summaries = [run.summary for run in runs]
    figures = [summary.figures for summary in summaries]
    apart = {number for number, run in enumerate(runs) if run.staging}
    rates = {"passed": [summary.official.pass_rate for summary in summaries]}
    confidences = {"mean": [one.confidence_avg for one in figures]}
    latencies = {"median": [one.latency_p50 for one in figures], "95% within": [one.latency_p95 for one in figures]}
    charts = [
        chart("Official score", rates, shown=percent, least_step=0.05, apart=apart),
        chart("Confidence", confidences, shown=score, least_step=0.05, apart=apart),
        chart("Latency", latencies, shown=duration, least_step=10, apart=apart),
    ]
    columns = [_column(run, across(number, len(runs))) for number, run in enumerate(runs)]
    return Trends(columns, charts, _locks(columns), _labels(columns))


def _column(run: Run, x: float) -> Column:
    title = [f"{run.created_at:%d %b %Y, %H:%M %Z}", one_line(run.label, 100), "staging" if run.staging else ""]
    critical = any(alert["severity"] == "critical" for alert in run.raised)
    mark = "staging" if run.staging else "bad" if critical else "labelled" if run.label else ""
    return Column(run, x, reverse("admin:evals_run_change", args=[run.pk]), " · ".join(filter(None, title)), mark)


def _locks(columns: Sequence[Column]) -> list[tuple[float, str]]:
    """A lock stands at the last run before it. Of several there, the last shows."""
    own = [column for column in columns if not column.run.staging]
    times = [column.run.created_at for column in own]
    locks = Baseline.objects.filter(locked_at__gte=times[0]).order_by("number").values_list("locked_at", "number")
    return list({own[bisect_right(times, at) - 1].x: f"Baseline {number}" for at, number in locks}.items())


def _labels(columns: Sequence[Column]) -> list[tuple[float, str]]:
    """As many as fit: those of runs with a critical alert first, then the newest."""
    written: list[tuple[float, str]] = []
    for column in sorted(columns, key=lambda column: (column.mark != "bad", -column.x)):
        if column.run.label and all(abs(x - column.x) >= LABEL_ROOM for x, _ in written):
            written.append((column.x, one_line(column.run.label, 10)))
    return written


# PART A query's pass rate from night to night, as a panel on its page.

NIGHTS = 60


def panel(request: Request, query: Query) -> str:
    own = query.results.filter(run__state=Run.State.COMPLETE, run__staging=False, carried=False)
    results = list(own.select_related("run").defer("run__revision_ids", "run__totals").order_by("-id")[:NIGHTS])[::-1]
    nights = [PassRecord.of(draw.whole for draw in draws_of(result.history)) for result in results]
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


def _record(result: Result) -> PassRecord:
    """What the next night is compared with."""
    locked = result.run.has_locked and result.rates_to_lock
    return load_rates(locked or result.rates).whole.record


def _share(record: PassRecord) -> float | None:
    return record.passed / record.total if record.total else None
