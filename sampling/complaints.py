"""The job that follows up a reported query: groups it with one that asks the same, or suggests facts for it."""

from collections import Counter
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.db.models import Q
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

JOB = Job("feedback")

# How many of one namespace's complaints are followed up before the other namespaces have their turn.
SHARE = 20
RETRY_AFTER = timedelta(minutes=10)


def follow_up() -> None:
    _reopen_outdated()
    _reopen_failed()
    work_through(JOB, Complaint, partial(_group_or_suggest, indexed=set(), taken=Counter()))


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


def _give_way(namespace: Namespace) -> None:
    """Sends the namespace's complaints to the back of the queue, if another's are in it."""
    is_due = Q(state=Complaint.State.WAITING, due_at__lte=Now(), lease=None)
    with across_namespaces():
        others_wait = Complaint.objects.filter(is_due).exclude(namespace=namespace).exists()
    if others_wait:
        Complaint.objects.filter(is_due).update(due_at=Now())


def _group_or_suggest(complaint: Complaint, *, indexed: set[int], taken: Counter[int]) -> None:
    """For this turn of the job: the namespaces whose queries are `indexed`, and the complaints `taken` of each."""
    if taken[complaint.namespace_id] % SHARE == 0:
        _give_way(complaint.namespace)
    taken[complaint.namespace_id] += 1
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
