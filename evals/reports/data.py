"""Runs and results as JSON: the shapes that the commands print and the API gives."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from django.db.models import QuerySet
from pydantic_core import to_jsonable_python

from core.database import in_pages
from core.text import one_line
from evals.domain.attempts import Attempt
from evals.domain.summary import Tally
from evals.models import Alert, Result, Run
from tenants.scoping import within

PAGE = 500


def results_of(run: Run) -> QuerySet[Result]:
    """Those that have their outcome, with what is needed to show them."""
    return Result.objects.filter(run=run).exclude(outcome="").select_related("revision")


def particulars(run: Run) -> list[tuple[str, str]]:
    """What sets this run apart from a plain one, as every report names it."""
    named = {"Label": run.label, "Function": run.function, "Answers": run.recorded, "Tags": ", ".join(run.tags)}
    return [(name, one_line(str(value), 400)) for name, value in named.items() if value]


def run_json(run: Run) -> dict[str, Any]:
    """Without its results."""
    summary = run.summary
    return {
        "id": str(run.pk),
        "namespace": run.namespace.slug,
        "state": run.state,
        "ended": run.state not in Run.UNFINISHED,
        "staging": run.staging,
        "label": run.label or None,
        "started_at": timestamp(run.started_at),
        "finished_at": timestamp(run.finished_at),
        "exit_code": run.exit_code,
        "note": run.note,
        "baseline_pass_rate": summary.baseline_pass_rate,
        "official_pass_rate": summary.official.pass_rate,
        "golden": _tally(summary.golden),
        "approved": _tally(summary.approved),
        "trial": {**_tally(summary.trial), "promotion_candidates": summary.promotion_candidates},
        "by_type": {name: _tally(tally) for name, tally in sorted(summary.by_type.items())},
        "by_tag": {name: _tally(tally) for name, tally in sorted(summary.by_tag.items())},
        "by_dimension": {name: _tally(tally) for name, tally in sorted(summary.by_dimension.items())},
        "figures": summary.figures.model_dump(),
        "usage": summary.usage.model_dump(include={"input_tokens", "output_tokens", "cost"}),
        "usage_answers": {"counted": summary.usage.counted, "total": summary.usage.answers},
        "tags": run.tags,
        "recorded": run.recorded and run.recorded.model_dump(),
        "grounding": summary.grounding.model_dump(),
        "guarded": summary.guarded and summary.guarded.model_dump(mode="json"),
        "stale": [stale.model_dump(mode="json") for stale in summary.stale],
        "findings": [finding.model_dump(mode="json") for finding in summary.findings],
        "alerts": run.raised,
    }


def result_json(result: Result) -> dict[str, Any]:
    first = result.first
    return {
        "query_id": str(result.query_id),
        "query": result.revision.content["query"],
        "history": result.revision.content.get("history", []),
        "status": result.status,
        "type": result.type,
        "tags": result.tags,
        "outcome": result.outcome,
        "change": result.change or None,
        "reference": result.reference or None,
        "unguarded": result.unguarded or None,
        "rates": rates_json(result),
        "attempts": result.attempts,
        "answer": first.reply.answer,
        "confidence": result.confidence,
        "latency_ms": result.latency_ms,
        "error": result.error or None,
        "sources": to_jsonable_python(first.reply.sources),
        "checks": [{**to_jsonable_python(check), "outcome": check.outcome} for check in first.checks],
        "unsupported_sentences": result.unsupported_sentences if first.grounding else None,
        "review": to_jsonable_python(first.review),
        **(_conversation(first) if first.reply.turns else {}),
    }


def rates_json(result: Result) -> dict[str, Any] | None:
    if not (found := result.finding):
        return None
    return {
        "state": "back" if found.is_back else found.state.value,
        "check": found.check or None,
        "before": {"passed": found.before.passed, "answers": found.before.total},
        "now": {"passed": found.now.passed, "answers": found.now.total},
        "missed_answer": result.typical.reply.answer if found.state.has_fallen and result.misses else None,
    }


def _conversation(attempt: Attempt) -> dict[str, Any]:
    return {"turns": to_jsonable_python(attempt.reply.turns), "first_fault": to_jsonable_python(attempt.first_fault)}


def alert_json(alert: Alert) -> dict[str, Any]:
    return {
        "id": alert.pk,
        "type": alert.type,
        "severity": alert.severity,
        "status": alert.status,
        "message": alert.message,
        "query_ids": [str(query_id) for query_id in alert.query_ids],
        "run_id": alert.run_id and str(alert.run_id),
        "opened_at": timestamp(alert.opened_at),
        "acknowledged_at": timestamp(alert.acknowledged_at),
        "resolved_at": timestamp(alert.resolved_at),
        "resolution": alert.resolution,
    }


def stream_runs(runs: Iterable[Run]) -> Iterator[str]:
    """One JSON document, in pieces, so that a run of any size can be printed."""
    yield '{"runs": ['
    for number, run in enumerate(runs):
        yield f'{"," if number else ""}\n{json.dumps(run_json(run))[:-1]}, "results": ['
        with within(run.namespace):
            results = results_of(run).defer("rates", "rates_before", "rates_to_lock", "dimensions")
        for place, result in enumerate(in_pages(results, PAGE) if run.total > PAGE else results):
            yield f"{',' if place else ''}\n{json.dumps(result_json(result))}"
        yield "]}"
    yield "]}\n"


def timestamp(moment: datetime | None) -> str | None:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if moment else None


def _tally(tally: Tally) -> dict[str, Any]:
    return {"total": tally.total, **tally.model_dump(), "pass_rate": tally.pass_rate}
