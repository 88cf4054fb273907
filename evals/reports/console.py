"""The report that a person reads in a terminal or a CI log."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

from django.db.models import Q, QuerySet

from core.database import in_pages
from core.text import counted, one_line, percent
from evals import baselines
from evals.domain.attempts import Attempt
from evals.domain.outcomes import (
    FALLEN,
    NONE_PASSED,
    PASSES_TO_PROMOTE,
    AlertType,
    Change,
    Outcome,
    Unguarded,
    best_answer,
    graded,
    typical_confidence,
)
from evals.domain.rates import RateState
from evals.domain.run_findings import RunFinding
from evals.domain.spec import Status, title_of
from evals.domain.summary import Figures, Guarded, Summary, Tally, worst_first
from evals.models import Baseline, Result, Run
from evals.reports.answers import answer_line
from evals.reports.data import particulars, results_of
from evals.runs.recorded import NO_ROW
from evals.summaries import newly_unsupported, regraded_entries
from tenants.models import Namespace

ANSWER_CHARS = 400
LISTED = 200
UNGUARDED_LISTED = 10
TAGS_LISTED = 30
ACCEPTED = {
    Outcome.FAILED: ("failure", "will not alert unless another check fails"),
    Outcome.UNSURE: ("unsure result", "will alert only on a plain failure"),
}


def report(run: Run) -> Iterator[str]:
    summary = run.summary
    yield "=== Nightly Eval Report ==="
    yield f"Namespace: {run.namespace.slug} ({one_line(run.namespace.name)})"
    yield f"Date: {run.started_at or run.created_at:%Y-%m-%d %H:%M}"
    yield from (f"{name}: {value}" for name, value in particulars(run))
    if run.state != Run.State.COMPLETE:
        yield f"Run {run.pk} did not complete ({run.state}). {run.note}"
        return
    if summary.findings:
        yield from finding_lines(summary.findings)
        yield ""
    yield f"Queries: {summary.golden.total} golden"
    yield from _counts(summary.golden)
    yield from _figures(summary.figures)
    if summary.usage.counted:
        yield f"Usage: {summary.usage}"
    yield from _official(summary)
    yield from summary.grounding.lines
    yield ""
    yield from _comparison(summary)
    if summary.trial.total:
        yield from _heading("Trial Summary")
        yield f"Trial queries: {summary.trial.total}"
        yield from _counts(summary.trial)
        yield f"Candidates for promotion: {summary.promotion_candidates} (passed {PASSES_TO_PROMOTE}+ consecutive runs)"
    yield from _by_tag(summary)
    yield from _details(run)
    yield from _unmatched(run)
    yield ""
    # A run that locked tells what its lock guards, below.
    if not run.has_locked:
        yield from guarded_lines(summary.guarded, run)
        rest = (
            results_of(run)
            .exclude(unguarded="")
            .values_list("revision__content__query", "revision__content__history", "unguarded")
        )
        if (run.baseline_id or run.baseline_file_id) and summary.guarded and summary.guarded.unguarded:
            yield from _unguarded([(title_of(text, history), Unguarded(why)) for text, history, why in rest])
    for alert in run.alerts:
        yield f"Alert ({alert.severity}) {alert.type}: {one_line(alert.message, 1000)}"
    if run.note:
        yield run.note
    if locked := run.locks.first() if run.locking else None:
        yield from lock_report(locked)
    yield f"Run: {run.pk}" + (" (staging: it opens no alert and counts toward nothing)" if run.staging else "")


def finding_lines(findings: Sequence[RunFinding]) -> Iterator[str]:
    yield from _heading("What Changed Since the Baseline")
    for finding in findings:
        yield f"- {one_line(str(finding), 1000)}"
        yield from (f"    With it: {one_line(symptom, 1000)}" for symptom in finding.symptoms)


def lock_report(baseline: Baseline) -> Iterator[str]:
    rate = percent(baseline.pass_rate)
    score = f"{baseline.passed} of {baseline.total} passed ({rate})" if baseline.total else "no query is golden"
    yield f"Locked baseline {baseline.number}: {score}."
    if baseline.whole_run == baseline.run and (approved := baseline.run.summary.approved).total:
        yield f"Approved queries are compared with this run, in which {approved.passed} of {approved.total} passed."
    for outcome, (noun, effect) in ACCEPTED.items():
        entries = baseline.entries.filter(outcome=outcome).select_related("revision")
        if count := entries.count():
            yield f"It accepts {counted(count, noun)}, which {effect}:"
            for entry in in_pages(entries):
                yield f"- {one_line(entry.revision.title)}"
                yield from _misses(entry.typical)
    if not baseline.run.is_latest:
        yield "That is not the assistant's latest run, so open alerts stay as they are until the next one."
    left_out = results_of(baseline.run).filter(status=Status.GOLDEN, outcome=Outcome.ERROR)
    for result in left_out.exclude(query__in=baseline.entries.values("query")):
        yield f"Left out, for its error: {one_line(result.revision.title)}"
    guards = baselines.guards()
    yield from guarded_lines(Guarded.of(guard.unguarded for guard in guards), baseline.namespace)
    yield from _unguarded([(guard.text, guard.unguarded) for guard in guards if guard.unguarded])


def guarded_lines(guarded: Guarded | None, of: Run | Namespace) -> Iterator[str]:
    """For a run, or for a namespace as it stands."""
    if guarded and guarded.total:
        yield f"{guarded}." + (f" The rest, and why: {baselines.link(of)}" if guarded.unguarded else "")


def _unguarded(queries: Sequence[tuple[str, Unguarded]]) -> Iterator[str]:
    for why in Unguarded:
        if texts := [text for text, reason in queries if reason == why]:
            yield f"Not guarded, as {why.reason} ({len(texts)}):"
            yield from (f"- {one_line(text)}" for text in texts[:UNGUARDED_LISTED])
            if more := len(texts[UNGUARDED_LISTED:]):
                yield f"... and {more} more."


def _counts(tally: Tally) -> Iterator[str]:
    rows = [
        ("Passed", tally.passed),
        ("Failed", tally.failed),
        ("Unsure", tally.unsure),
        ("Flaky", tally.flaky),
        ("Errors", tally.errors),
    ]
    for label, count in rows:
        if tally.total and (count or label in ("Passed", "Failed")):
            yield f"{label}: {count} ({percent(count / tally.total)})"


def _figures(f: Figures) -> Iterator[str]:
    if f.confidence_avg is None:
        yield "Confidence: not given"
    else:
        yield f"Confidence: avg={f.confidence_avg:.3f}, min={f.confidence_min:.3f}, max={f.confidence_max:.3f}"
    if f.latency_avg is None:
        yield "Latency: not measured"
    else:
        yield f"Latency: avg={f.latency_avg:.0f}ms, p50={f.latency_p50:.0f}ms, p95={f.latency_p95:.0f}ms"


def _official(summary: Summary) -> Iterator[str]:
    if summary.approved.total:
        official = summary.official
        yield (
            f"Official score: {official.passed} of {official.total} ({percent(official.pass_rate)}), "
            f"counting the golden queries and {summary.approved.total} approved, but none on trial"
        )
    if len(summary.by_dimension) > 1:
        scores = (f"{name} {tally.passed}/{tally.total}" for name, tally in sorted(summary.by_dimension.items()))
        yield f"By dimension: {', '.join(scores)}"


def _by_tag(summary: Summary) -> Iterator[str]:
    if scores := worst_first(summary.by_tag):
        yield from _heading("By Tag")
        for tag, tally in scores[:TAGS_LISTED]:
            yield f"{one_line(tag)}: {tally.passed}/{tally.total} ({percent(tally.pass_rate)})"
        if more := len(scores[TAGS_LISTED:]):
            yield f"... and {more} more; --json lists them all."


def _unmatched(run: Run) -> Iterator[str]:
    for title, count, names in run.recorded.lists if run.recorded else ():
        yield from _heading(f"{title.title()} ({count})")
        yield from (f"- {name}" for name in names[:LISTED])
        if count > LISTED:
            yield f"... and {count - LISTED} more."


def _comparison(summary: Summary) -> Iterator[str]:
    before, now = summary.baseline_pass_rate, summary.golden.pass_rate
    if now is None:
        yield "No golden query ran, so nothing was compared with a baseline."
        return
    if before is None:
        yield f"Baseline: none -> Current: {percent(now)}"
    else:
        change = int(percent(now)[:-1]) - int(percent(before)[:-1])
        yield f"Baseline: {percent(before)} -> Current: {percent(now)} ({change:+d}%)"
    to_review = summary.changes.get(Change.NEEDS_REVIEW, 0)
    told = (Change.REGRESSION, Change.IMPROVEMENT, Change.NEW_FAILURE)
    if any(summary.changes.get(change) for change in told):
        counts = (counted(summary.changes.get(change, 0), change.replace("_", " ")) for change in told)
        yield f"{', '.join(counts)}{'' if before is None else ' vs baseline'}."
    elif summary.golden.errors:
        yield f"{counted(summary.golden.errors, 'query', 'queries')} could not be compared."
    elif before is not None and not to_review:
        yield "No regressions, improvements, or new failures vs baseline."
    if to_review:
        yield f"{counted(to_review, 'query needs', 'queries need')} review."


def _details(run: Run) -> Iterator[str]:
    results = results_of(run).select_related("entry")
    worse = {"Regressions": Q(change=Change.REGRESSION)}
    if not run.has_locked:
        worse |= {"New Failures": Q(change=Change.NEW_FAILURE), "Needs Review": Q(change=Change.NEEDS_REVIEW)}
    others = {
        "Confidence Drops": Q(change=Change.CONFIDENCE_DROP),
        "Improvements": Q(change=Change.IMPROVEMENT),
        "Back to Their Usual Rate": Q(tested__is_back=True),
        **({} if run.has_locked else {"Still Being Tested": Q(tested__state=RateState.TESTING)}),
        "Flaky": Q(outcome=Outcome.FLAKY) & ~Q(change__in=FALLEN),
        "Failed Approved Queries": Q(status=Status.APPROVED, outcome=Outcome.FAILED),
        "Failed Trial Queries": Q(status=Status.TRIAL, outcome=Outcome.FAILED),
        "Unsure Approved and Trial Queries": Q(change="", outcome=Outcome.UNSURE),
    }
    # On a calm night, one look shows that every section is empty.
    is_calm = not results.filter(reduce(or_, [*worse.values(), *others.values()])).exists()
    for title, which in () if is_calm else worse.items():
        yield from _section(title, results.filter(which), limit=None if title == "Regressions" else LISTED)
    yield from _unsupported(run)
    yield from _stale(run)
    for title, which in () if is_calm else others.items():
        yield from _section(title, results.filter(which))
    if flipped := list(regraded_entries(run).select_related("revision", "entry")):
        yield from _heading("Baseline Entries That Today's Grader or a Reviewer Reads Otherwise")
        for result in flipped:
            stored = result.entry and result.entry.outcome
            yield f"- {one_line(result.revision.title)} ({stored} -> {result.reference})"
    yield from _regraded(run)
    errors = run.summary.errors
    # The alert already gives the commonest message, and one plain message is all that a dead target needs.
    if len(errors) > 1 or (errors and AlertType.RUN_FAILED not in {alert.type for alert in run.alerts}):
        yield from _heading("Errors")
        for message, count in errors.items():
            yield f"- {counted(count, 'query', 'queries')}: {one_line(message, 1000)}"
    if len(errors) and run.summary.everything.errors < run.summary.everything.total:
        yield from _section("Queries That Ended in Error", results.filter(outcome=Outcome.ERROR).exclude(error=NO_ROW))


def _unsupported(run: Run) -> Iterator[str]:
    if AlertType.UNSUPPORTED_CLAIMS in {alert.type for alert in run.alerts}:
        count = run.summary.grounding.worse
        yield from _heading(f"Answers With New Unsupported Sentences ({count})")
        for result in newly_unsupported(run)[:LISTED]:
            yield f"- {one_line(result.revision.title, ANSWER_CHARS)}"
            for sentence in result.unsupported_sentences:
                yield f"    Unsupported: {one_line(sentence, ANSWER_CHARS)}"
        if count > LISTED:
            yield f"... and {count - LISTED} more; --json lists them all."


def _stale(run: Run) -> Iterator[str]:
    summary = run.summary
    if query_ids := summary.stale_query_ids:
        yield from _heading(f"Stale Queries ({len(query_ids)})")
        for result in results_of(run).filter(query__in=query_ids[:LISTED]):
            yield f"- {one_line(result.revision.title, ANSWER_CHARS)}"
            yield from (f"    {one_line(str(one), 1000)}" for one in summary.stale if one.query_id == result.query_id)
        yield "Take the new value, retire the query or dismiss the flag, under Stale queries in the admin."


def _regraded(run: Run) -> Iterator[str]:
    if earlier := run.request.get("regrade_of"):
        before = dict(Result.objects.filter(run=earlier).values_list("query_id", "outcome"))
        rows = results_of(run).values_list("query_id", "revision__content", "outcome")
        flips = [
            f"- {one_line(title_of(spec['query'], spec.get('history')))} ({before[pk]} -> {now})"
            for pk, spec, now in rows
            if before[pk] != now
        ]
        yield from _heading(f"Outcomes That Differ From Run {earlier} ({len(flips)})")
        yield from flips
        if left_out := len(before) - run.total:
            yield f"{counted(left_out, 'query', 'queries')} left out: reworded since, or no longer run."


def _section(title: str, results: QuerySet[Result], limit: int | None = LISTED) -> Iterator[str]:
    count = results.count()
    if not count:
        return
    yield from _heading(f"{title} ({count})")
    for result in in_pages(results[:limit], 200):
        yield f"- {one_line(result.revision.title, ANSWER_CHARS)}"
        yield from _explanation(result)
    if limit and count > limit:
        yield f"... and {count - limit} more; --json lists them all."


def _explanation(result: Result) -> Iterator[str]:
    if result.change == Change.CONFIDENCE_DROP and result.entry:
        now = typical_confidence(graded(result.history))
        yield f"    Confidence: {result.entry.confidence:.2f} -> {now:.2f} (median of {result.attempts} answers)"
    elif result.outcome == Outcome.FLAKY and not result.has_fallen:
        yield f"    Passed on answer {result.first_pass}."
    elif result.has_fallen or (result.outcome in NONE_PASSED and not (result.finding and result.finding.is_back)):
        yield from _misses(result.typical)
        if result.entry:
            yield f"    Baseline: {answer_line(best_answer(result.entry.history).reply.answer, ANSWER_CHARS)}"
        yield f"    Today:    {answer_line(result.typical.reply.answer, ANSWER_CHARS)}"
    elif result.error:
        yield f"    {one_line(result.error, ANSWER_CHARS)}"
    if result.rate_change:
        yield f"    Rate:     {one_line(result.rate_change, ANSWER_CHARS)}"


def _misses(attempt: Attempt) -> Iterator[str]:
    if not attempt.passed and (fault := attempt.first_fault):
        sent = one_line(attempt.reply.turns[fault.turn - 1].sent)
        yield f"    First went wrong in turn {fault.turn}, after “{sent}”: {one_line(fault.text, ANSWER_CHARS)}"
    for check in attempt.misses:
        label = "Missed" if check.kind == "fact" else check.kind.replace("_", " ").capitalize()
        if check.unsure:
            label = "Unsure" if check.kind == "fact" else f"{label}, unsure"
        reason = one_line(check.reason, 1000) if attempt.notes else one_line(check.reason)
        yield f"    {label + ':':<9} {one_line(check.expected)} ({reason})"


def _heading(title: str) -> Iterator[str]:
    yield ""
    yield f"=== {title} ==="
