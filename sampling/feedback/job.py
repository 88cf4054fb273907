"""The job that follows a thumbs-down: group its query with a paraphrase, or else suggest facts for it."""

from django.db.models import F, OuterRef, Q, Subquery
from django.db.models.functions import Now

from evals.queries.spec import Status
from integrations.provider.client import ModelUnavailable
from knowledge.models import SearchIndex
from sampling.feedback.grouping import group
from sampling.feedback.suggesting import suggest
from sampling.models import Complaint
from tenants.leases import work_through
from tenants.scoping import across_namespaces

JOB = "sampling.feedback.job.follow_up"


def follow_up() -> None:
    _reopen_outdated()
    work_through(JOB, Complaint, _follow_up)


def _reopen_outdated() -> None:
    """Those still in the inbox, whose suggestions are older than the documents."""
    with across_namespaces():
        latest = SearchIndex.objects.filter(namespace=OuterRef("namespace")).values("vectors_stamp")
        done = Complaint.objects.filter(state=Complaint.State.DONE, query__status=Status.PENDING)
        indexed = done.annotate(latest=Subquery(latest)).filter(latest__isnull=False)
        outdated = indexed.filter(Q(stamp=None) | ~Q(stamp=F("latest")))
        outdated.update(state=Complaint.State.WAITING, due_at=Now(), attempts=0)


def _follow_up(complaint: Complaint) -> None:
    try:
        if not complaint.space:
            group(complaint)
        if complaint.query.status == Status.PENDING:
            suggest(complaint)
    except ModelUnavailable as error:
        complaint.fail(str(error))
