"""Puts alerts and finished runs into words, as events for the namespace's channels."""

from pydantic import JsonValue

from core.links import admin_link
from core.text import one_line
from evals.domain.outcomes import AlertType
from evals.domain.summary import Stale
from evals.models import Alert, AlertEvent, Result, Run
from integrations.channels.base import Event
from integrations.channels.deliveries import missed_news_of, publish, unaware_of
from integrations.models import Channel

# For each alert: its event, and what a person reads.
ALERTS = {
    AlertType.REGRESSION: ("eval_regression_detected", "Regression"),
    AlertType.NEW_FAILURE: ("eval_new_failure_detected", "New failure"),
    AlertType.PASS_RATE_DROP: ("eval_pass_rate_drop_detected", "Pass rate drop"),
    AlertType.UNSUPPORTED_CLAIMS: ("eval_unsupported_claims_detected", "Unsupported claims"),
    AlertType.NEEDS_REVIEW: ("eval_needs_review", "Answers to review"),
    AlertType.STALE_QUERIES: ("eval_stale_queries_detected", "Stale queries"),
    AlertType.CONFIDENCE_DROP: ("eval_confidence_drop_detected", "Confidence drop"),
    AlertType.RUN_FAILED: ("eval_run_failed", "Failed run"),
    AlertType.RUN_MISSED: ("eval_run_missed", "Missed run"),
}
LISTED_FOR_PEOPLE = 5
LISTED_FOR_PROGRAMS = 25


def announce_alert(moment: AlertEvent) -> None:
    alert, event = moment.alert, _event(moment)
    if moment.kind != AlertEvent.Kind.WORSENED:
        publish(namespace=alert.namespace, event=event)
        return
    # What has just joined is the whole news only to a channel that knows the rest.
    publish(namespace=alert.namespace, event=event, to=~unaware_of(event.subject) & ~missed_news_of(event.subject))
    _catch_up(alert)


def announce_open_alerts() -> None:
    """After each run, under the namespace's lock: for the channels that were down, switched off or not yet added."""
    for alert in Alert.objects.filter(resolved_at=None).order_by("pk"):
        _catch_up(alert)


def subject_of(alert: Alert) -> str:
    return f"alert:{alert.pk}"


def _catch_up(alert: Alert) -> None:
    """Send the alert as it stands now, with all of its queries, to each channel that is behind."""
    subject = subject_of(alert)
    for kind, to in (
        (AlertEvent.Kind.OPENED, unaware_of(subject)),
        (AlertEvent.Kind.WORSENED, missed_news_of(subject)),
    ):
        now = AlertEvent(alert=alert, kind=kind, run_id=alert.run_id, joined=alert.query_ids)
        publish(namespace=alert.namespace, event=_event(now), to=to)


def _event(moment: AlertEvent) -> Event:
    """However many queries an alert holds, its message is short: counts, the first few, and a link."""
    alert = moment.alert
    name, heading = ALERTS[AlertType(alert.type)]
    resolves = moment.kind == AlertEvent.Kind.RESOLVED
    joined = Result.objects.filter(run=moment.run, query__in=moment.joined).select_related("revision")
    stale = moment.run.summary.stale if moment.run and alert.type == AlertType.STALE_QUERIES else []
    queries = [_described(result, alert.type, stale) for result in joined[:LISTED_FOR_PROGRAMS]]
    lines = [
        " — ".join(filter(None, (query["query"], query["reason"], query["rate"])))
        for query in queries[:LISTED_FOR_PEOPLE]
    ]
    if more := len(moment.joined) - len(lines):
        lines.append(f"and {more} more")
    prefix = {AlertEvent.Kind.RESOLVED.value: "Resolved", AlertEvent.Kind.WORSENED.value: "Worse"}
    return Event(
        name="eval_alert_resolved" if resolves else name,
        subject=subject_of(alert),
        severity=Channel.Severity(alert.severity),
        resolves=resolves,
        title=f"{prefix.get(moment.kind, alert.severity.capitalize())}: {heading} in {one_line(alert.namespace.name)}",
        text=one_line(alert.resolution if resolves else alert.message, 600),
        lines=lines,
        link=admin_link("evals_alert_change", alert.pk),
        properties={
            "alert_id": alert.pk,
            "alert_type": str(alert.type),
            "status": str(moment.kind),
            "run_id": str(moment.run_id) if moment.run_id else None,
            "query_count": len(alert.query_ids),
            "joined_count": len(moment.joined),
            "queries": [{**query} for query in queries],
            "findings": _findings(moment.run) if moment.run and not resolves else [],
        },
        at=moment.at,
    )


def announce_run(run: Run) -> None:
    summary = run.summary
    properties: dict[str, JsonValue] = {
        "run_id": str(run.pk),
        **summary.golden.model_dump(),
        "total": summary.golden.total,
        "pass_rate": summary.golden.pass_rate,
        "official_pass_rate": summary.official.pass_rate,
        "baseline_pass_rate": summary.baseline_pass_rate,
        **summary.figures.model_dump(),
        "guarded": summary.guarded.guarded if summary.guarded else None,
        "alerts": [alert.type.value for alert in run.alerts],
        "findings": _findings(run),
    }
    event = Event(
        name="eval_run_completed",
        subject=f"run:{run.pk}",
        title=f"Run completed in {one_line(run.namespace.name)}",
        text=f"{summary.golden.passed} of {summary.golden.total} golden queries passed."
        + (f" {summary.guarded}." if summary.guarded and summary.guarded.total else ""),
        lines=[*(one_line(str(one), 400) for one in summary.findings), *(one_line(one.message) for one in run.alerts)],
        link=admin_link("evals_run_change", run.pk),
        properties=properties,
    )
    publish(namespace=run.namespace, event=event)


def _findings(run: Run) -> list[JsonValue]:
    return [
        {**one.model_dump(mode="json", exclude={"query_ids"}), "explains": len(one.query_ids)}
        for one in run.summary.findings
    ]


def _described(result: Result, alert_type: str, stale: list[Stale]) -> dict[str, str]:
    if alert_type == AlertType.UNSUPPORTED_CLAIMS:
        missed = (f"Unsupported: {sentence}" for sentence in result.unsupported_sentences)
    elif alert_type == AlertType.STALE_QUERIES:
        missed = (str(one) for one in stale if one.query_id == result.query_id)
    else:
        missed = (f"{check.expected}: {check.reason}" for check in result.misses)
    return {
        "query_id": str(result.query_id),
        "query": one_line(result.revision.title, 150),
        "reason": one_line(result.error or next(missed, ""), 150),
        "rate": one_line(result.rate_change, 200),
    }
