"""A summary for a pull request's comment."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from django.db.models import QuerySet

from core.database import in_pages
from core.errors import ExitCode
from core.text import counted, one_line, percent
from evals.domain.outcomes import AlertType, Change, best_answer, graded, typical_confidence
from evals.domain.summary import Stale, Summary, worst_first
from evals.models import Result, Run
from evals.reports.answers import answer_line
from evals.reports.console import guarded_lines
from evals.reports.data import particulars, results_of
from evals.summaries import newly_unsupported
from tenants.scoping import within

# GitHub refuses a comment of over 65,536 characters.
MAX_CHARS = 60_000
ANSWER_CHARS = 600
LISTED = 20
VERDICTS = {
    ExitCode.OK: "✅ nothing got worse",
    ExitCode.WORSE: "❌ quality got worse",
    ExitCode.REFUSED: "⚠️ the baseline was not locked",
}
SECTIONS = {
    Change.REGRESSION: "Regressions",
    Change.NEW_FAILURE: "New failures",
    Change.NEEDS_REVIEW: "Needs review",
    Change.CONFIDENCE_DROP: "Confidence drops",
    Change.IMPROVEMENT: "Improvements",
}


def markdown(runs: Sequence[Run]) -> str:
    parts = []
    for run in runs:
        with within(run.namespace):
            parts.append("\n\n".join(_blocks(run, room=MAX_CHARS // len(runs))))
    return "\n\n".join(parts or ["## Planara Eval: ⚠️ there was nothing to run"]) + "\n"


def _blocks(run: Run, room: int) -> Iterator[str]:
    head = "\n\n".join(_head(run))
    yield head
    room -= len(head)
    if run.state != Run.State.COMPLETE or run.has_locked:
        return
    for title, left, results, lines_of in _sections(run):
        if left:
            yield f"### {title} ({left})"
            for result in in_pages(results, 100):
                block = "\n".join([f"- {_code(result.revision.title, ANSWER_CHARS)}", *lines_of(result)])
                if (room := room - len(block) - 2) < 0:
                    yield f"… and {left} more, which `--json` lists."
                    break
                left -= 1
                yield block


def _sections(run: Run) -> Iterator[tuple[str, int, QuerySet[Result], Callable[[Result], Iterator[str]]]]:
    summary = run.summary
    for change, title in SECTIONS.items():
        results = results_of(run).filter(change=change).select_related("entry")
        yield title, summary.changes.get(change, 0), results, _explanation
    if AlertType.UNSUPPORTED_CLAIMS in {alert.type for alert in run.alerts}:
        yield "Answers with new unsupported sentences", summary.grounding.worse, newly_unsupported(run), _unsupported
    stale = summary.stale_query_ids
    yield "Stale queries", len(stale), results_of(run).filter(query__in=stale), partial(_stale, summary.stale)


def _stale(flags: list[Stale], result: Result) -> Iterator[str]:
    return (f"  - {_code(str(one), ANSWER_CHARS)}" for one in flags if one.query_id == result.query_id)


def _head(run: Run) -> Iterator[str]:
    verdict = VERDICTS.get(run.exit_code) if run.exit_code is not None else None
    yield f"## Planara Eval, {_code(run.namespace.slug)}: {verdict or '⚠️ could not tell'}"
    yield from (f"{name}: {_code(value, 400)}" for name, value in particulars(run))
    if run.state == Run.State.COMPLETE:
        summary = run.summary
        for finding in summary.findings:
            symptoms = (f"- With it: {_code(symptom, 400)}" for symptom in finding.symptoms)
            yield "\n".join([f"**What changed:** {_code(str(finding), 1000)}", *symptoms])
        rows = [
            "| Queries | Total | Passed | Flaky | Failed | Unsure | Errors | Pass rate |",
            "|---" + "|--:" * 7 + "|",
        ]
        for name, tally in (("Golden", summary.golden), ("Approved", summary.approved), ("Trial", summary.trial)):
            if tally.total or name == "Golden":
                cells = (name, tally.total, tally.passed, tally.flaky, tally.failed, tally.unsure, tally.errors)
                rows.append(f"| {' | '.join(map(str, cells))} | {percent(tally.pass_rate)} |")
        yield "\n".join(rows)
        changes = {change: summary.changes.get(change, 0) for change in SECTIONS}
        to_review = changes.pop(Change.NEEDS_REVIEW)
        counts = [counted(count, change.replace("_", " ")) for change, count in changes.items()]
        counts += [f"{to_review} to review"] if to_review else []
        before = "none" if summary.baseline_pass_rate is None else percent(summary.baseline_pass_rate)
        yield f"Baseline: {before}. Now: {percent(summary.golden.pass_rate)}. {', '.join(counts)}."
        yield from guarded_lines(summary.guarded, run.namespace if run.has_locked else run)
        yield from summary.grounding.lines
        if run.asks_target:
            yield f"Usage: {summary.usage}."
        yield from _by_tag(summary)
    for title, count, names in run.recorded.lists if run.recorded else ():
        more = [f"- … and {count - LISTED} more"] if count > LISTED else []
        yield "\n".join([f"{title} ({count}):", *(f"- {_code(name)}" for name in names[:LISTED]), *more])
    if run.alerts:
        yield "\n".join(f"- **{alert.severity}**: {_code(alert.message, 1000)}" for alert in run.alerts)
    if run.note and run.note not in (alert.message for alert in run.alerts):
        yield _code(run.note, 1000)


def _by_tag(summary: Summary) -> Iterator[str]:
    if scores := worst_first(summary.by_tag):
        rows = ["| Tag | Total | Passed | Pass rate |", "|---|--:|--:|--:|"]
        for tag, tally in scores[:LISTED]:
            # In a table a bar ends the cell, even inside a code span. A backslash before it would undo the escape.
            cell = re.sub(r"\\*\|", r"\\|", _code(tag, 60))
            rows.append(f"| {cell} | {tally.total} | {tally.passed} | {percent(tally.pass_rate)} |")
        yield "\n".join(rows)
        if more := len(scores[LISTED:]):
            yield f"… and {counted(more, 'more tag')}, which `--json` lists."


def _unsupported(result: Result) -> Iterator[str]:
    for sentence in result.unsupported_sentences[:10]:
        yield f"  - Unsupported: {_code(sentence, ANSWER_CHARS)}"


def _explanation(result: Result) -> Iterator[str]:
    if result.change == Change.CONFIDENCE_DROP and result.entry:
        now = typical_confidence(graded(result.history))
        yield f"  - Confidence: {result.entry.confidence:.2f} before, {now:.2f} after"
    elif result.change != Change.IMPROVEMENT:
        if result.rate_change:
            yield f"  - Rate: {_code(result.rate_change, ANSWER_CHARS)}"
        for check in result.misses[:10]:
            yield f"  - {'Unsure of' if check.unsure else 'Missed'} {_code(check.expected)}: {_code(check.reason)}"
        if result.entry:
            yield f"  - Before: {_answer(best_answer(result.entry.history).reply.answer)}"
        yield f"  - After: {_answer(result.typical.reply.answer)}"


def _answer(text: str) -> str:
    return _code(answer_line(text, ANSWER_CHARS), ANSWER_CHARS)


def _code(text: str, limit: int = 200) -> str:
    """Only in a code span does text stay text: elsewhere even an escaped @name is a mention."""
    line = one_line(text, limit)
    if not line:
        return "(nothing)"
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"`{line}`" if len(fence) == 1 else f"{fence} {line} {fence}"
