"""Calibration: searches for the namespace's queries under each question weight, and saves the best to the tuning.

A worker calibrates when a person asks, and automatically after hypothetical questions are generated.
"""

from datetime import datetime, timedelta
from functools import lru_cache

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

import facts
from core.errors import Refused
from diagnosis.models import Calibration
from diagnosis.question_weight import WEIGHTS, WeightChoice, choose_weight
from evals.domain.replies import Source
from evals.domain.spec import RUNS_NIGHTLY, QuerySpec, alternatives
from evals.grading.sources import rank_of
from evals.models import Query
from jobs.leases import LeaseLost, cancel, stop_if_lost, work_through
from jobs.queue import Job
from knowledge.models import DraftedChunk, QuestionRequest
from knowledge.search.index import current_questions
from knowledge.search.ranking import Hit, SearchResults
from knowledge.search.searcher import MAX_QUERY_CHARS, Searcher
from knowledge.tuning.versions import change_tuning, current_tuning
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

MAX_QUERIES = 1000
# A query generated from a chunk resembles that chunk's questions too much to be a fair test.
WRITTEN_BY_PEOPLE = ("manual", "import", "feedback")

_read = lru_cache(maxsize=256)(facts.read)

JOB = Job("calibration", lanes=4)
ACTOR = "calibration"
# No row shows that question generation is still running, so a pause this long counts as its end.
QUIET_PERIOD = timedelta(minutes=1)


@transaction.atomic
def request_calibration(*, namespace: Namespace, actor: str) -> None:
    _require_questions()
    namespace.lock()
    if not Calibration.objects.filter(state=Calibration.State.WAITING).exists():
        Calibration.objects.create(namespace=namespace, requested_by=actor)
    JOB.enqueue()


@transaction.atomic
def cancel_calibration(*, namespace: Namespace, actor: str) -> None:
    if not cancel(Calibration.objects.all(), actor=actor):
        raise Refused("The calibration has ended already.")
    audit.record(namespace=namespace, actor=actor, action="calibration.cancelled", summary="Stopped the calibration.")


def calibrate_due() -> None:
    with across_namespaces():
        drafted = dict(DraftedChunk.objects.values_list("namespace").annotate(Max("at")))
    for namespace in Namespace.objects.filter(pk__in=drafted):
        with within(namespace), JOB.skipping_if_failed(f"Requesting a calibration in {namespace.slug}"):
            if _is_due(drafted[namespace.pk]):
                request_calibration(namespace=namespace, actor=ACTOR)
    work_through(JOB, Calibration, _calibrate_requested)


def calibrate_now(*, namespace: Namespace, actor: str) -> WeightChoice:
    started = timezone.now()
    choice = calibrate(namespace=namespace, actor=actor)
    Calibration.objects.create(
        namespace=namespace,
        requested_by=actor,
        requested_at=started,
        state=Calibration.State.DONE,
        finished_at=timezone.now(),
        result=choice.model_dump(),
    )
    return choice


def calibrate(*, namespace: Namespace, actor: str, held: Calibration | None = None) -> WeightChoice:
    _require_questions()
    checkable = _own_queries().filter(content__has_any_keys=["expected_facts", "expected_sources"])
    specs = [query.spec for query in checkable.order_by("-created_at", "id")[:MAX_QUERIES]]
    searcher, tuning = Searcher(namespace), current_tuning().tuning
    texts = [spec.full_question[:MAX_QUERY_CHARS] for spec in specs]
    ranks = {}
    for weight in WEIGHTS:
        stop_if_lost()
        searches = searcher.search_many(texts, tuning=tuning.but(question_weight=weight))
        ranks[weight] = [_rank(spec, found) for spec, found in zip(specs, searches, strict=True)]
    choice = choose_weight(ranks, k=tuning.retrieval.top_k)
    if choice.weight is not None:
        with transaction.atomic():
            # Read again under the lock, so that an edit made meanwhile is kept.
            namespace.lock()
            if held and not held.renew():
                raise LeaseLost
            version, tuning = current_tuning()
            chosen = tuning.but(question_weight=choice.weight)
            reason = f"Calibration. {choice.verdict}"
            change_tuning(namespace=namespace, tuning=chosen, expected_version=version, actor=actor, reason=reason)
    return choice


def _own_queries() -> QuerySet[Query]:
    return Query.objects.filter(status__in=RUNS_NIGHTLY, origin__in=WRITTEN_BY_PEOPLE)


def _require_questions() -> None:
    if not current_questions().exists():
        raise Refused("There are no hypothetical questions to measure. Generate them first.")


def _rank(spec: QuerySpec, found: SearchResults) -> int | None:
    return next((hit.rank for hit in found.hits if _answers_query(spec, hit)), None)


def _answers_query(spec: QuerySpec, hit: Hit) -> bool:
    """True if the hit is an expected source or states half the facts. A document counts only if there are no facts."""
    names = [Source(chunk_id=hit.given_id, title=hit.title), Source(title=hit.title.rpartition(" > ")[2])]
    if not spec.expected_facts:
        names.append(Source(document_id=hit.document_id, title=hit.document_title))
    if any(rank_of(alternatives(source), names) for source in spec.expected_sources):
        return True
    reading = _read(f"{hit.title}\n\n{hit.text}")
    stated = sum(facts.check_fact(fact, reading, query=spec.full_question).met for fact in spec.expected_facts)
    return 2 * stated >= len(spec.expected_facts) > 0


def _is_due(drafted_at: datetime) -> bool:
    if timezone.now() - drafted_at < QUIET_PERIOD or QuestionRequest.objects.filter(state="waiting").exists():
        return False
    if (last := Calibration.objects.first()) and last.requested_at > drafted_at:
        had_too_few = last.outcome is not None and last.outcome.weight is None
        if not had_too_few or not _own_queries().filter(updated_at__gt=last.requested_at).exists():
            return False
    return current_questions().exists()


def _calibrate_requested(calibration: Calibration) -> None:
    choice = calibrate(namespace=calibration.namespace, actor=calibration.requested_by, held=calibration)
    Calibration.objects.filter(pk=calibration.pk).update(result=choice.model_dump())
