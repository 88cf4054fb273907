"""One self-contained page to attach to a pull request: the worst results first, with before and after."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Q
from django.template.loader import render_to_string

from core.text import printable
from evals import results as listing
from evals.domain.attempts import Attempt, Check
from evals.domain.outcomes import NONE_PASSED, Change, Outcome, best_answer
from evals.domain.replies import Reply
from evals.domain.summary import worst_first
from evals.grading.checks import grade
from evals.highlights import marked
from evals.models import Result, Run
from evals.reports.data import particulars
from evals.runs.recorded import NO_ROW
from evals.summaries import NEWLY_UNSUPPORTED
from facts.layout import Piece
from tenants.scoping import within

# These limits are for the whole page, and its runs share them.
MAX_RESULTS = 200
MAX_RESULT_CHARS = 1_500_000
MAX_NAMES = 200
TAGS_SHOWN = 50
CHECKS_SHOWN = 10
ANSWER_CHARS = 2000
# What is kept on each side of a mark, in an answer that is too long to show whole.
AROUND = 150
GAP = " […] "
TOLD = (Change.REGRESSION, Change.NEW_FAILURE, Change.NEEDS_REVIEW, Change.CONFIDENCE_DROP, Change.IMPROVEMENT)


@dataclass(frozen=True)
class Side:
    attempt: Attempt
    pieces: list[Piece]


def html_page(runs: Sequence[Run]) -> str:
    sections = []
    for run in sorted(runs, key=lambda run: ["bad", "warn", "info", "good"].index(listing.headline(run).tone)):
        with within(run.namespace):
            sections.append(_section(run, share=len(runs)))
    return printable(render_to_string("evals/reports/page.html", {"sections": sections}))


def _section(run: Run, share: int) -> dict[str, Any]:
    summary, most = run.summary, MAX_NAMES // share
    everything = listing.listed(run, listing.ResultSelection())
    stale = Q(query__in=summary.stale_query_ids)
    notable = everything.filter(~Q(outcome=Outcome.PASSED) | Q(change__in=TOLD) | NEWLY_UNSUPPORTED | stale)
    # Those have a list of their own.
    notable = notable.exclude(error=NO_ROW) if run.recorded else notable
    result_ids = list(notable.values_list("pk", flat=True))
    cards = list(_cards(run, result_ids[: max(MAX_RESULTS // share, 1)], room=MAX_RESULT_CHARS // share))
    lists = run.recorded.lists if run.recorded else []
    return {
        "run": run,
        "headline": listing.headline(run),
        "summary": summary,
        "particulars": particulars(run),
        "changes": [(change, count) for change in TOLD if (count := summary.changes.get(change))],
        "scores": [("Golden", summary.golden), ("Approved", summary.approved), ("Trial", summary.trial)],
        "by_tag": worst_first(summary.by_tag)[:TAGS_SHOWN],
        "lists": [(title, count, names[:most], count - len(names[:most])) for title, count, names in lists],
        "cards": cards,
        "left_out": len(result_ids) - len(cards),
    }


def _cards(run: Run, result_ids: list[int], room: int) -> Iterator[str]:
    stale = run.summary.stale
    for start in range(0, len(result_ids), 50):
        page = result_ids[start : start + 50]
        results = Result.objects.select_related("revision", "entry").in_bulk(page)
        for result in map(results.__getitem__, page):
            now = result.first if result.outcome == Outcome.PASSED and not result.has_fallen else result.typical
            context = {
                "result": result,
                "verdict": result.change if result.change in TOLD else result.outcome,
                "misses": result.misses[:CHECKS_SHOWN],
                "more_misses": len(result.misses[CHECKS_SHOWN:]),
                "stale": [str(one) for one in stale if one.query_id == result.query_id][:CHECKS_SHOWN],
                "before": _before(result),
                "after": _side(now, now.checks),
            }
            yield (card := render_to_string("evals/reports/result.html", context))
            if (room := room - len(card)) <= 0:
                return


def _before(result: Result) -> Side | None:
    if not (result.entry and result.entry.history):
        return None
    then, spec = best_answer(result.entry.history), result.revision.spec
    if then.checks or spec.scenario:
        return _side(then, then.checks)
    # A baseline file keeps no checks, so the rules find the deciding words again.
    checks = grade(spec.changed(python_checks=()), Reply(then.reply.answer)).checks
    return _side(then, [check for check in checks if check.passed or result.reference in NONE_PASSED])


def _side(attempt: Attempt, checks: Sequence[Check]) -> Side:
    return Side(attempt, shortened(marked(attempt.reply.answer, checks, attempt.grounding)))


def shortened(pieces: list[Piece]) -> list[Piece]:
    """A long answer keeps its marks, the misses before any other, and the words around them."""
    if sum(len(piece.text) for piece in pieces) <= ANSWER_CHARS:
        return pieces
    marks = sorted((at for at, piece in enumerate(pieces) if piece.mark), key=lambda at: pieces[at].mark != "missed")
    if not marks:
        return [Piece("".join(piece.text for piece in pieces)[:ANSWER_CHARS] + GAP)]
    kept = marks[: ANSWER_CHARS // (2 * AROUND)]
    short, between = [], ""
    for at, piece in enumerate(pieces):
        if at in kept:
            short += [Piece(_cut(between)), replace(piece, text=_cut(piece.text))]
        between = "" if at in kept else between + piece.text
    return [*short, Piece(_cut(between))]


def _cut(text: str) -> str:
    return text if len(text) <= 2 * AROUND + len(GAP) else text[:AROUND] + GAP + text[-AROUND:]
