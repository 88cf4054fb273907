"""Pass rate, confidence and latency from run to run, with locks and labels."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from django.urls import reverse

from evals.models import Baseline, Run
from evals.reports.console import percent
from evals.templatetags.verdicts import duration, score
from planara_eval.dashboard.charts import Chart, across, chart
from tenants.text import one_line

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
