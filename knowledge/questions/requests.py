"""Has a worker generate questions."""

import time

from django.db import transaction

from knowledge.models import QuestionRequest
from knowledge.questions.generating import check_ready, generate_questions, start_over
from tenants import audit, work
from tenants.leases import work_through
from tenants.models import Namespace

JOB = "knowledge.questions.requests.generate_due"
# Short, so that one namespace's long manual doesn't keep the others waiting.
TURN_S = 60.0


@transaction.atomic
def request_questions(*, namespace: Namespace, actor: str, doc_id: str = "", force: bool = False) -> None:
    check_ready(namespace, doc_id)
    if force:
        start_over(doc_id)
    request = QuestionRequest.objects.create(namespace=namespace, doc_id=doc_id, requested_by=actor)
    summary = f"{request}, afresh" if force else str(request)
    audit.record(namespace=namespace, actor=actor, action="questions.requested", summary=summary)
    work.enqueue(JOB)


def generate_due() -> None:
    work_through(JOB, QuestionRequest, _take_turn)


def _take_turn(request: QuestionRequest) -> None:
    deadline = time.monotonic() + TURN_S
    tally = generate_questions(
        namespace=request.namespace,
        doc_id=request.doc_id,
        should_stop=lambda: work.stopping() or time.monotonic() > deadline,
    )
    is_cut_short = tally.done + tally.failed < tally.total
    if is_cut_short and (tally.done or not tally.failed):
        request.hand_back()
    elif tally.failed:
        request.fail(tally.failure)
