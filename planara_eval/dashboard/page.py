"""Gathers the dashboard. All but the grid and the lists of queries comes from the runs' stored summaries."""

from typing import Any

from evals import guarding
from evals.admin.records import powers
from evals.models import Alert, Run
from evals.reviewing import grader_agreement
from evals.rules.summary import Guarded, Tally
from evals.schedules import schedule_of
from evals.triage import listing
from evals.triage.headlines import headline
from planara_eval.dashboard.awaiting import awaiting
from planara_eval.dashboard.grid import grid
from planara_eval.dashboard.steps import steps
from planara_eval.dashboard.trends import trends
from tenants.middleware import Request

SPANS = ("30", "90", "365")
FAILURES_SHOWN = 5
SCORES_SHOWN = 12
UNRELIABLE_SHOWN = 10


def context(request: Request, context: dict[str, Any]) -> dict[str, Any]:
    span = asked if (asked := request.GET.get("runs", "")) in SPANS else SPANS[0]
    own = Run.objects.filter(staging=False).defer("revision_ids", "target", "rules")
    runs = list(own.filter(state=Run.State.COMPLETE)[: int(span)])[::-1]
    setup = steps(request)
    context |= {
        "title": "Dashboard",
        "steps": setup,
        "next_step": next((step for step in setup if not step.done), None),
        "alerts": list(Alert.objects.filter(resolved_at=None).order_by("severity", "-id")),
        "awaiting": awaiting(request),
        # A run that is going on, or that broke off, must not hide behind the last one that completed.
        "unfinished": newest if (newest := own.first()) and newest.state != Run.State.COMPLETE else None,
        **powers(request),
    }
    if not runs:
        return context
    run, chosen = runs[-1], listing.Filter("unsorted")
    summary, guards = run.summary, guarding.guards()
    unreliable = [guard for guard in guards if guard.is_unreliable]
    return context | {
        "run": run,
        "headline": headline(run),
        "summary": summary,
        "guarded": Guarded.of(guard.unguarded for guard in guards),
        "guarded_now": True,
        "unreliable": sorted(unreliable, key=lambda guard: guard.record.passed / guard.record.total)[:UNRELIABLE_SHOWN],
        "unreliable_count": len(unreliable),
        "chosen": chosen,
        "rows": listing.rows(list(listing.listed(run, chosen).values_list("pk", flat=True)[:FAILURES_SHOWN])),
        "by_type": _worst_first(summary.by_type),
        "by_dimension": _worst_first(summary.by_dimension),
        "schedule": schedule_of(request.namespace),
        "agreement": grader_agreement(),
        "span": span,
        "spans": SPANS,
        "trends": trends(runs),
        "grid": grid(runs),
    }


def _worst_first(scores: dict[str, Tally]) -> list[tuple[str, Tally]]:
    return sorted(scores.items(), key=lambda score: (score[1].pass_rate or 0, score[0]))[:SCORES_SHOWN]
