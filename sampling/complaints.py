"""The job that follows up a reported query: groups it with one that asks the same, or suggests facts for it."""

from datetime import timedelta
from functools import partial

from django.db import transaction
from django.db.models.functions import Now

from evals.domain.spec import Status
from integrations.provider import ModelUnavailable
from jobs.leases import work_through
from jobs.queue import Job
from knowledge.models import Chunk
from knowledge.search.searcher import MAX_QUERY_CHARS, search
from sampling.models import Candidate, Complaint, Origin
from sampling.paraphrases import group
from sampling.suggestions import manuals_stamp, suggest, without_greeting
from sampling.wordings import index_queries
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

JOB = Job("feedback", lanes=2)

RETRY_AFTER = timedelta(minutes=10)


def follow_up() -> None:
    _reopen_outdated()
    _reopen_failed()
    work_through(JOB, Complaint, partial(_group_or_suggest, indexed=set()))


def _reopen_outdated() -> None:
    """Queues again the complaints in the inbox whose suggestions are older than the documents."""
    settled = {"state": Complaint.State.DONE, "query__status": Status.PENDING}
    with across_namespaces():
        reported = set(Complaint.objects.filter(**settled).values_list("namespace", flat=True).distinct())
    for namespace in Namespace.objects.filter(pk__in=reported):
        with within(namespace):
            if stamp := manuals_stamp():
                outdated = Complaint.objects.filter(**settled).exclude(stamp=stamp)
                outdated.update(state=Complaint.State.WAITING, due_at=Now(), attempts=0)


def _reopen_failed() -> None:
    """What stopped them may have been put right, such as documents that awaited `reindex`."""
    with across_namespaces():
        failed = Complaint.objects.filter(state=Complaint.State.FAILED, finished_at__lt=Now() - RETRY_AFTER)
        failed.filter(query__status=Status.PENDING).update(state=Complaint.State.WAITING, due_at=Now(), attempts=0)


def _group_or_suggest(complaint: Complaint, *, indexed: set[int]) -> None:
    """`indexed` holds the namespaces whose queries this turn of the job has indexed."""
    try:
        if not complaint.space:
            if complaint.namespace_id not in indexed and not index_queries(complaint.namespace):
                complaint.hand_back()
                return
            indexed.add(complaint.namespace_id)
            group(complaint)
        if complaint.query.status == Status.PENDING:
            _suggest_facts(complaint)
    except ModelUnavailable as error:
        complaint.fail(str(error))


def _suggest_facts(complaint: Complaint) -> None:
    """Cites the passage that answers the question, and suggests facts. Raises `Refused` if search can't be used."""
    question, stamp = without_greeting(complaint.query.full_question[:MAX_QUERY_CHARS]), manuals_stamp()
    found = suggest(search(question, namespace=complaint.namespace)) if stamp else None
    with transaction.atomic():
        Complaint.objects.filter(pk=complaint.pk).update(suggestions=found.facts if found else [], stamp=stamp)
        reported = Candidate.objects.filter(query=complaint.query, origin__in=[Origin.FEEDBACK, Origin.TRAFFIC])
        for candidate in reported.select_for_update():
            if found:
                candidate.cite(Chunk.objects.get(pk=found.hit.pk or 0))
            else:
                candidate.drop_source()
            candidate.save()
