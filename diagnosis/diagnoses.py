"""Diagnoses failed results: runs the probes, asks the target again where that helps, decides the cause and stores it.

A worker diagnoses each regression automatically, and any other failure when a person asks.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from uuid import UUID

from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from core.errors import Refused
from core.text import counted
from diagnosis import agent
from diagnosis.agent import Toolbox
from diagnosis.classify import STATED, Decision, decide, declined_over_wording
from diagnosis.findings import AgentTrace, Cause
from diagnosis.manuals import Manuals, SourceIndex
from diagnosis.models import Diagnosis
from diagnosis.probes import ask_again, began, in_manuals_words, probe, tuning_version_at
from evals.domain.outcomes import AlertType, Change, Outcome
from evals.domain.run_findings import FindingKind, RunFinding
from evals.models import Alert, Result, Run
from evals.targets.store import BUILTIN
from integrations.chat import has_chat_model
from jobs.leases import work_through
from jobs.models import Task
from jobs.queue import Job
from jobs.tasks import Work, all_or_nothing
from knowledge.models import Document
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

BATCH = 50
# Queueing more than this many takes too long for a page.
QUICK_FAILURES = 2000
_WORTH_ASKING = (Cause.FAULT_CODE, Cause.ONTOLOGY, Cause.RETRIEVAL, Cause.UNKNOWN)
# What a finding of the run says of a query that it explains. A new edition may be right or wrong.
CAUSE_OF_FINDING = {
    FindingKind.NEW_EDITION: Cause.UNKNOWN,
    **dict.fromkeys((FindingKind.DOCUMENT_GONE, FindingKind.DOCUMENT_NEW, FindingKind.SOURCES), Cause.RETRIEVAL),
    **dict.fromkeys((FindingKind.MODEL, FindingKind.REFUSALS, FindingKind.ANSWER_LENGTH), Cause.GENERATION),
    FindingKind.LATENCY: Cause.INFRASTRUCTURE,
}
# These rest on the manual's own text or on an error, which a finding doesn't overrule.
_PROVEN = (Cause.WRONG_EXPECTATION, Cause.CONFLICT, Cause.INFRASTRUCTURE)

JOB = Job("diagnoses", lanes=8)
ACTOR = "regression"


def failures(run: Run) -> QuerySet[Result]:
    return run.results.filter(Q(outcome__in=[Outcome.FAILED, Outcome.ERROR]) | Q(change=Change.REGRESSION))


def findings_by_query(run: Run) -> dict[UUID, RunFinding]:
    """Empty for the built-in assistant: the probes see inside it, and so can say more."""
    findings = [] if run.target == BUILTIN else run.summary.findings
    return {query_id: finding for finding in findings for query_id in finding.query_ids}


@transaction.atomic
def request_diagnoses(*, run: Run, actor: str, result: Result | None = None) -> int:
    """Queues a new diagnosis of each of the run's failures, or of `result` alone. Returns how many."""
    run.require_complete()
    chosen = failures(run).filter(pk=result.pk) if result else failures(run)
    if not (rows := list(chosen.values_list("pk", "query_id"))):
        raise Refused("Nothing failed here, so there is nothing to diagnose.")
    settled = Diagnosis.objects.filter(result__in=chosen).exclude(state=Diagnosis.State.WAITING)
    settled.update(state=Diagnosis.State.WAITING, attempts=0, due_at=Now(), requested_by=actor, requested_at=Now())
    _queue(run.namespace_id, rows, actor)
    JOB.enqueue()
    return len(rows)


@all_or_nothing("Listing the failures")
def _request_all(task: Task) -> str:
    count = request_diagnoses(run=Run.named(task.arguments["run"]), actor=task.requested_by)
    return f"A worker will diagnose {counted(count, 'failure')}."


REQUEST_ALL = "diagnoses.request"
TASKS: dict[str, Work] = {REQUEST_ALL: _request_all}


def diagnose_due() -> None:
    with across_namespaces():
        alerts = list(Alert.objects.filter(type=AlertType.REGRESSION, resolved_at=None).select_related("namespace"))
    for alert in alerts:
        with within(alert.namespace):
            new = Result.objects.filter(run=alert.run_id, change=Change.REGRESSION, diagnosis=None)
            _queue(alert.namespace_id, new.values_list("pk", "query_id"), ACTOR)
    work_through(JOB, Diagnosis, _diagnose_queued)


def diagnose_run(*, namespace: Namespace, run: Run, actor: str, again: bool = False) -> list[Diagnosis]:
    """A diagnosis of each failure. A stored one is reused, unless a document has changed since or `again` is set."""
    run.require_complete()
    stored = Diagnosis.objects.filter(result__in=failures(run))
    kept = stored.none() if again else stored.filter(state=Diagnosis.State.DONE)
    if changed_at := Document.objects.aggregate(last=Max("changed_at"))["last"]:
        kept = kept.filter(finished_at__gt=changed_at)
    due = list(failures(run).exclude(pk__in=kept.values("result")).values_list("pk", flat=True))
    if due:
        diagnostician = _Diagnostician(namespace, run)
        for start in range(0, len(due), BATCH):
            results = run.results.filter(pk__in=due[start : start + BATCH]).select_related("revision")
            diagnostician.diagnose(list(results), actor=actor)
    return list(stored.select_related("query").order_by("result__revision_id"))


class _Diagnostician:
    """Diagnoses results of one run, under the tuning that was in force when it began."""

    def __init__(self, namespace: Namespace, run: Run) -> None:
        self.namespace, self.run = namespace, run
        self.manuals = Manuals(namespace, tuning_version_at(began(run)))
        self.source_index = SourceIndex(self.manuals)
        self.explained = findings_by_query(run)

    def diagnose(self, results: Sequence[Result], *, actor: str) -> None:
        decisions = {result: decide(probe(result, self.manuals, self.source_index)) for result in results}
        explained = {
            result: _in_light_of(self.explained[result.query_id], decisions.pop(result))
            for result in results
            if result.query_id in self.explained
        }
        decisions |= self._decide_after_rewording(decisions)
        traces = self._consult_agent(decisions) if has_chat_model() else {}
        for result, decision in (decisions | explained).items():
            done = {
                "root_cause": decision.cause,
                "evidence": "\n".join(" ".join(line.split()) for line in decision.evidence),
                "probed": decision.findings.model_dump(mode="json", exclude_defaults=True),
                "trace": traces[result].model_dump(mode="json") if result in traces else None,
                "state": Diagnosis.State.DONE,
                "finished_at": timezone.now(),
                "lease": None,
                "error": "",
            }
            new = {"namespace": self.namespace, "query_id": result.query_id, "requested_by": actor}
            Diagnosis.objects.update_or_create(result=result, defaults=done, create_defaults=done | new)

    def _decide_after_rewording(self, decisions: dict[Result, Decision]) -> dict[Result, Decision]:
        asks = {}
        for result, decision in decisions.items():
            miss, spec = decision.findings.miss, result.revision.spec
            if not miss or not miss.stated_in or miss.kind not in (*STATED, "source"):
                continue
            if decision.cause in _WORTH_ASKING or declined_over_wording(miss, decision.findings):
                query = in_manuals_words(self.manuals, spec, decision.findings.missing_terms, miss.stated_in[0])
                asks[result] = (spec.changed(query=query), miss)
        decided = {}
        for result, reworded in zip(asks, ask_again(self.run, list(asks.values())), strict=True):
            findings = decisions[result].findings
            misses = (asks[result][1].model_copy(update={"reworded": reworded}), *findings.misses[1:])
            decided[result] = decide(findings.model_copy(update={"misses": misses}))
        return decided

    def _consult_agent(self, decisions: dict[Result, Decision]) -> dict[Result, AgentTrace]:
        """Lets the agent work on the results that it can help with, and updates `decisions` in place."""
        others = Diagnosis.objects.filter(result__run=self.run, trace__isnull=False).exclude(result__in=decisions)
        chosen_results = [result for result, decision in decisions.items() if agent.can_help(decision)]
        chosen_results = chosen_results[: max(agent.MAX_CASES_A_RUN - others.count(), 0)]
        toolboxes = [Toolbox(result, decisions[result], self.manuals, self.source_index) for result in chosen_results]
        traces = agent.consult(self.namespace, toolboxes)
        decisions.update((tools.result, tools.decision) for tools in toolboxes)
        return dict(zip(chosen_results, traces, strict=True))


def _in_light_of(finding: RunFinding, decision: Decision) -> Decision:
    """The query passed before the change, so its wording or a gap in our copy of the manuals is not why it fails."""
    check, *rest = decision.evidence
    cause = decision.cause if decision.cause in _PROVEN else CAUSE_OF_FINDING[finding.kind]
    if cause != decision.cause or cause is Cause.UNKNOWN:
        rest = list(decision.findings.changes)
    if cause is Cause.UNKNOWN:
        rest.append("To settle it: Read the new text. If it is right, update the query to expect it.")
    return replace(decision, cause=cause, evidence=(check, finding.message, *rest))


def _queue(namespace_id: int, results: Iterable[tuple[int, UUID]], actor: str) -> None:
    rows = [
        Diagnosis(namespace_id=namespace_id, result_id=result_id, query_id=query_id, requested_by=actor)
        for result_id, query_id in results
    ]
    Diagnosis.objects.bulk_create(rows, ignore_conflicts=True, batch_size=1000)


def _diagnose_queued(diagnosis: Diagnosis) -> None:
    result = diagnosis.result
    if not failures(result.run).filter(pk=result.pk).exists():
        raise Refused("A reviewer has passed this result since, so there is nothing to diagnose.")
    _Diagnostician(diagnosis.namespace, result.run).diagnose([result], actor=diagnosis.requested_by)
