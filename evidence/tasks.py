"""Work on cases and comparisons that is too large for a page to wait for."""

from typing import Any

from django.urls import reverse

from core.text import one_line
from evidence import comparisons, drafts, recordings, suites
from evidence.comparisons import Plan
from evidence.gate import Gate
from evidence.models import Comparison, Suite
from jobs.models import Task
from jobs.tasks import File, Work, all_or_nothing, files_of, offer_file, report, request_task, write
from tenants.models import Namespace

# Up to this many trials the work takes a second or two, and is done in the request.
QUICK_TRIALS = 1000


def request_import(*, namespace: Namespace, file: File, name: str, hold_out: bool, actor: str) -> Task:
    return request_task(
        namespace=namespace,
        kind="evidence.import",
        subject=f"import of cases into {name}",
        title=f"Importing {one_line(file[0], 100)}",
        page=reverse("admin:evidence_suite_changelist"),
        actor=actor,
        given=[file],
        name=name,
        hold_out=hold_out,
    )


def request_start(**common: Any) -> Task:
    return _request_comparison("evidence.start", "Preparing trials", **common)


def request_upload(*, baselines: list[File], candidates: list[File], **common: Any) -> Task:
    given = baselines + candidates
    return _request_comparison("evidence.upload", "Storing runs", given=given, baselines=len(baselines), **common)


def request_export(*, comparison: Comparison, actor: str) -> Task:
    return _request_on(comparison, "evidence.export", "Exporting", actor, is_for_admins=True)


def request_collecting(*, comparison: Comparison, actor: str) -> Task:
    return _request_on(comparison, "evidence.collect", "Collecting the drafts of", actor)


def _request_on(comparison: Comparison, kind: str, verb: str, actor: str, **arguments: Any) -> Task:
    return request_task(
        namespace=comparison.namespace,
        kind=kind,
        subject=f"{kind} {comparison.pk}",
        title=f"{verb} {str(comparison).lower()}",
        page=reverse("admin:evidence_comparison_change", args=[comparison.pk]),
        actor=actor,
        comparison=comparison.pk,
        **arguments,
    )


def _request_comparison(kind: str, verb: str, *, suite: Suite, plan: Plan, actor: str, **arguments: Any) -> Task:
    return request_task(
        namespace=suite.namespace,
        kind=kind,
        subject=f"comparison on suite {suite.pk} by {actor}",
        title=f"{verb} of “{suite}”",
        page=reverse("admin:evidence_comparison_changelist"),
        actor=actor,
        suite=suite.pk,
        plan=plan.model_dump(),
        **arguments,
    )


def _common(task: Task) -> dict[str, Any]:
    given = task.arguments
    suite, plan = Suite.objects.get(pk=given["suite"]), Plan.model_validate(given["plan"])
    return {"suite": suite, "plan": plan, "hold_out": given["hold_out"], "actor": task.requested_by}


def _lead_to(task: Task, comparison: Comparison) -> Comparison:
    write(task, page=reverse("admin:evidence_comparison_change", args=[comparison.pk]))
    return comparison


@all_or_nothing("Reading and storing the cases")
def _import(task: Task) -> str:
    [(filename, data)], name, hold_out = files_of(task), task.arguments["name"], task.arguments["hold_out"]
    return suites.import_cases(
        namespace=task.namespace, name=name, data=data, filename=filename, hold_out=hold_out, actor=task.requested_by
    )


@all_or_nothing("Storing the requests")
def _start(task: Task) -> str:
    return f"{_lead_to(task, comparisons.start(**_common(task)))} is under way."


@all_or_nothing("Reading and checking the runs")
def _upload(task: Task) -> str:
    files, count, keep = files_of(task), task.arguments["baselines"], task.arguments["keep_verdicts"]
    comparison = recordings.upload(
        baselines=files[:count], candidates=files[count:], keep_verdicts=keep, **_common(task)
    )
    return f"{_lead_to(task, comparison)} is stored."


@all_or_nothing("Checking the drafts")
def _collect(task: Task) -> str:
    task.namespace.lock()
    # If it was retried meanwhile, its drafts are collected when it ends.
    if (comparison := comparisons.comparison_numbered(task.arguments["comparison"])).gate == Gate.CANCELLED:
        drafts.collect(comparison)
    return f"{comparison} was cancelled."


def _export(task: Task) -> str:
    report("Writing the files")
    comparison = comparisons.comparison_numbered(task.arguments["comparison"])
    name, data = recordings.export_zip(comparison=comparison, actor=task.requested_by)
    return offer_file(task, name, [data])


TASKS: dict[str, Work] = {
    "evidence.import": _import,
    "evidence.start": _start,
    "evidence.upload": _upload,
    "evidence.collect": _collect,
    "evidence.export": _export,
}
