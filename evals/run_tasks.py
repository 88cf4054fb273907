"""Locking, accepting and comparing results, where the runs are too large for a page to wait for."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.urls import reverse
from pydantic import TypeAdapter

from core.errors import Refused
from core.text import counted
from evals.baselines import TooManyFailures, accept_results, lock_baseline, losses_of_accepting
from evals.models import Baseline, Result, Run
from evals.run_comparison import RunComparison, compare
from jobs.models import Task
from jobs.tasks import Work, all_or_nothing, latest_task, report, request_task, write

# Up to this many results the work takes a second or two, and is done in the request.
QUICK_RESULTS = 10_000
PAIRS_KEPT = 200
LOCKED = "{} is locked. Runs are compared with it from now on."

_COMPARISON = TypeAdapter(RunComparison)


def is_quick(*sizes: Run | Baseline | None) -> bool:
    return all(one.total <= QUICK_RESULTS for one in sizes if one)


def request_lock(*, run: Run, actor: str, **options: Any) -> Task:
    page, title = reverse("admin:evals_baseline_changelist"), f"Locking the {str(run).lower()}"
    return _request("baseline.lock", "the baseline", title, page, run, actor, options=options)


def request_accepting(*, run: Run, query_ids: list[UUID], actor: str, page: str, accept_failures: bool = False) -> Task:
    """Raises `TooManyFailures` at once, so that the page can ask the person to confirm."""
    chosen = Result.objects.filter(run=run, query__in=query_ids)
    if not accept_failures and (losses := losses_of_accepting(run, chosen)):
        raise TooManyFailures(losses)
    ids, title = sorted(map(str, query_ids)), f"Accepting {counted(len(query_ids), 'result')}"
    subject = f"acceptance of {ids[0]}"
    return _request("baseline.accept", subject, title, page, run, actor, ids=ids, accept_failures=accept_failures)


def request_comparison(*, before: Run, after: Run, actor: str) -> Task:
    if (task := latest_task(subject := _subject(before, after))) and task.state == Task.State.WAITING:
        return task
    page = reverse("admin:evals_run_compare", query={"before": str(before.pk), "after": str(after.pk), "ready": "1"})
    return _request("runs.compare", subject, "Comparing two runs", page, after, actor, before=str(before.pk))


def ready_comparison(*, before: Run, after: Run) -> RunComparison | None:
    task = latest_task(_subject(before, after))
    return _COMPARISON.validate_python(task.findings) if task and task.findings else None


def _subject(before: Run, after: Run) -> str:
    return f"comparison of {before.pk} and {after.pk}"


def _request(kind: str, subject: str, title: str, page: str, run: Run, actor: str, **arguments: Any) -> Task:
    return request_task(
        namespace=run.namespace,
        kind=kind,
        subject=subject,
        title=title,
        page=page,
        actor=actor,
        run=str(run.pk),
        **arguments,
    )


@all_or_nothing("Copying the results")
def _lock(task: Task) -> str:
    run, options = Run.named(task.arguments["run"]), task.arguments["options"]
    try:
        return LOCKED.format(lock_baseline(namespace=task.namespace, run=run, actor=task.requested_by, **options))
    except TooManyFailures as refusal:
        raise Refused(f"{refusal.losses} Open the run, and lock it again to confirm that.") from None


@all_or_nothing("Copying the baseline")
def _accept(task: Task) -> str:
    baseline = accept_results(
        run=Run.named(task.arguments["run"]),
        query_ids=(ids := list(map(UUID, task.arguments["ids"]))),
        actor=task.requested_by,
        accept_failures=task.arguments["accept_failures"],
    )
    return f"{counted(len(ids), 'result')} accepted, in {str(baseline).lower()}."


def _compare(task: Task) -> str:
    report("Reading the results")
    found = compare(before=Run.named(task.arguments["before"]), after=Run.named(task.arguments["run"]))
    shortened = replace(found, **{name: getattr(found, name)[:PAIRS_KEPT] for name in found.counts})
    write(task, findings=_COMPARISON.dump_python(shortened, mode="json"))
    return "The comparison is ready."


TASKS: dict[str, Work] = {"baseline.lock": _lock, "baseline.accept": _accept, "runs.compare": _compare}
