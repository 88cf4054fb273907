"""The job that follows up a reported query: groups it with one that asks the same, or suggests facts for it."""

from django.db import transaction
from django.db.models import F, OuterRef, Q, Subquery
from django.db.models.functions import Now

from evals.domain.spec import Status
from integrations.provider import ModelUnavailable
from jobs.leases import work_through
from jobs.queue import Job
from knowledge.assistant import choose, extract
from knowledge.models import Chunk, SearchIndex
from knowledge.search.searcher import MAX_QUERY_CHARS, search
from sampling.models import Candidate, Complaint, Origin
from sampling.paraphrases import group
from sampling.suggestions import facts_in
from tenants.scoping import across_namespaces

JOB = Job("feedback")


def follow_up() -> None:
    _reopen_outdated()
    work_through(JOB, Complaint, _group_or_suggest)


def _reopen_outdated() -> None:
    """Queues again the complaints in the inbox whose suggestions are older than the documents."""
    with across_namespaces():
        latest = SearchIndex.objects.filter(namespace=OuterRef("namespace")).values("vectors_stamp")
        done = Complaint.objects.filter(state=Complaint.State.DONE, query__status=Status.PENDING)
        indexed = done.annotate(latest=Subquery(latest)).filter(latest__isnull=False)
        outdated = indexed.filter(Q(stamp=None) | ~Q(stamp=F("latest")))
        outdated.update(state=Complaint.State.WAITING, due_at=Now(), attempts=0)


def _group_or_suggest(complaint: Complaint) -> None:
    try:
        if not complaint.space:
            group(complaint)
        if complaint.query.status == Status.PENDING:
            _suggest_facts(complaint)
    except ModelUnavailable as error:
        complaint.fail(str(error))


def _suggest_facts(complaint: Complaint) -> None:
    """Cites the passage that answers the question, and suggests facts. Raises `Refused` if search can't be used."""
    question = complaint.query.full_question[:MAX_QUERY_CHARS]
    stamp = SearchIndex.objects.values_list("vectors_stamp", flat=True).first()
    chunk, facts = None, []
    if stamp and (best := choose(found := search(question, namespace=complaint.namespace))):
        chunk = Chunk.objects.get(pk=best.pk or 0)
        # The first paragraph of an extract is its heading.
        facts = facts_in(extract(best, found).partition("\n\n")[2], source=chunk.text, question=question)
    with transaction.atomic():
        Complaint.objects.filter(pk=complaint.pk).update(suggestions=facts, stamp=stamp)
        candidate = Candidate.objects.select_for_update().get(query=complaint.query)
        if chunk:
            candidate.cite(chunk)
        elif candidate.origin == Origin.FEEDBACK:
            candidate.drop_source()
        candidate.save()
