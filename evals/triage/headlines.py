"""A run in a few words. Only a run that compared something, and found nothing worse, is good."""

from typing import NamedTuple

from evals.models import Run
from evals.rules.terms import AlertType, Change
from tenants.text import counted


class Headline(NamedTuple):
    tone: str
    text: str


def headline(run: Run) -> Headline:
    if run.state != Run.State.COMPLETE:
        return Headline("info" if run.state in Run.UNFINISHED else "warn", run.get_state_display())
    summary, raised = run.summary, {alert.type for alert in run.alerts}
    if AlertType.REGRESSION in raised:
        return Headline("bad", counted(summary.changes[Change.REGRESSION], "regression"))
    if AlertType.UNSUPPORTED_CLAIMS in raised:
        return Headline("bad", "More unsupported claims")
    if AlertType.NEW_FAILURE in raised:
        return Headline("bad", counted(summary.changes[Change.NEW_FAILURE], "new failure"))
    if AlertType.PASS_RATE_DROP in raised:
        return Headline("bad", "The pass rate fell")
    if not summary.everything.total:
        return Headline("warn", "Nothing to run")
    if AlertType.RUN_FAILED in raised:
        return Headline("warn", f"{counted(summary.everything.errors, 'query', 'queries')} ended in error")
    if AlertType.NEEDS_REVIEW in raised:
        count = summary.changes.get(Change.NEEDS_REVIEW) or summary.approved_change.unsure
        return Headline("warn", f"{counted(count, 'query needs', 'queries need')} review")
    if AlertType.STALE_QUERIES in raised:
        return Headline("warn", counted(len(summary.stale_query_ids), "stale query", "stale queries"))
    if AlertType.CONFIDENCE_DROP in raised:
        return Headline("warn", counted(summary.changes[Change.CONFIDENCE_DROP], "confidence drop"))
    if run.has_locked:
        return Headline("info", "Locked as the baseline")
    if summary.golden.total == summary.changes.get(Change.NEW, 0):
        return Headline("info", "Nothing to compare with yet")
    return Headline("good", "Nothing got worse")
