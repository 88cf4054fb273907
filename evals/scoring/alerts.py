"""Decides which alerts a run's summary raises."""

from collections.abc import Iterable

from core.errors import ExitCode
from core.text import counted
from evals.domain.outcomes import AlertType, Change, RaisedAlert, Rules, Severity
from evals.domain.summary import Flips, Summary, mcnemar_p

SIGNIFICANCE = 0.01
# Against the night before, each night is a new chance of a false alarm, so the bar is higher.
NIGHT_TO_NIGHT = 0.001
CRITICAL_ERROR_SHARE = 0.05
BY_CHANGE = {
    Change.REGRESSION: (AlertType.REGRESSION, Severity.CRITICAL, "regressed"),
    Change.NEW_FAILURE: (AlertType.NEW_FAILURE, Severity.WARNING, "failed with no baseline verdict to compare with"),
    Change.NEEDS_REVIEW: (AlertType.NEEDS_REVIEW, Severity.WARNING, "gave an answer that the grader could not settle"),
    Change.CONFIDENCE_DROP: (AlertType.CONFIDENCE_DROP, Severity.WARNING, "passed with much lower confidence"),
}
COUNTING = {kind: verb for kind, _, verb in BY_CHANGE.values()} | {
    AlertType.STALE_QUERIES: "got an answer that the manual no longer gives"
}
# What an open alert says once its queries differ from those of the run that raised it.
STILL = COUNTING | {
    AlertType.PASS_RATE_DROP: "missed when the pass rate fell, with no pass since",
    AlertType.UNSUPPORTED_CLAIMS: "gave an unsupported sentence, with no supported answer since",
    AlertType.RUN_FAILED: "ended in error",
}


def holding(kind: AlertType, count: int, *, all_golden: bool = True) -> str:
    """What an open alert says of the queries that it holds, which may be other ones than its last run raised."""
    return f"{_golden(count) if all_golden else counted(count, 'query', 'queries')} {STILL[kind]}."


def raised_by(summary: Summary, rules: Rules) -> list[RaisedAlert]:
    alerts = [
        RaisedAlert(type=kind, severity=severity, message=f"{_golden(summary.changes[change])} {verb}.")
        for change, (kind, severity, verb) in BY_CHANGE.items()
        if summary.changes.get(change)
    ]
    of_the_run = (_pass_rate_drop(summary, rules), _unsupported_claims(summary), _run_failed(summary))
    alerts += filter(None, (*of_the_run, _stale_queries(summary)))
    if (fall := fall_of_approved(summary, rules)) and fall.type not in {alert.type for alert in alerts}:
        alerts.append(fall)
    # What is only unsure comes after all that is known to be wrong.
    return sorted(alerts, key=lambda alert: alert.type == AlertType.NEEDS_REVIEW)


def worst(codes: Iterable[ExitCode]) -> ExitCode:
    """Of several runs: that quality got worse matters more than that another run could not tell."""
    found = set(codes)
    return ExitCode.WORSE if ExitCode.WORSE in found else max(found, default=ExitCode.COULD_NOT_TELL)


def fall_of_approved(summary: Summary, rules: Rules) -> RaisedAlert | None:
    """A fall in the official score that approved queries share in. If it takes unsure answers, it needs review."""
    change, official = summary.approved_change, summary.official
    first, recent = change.first, change.recent
    for kind, lost, since_first, since_recent in (
        (AlertType.PASS_RATE_DROP, change.failed, first.plain, recent.plain),
        (AlertType.NEEDS_REVIEW, change.unsure, first.every, recent.every),
    ):
        fall = _fall(summary.flips + since_first, rules) or _fall(summary.flips + since_recent, rules, NIGHT_TO_NIGHT)
        # A few queries can't reach significance, but a score of nothing is never green.
        if not fall and not official.passed and not official.flaky:
            fall = (
                f"to 0%: {counted(change.failed + change.unsure, 'approved query', 'approved queries')} passed before."
            )
        if lost and fall:
            doubt = f" The grader is unsure of {lost} of them." if kind == AlertType.NEEDS_REVIEW else ""
            return RaisedAlert(type=kind, severity=Severity.WARNING, message=f"The official score fell {fall}{doubt}")
    return None


def _pass_rate_drop(summary: Summary, rules: Rules) -> RaisedAlert | None:
    """Golden queries are also tested alone, so that many steady approved ones can't hide their fall."""
    if not (fall := _fall(summary.flips, rules, below=" below the baseline")):
        return None
    return RaisedAlert(type=AlertType.PASS_RATE_DROP, severity=Severity.WARNING, message=f"The pass rate fell {fall}")


def _fall(flips: Flips, rules: Rules, significance: float = SIGNIFICANCE, below: str = "") -> str:
    drop = (flips.worse - flips.better) / flips.pairs if flips.pairs else 0
    if round(drop, 9) <= rules.pass_rate_drop:
        return ""
    p = mcnemar_p(worse=flips.worse, better=flips.better)
    if p >= significance:
        return ""
    return (
        f"{drop * 100:.1f} points{below}: of {flips.pairs} first answers, "
        f"{flips.worse} got worse and {flips.better} better (p = {p:.2g})."
    )


def _stale_queries(summary: Summary) -> RaisedAlert | None:
    if not (count := len(summary.stale_query_ids)):
        return None
    kind = AlertType.STALE_QUERIES
    return RaisedAlert(type=kind, severity=Severity.WARNING, message=holding(kind, count))


def _unsupported_claims(summary: Summary) -> RaisedAlert | None:
    """One answer's reading is too noisy to page on, so only a rise over the whole run counts."""
    support = summary.grounding
    p = mcnemar_p(worse=support.worse, better=support.better)
    if p >= SIGNIFICANCE:
        return None
    now = support.baseline_unsupported + support.worse - support.better
    return RaisedAlert(
        type=AlertType.UNSUPPORTED_CLAIMS,
        severity=Severity.CRITICAL,
        message=f"More answers say what their sources don't: {now} of {support.pairs} hold an unsupported sentence "
        f"(baseline: {support.baseline_unsupported}; p = {p:.2g}).",
    )


def _run_failed(summary: Summary) -> RaisedAlert | None:
    golden, everything = summary.golden, summary.everything
    cause = next(iter(summary.errors), "")
    if not everything.total:
        severity, message = Severity.WARNING, "There was nothing to run: no query is golden, approved or on trial."
    elif golden.errors:
        severity = Severity.CRITICAL if golden.errors / golden.total > CRITICAL_ERROR_SHARE else Severity.WARNING
        message = f"{golden.errors} of {_golden(golden.total)} ended in error. {cause}"
    elif everything.errors == everything.total:
        # No query is golden yet, but a target that answers nothing is still no pass.
        severity, message = Severity.WARNING, f"Every query ended in error. {cause}"
    elif summary.approved.errors and not golden.total:
        severity = Severity.WARNING
        message = f"{summary.approved.errors} of {summary.approved.total} approved queries ended in error. {cause}"
    elif summary.unanswered:
        severity = Severity.WARNING
        message = (
            f"{counted(summary.unanswered, 'approved query has', 'approved queries have')} no recorded answer to grade."
        )
    else:
        return None
    return RaisedAlert(type=AlertType.RUN_FAILED, severity=severity, message=message)


def _golden(count: int) -> str:
    return counted(count, "golden query", "golden queries")
