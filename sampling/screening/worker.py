"""The screening job. It takes the namespaces in turn, and screens an even sample of each within its daily budget."""

import logging
import math
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial

from django.db import DatabaseError, transaction
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Now
from django.utils import timezone

from core.errors import Refused
from core.text import one_line
from evals.domain.replies import Source
from evals.domain.spec import normalise
from facts.entailment import Entail, NoModel
from integrations.embeddings import Vectors, embed
from integrations.entailment import client
from integrations.provider import ModelUnavailable
from jobs import queue
from jobs.leases import Lease, work_through
from jobs.queue import Job
from knowledge.models import Chunk
from knowledge.search.searcher import Searcher
from sampling.models import Flag, Screening, Topic, Turn
from sampling.screening import cards, topics, totals
from sampling.screening.flags import Exchange, Suspicion, suspect
from sampling.similarity import conflict, is_near, is_related
from sampling.suggestions import without_greeting
from sampling.wordings import index_queries, index_topics, notice_other_size
from tenants.models import Namespace
from tenants.scoping import across_namespaces

logger = logging.getLogger(__name__)

JOB = Job("screening", lanes=2)

DEFAULT_BUDGET = 2000
DAY = timedelta(days=1)
# The share of the budget that may be spent at once. The rest is released evenly over the day.
HEAD_START = 0.1
# How long one namespace keeps the worker before the next has it, and the most turns that it screens meanwhile.
SHARE_S = 5.0
SHARE_TURNS = 200
BATCH = 10
SUM_UP_EVERY = timedelta(minutes=1)
# A question counts as asked again only this soon after the first.
ASKED_AGAIN_WITHIN = timedelta(minutes=30)
REASON_CHARS = 1000


def screen_due() -> None:
    _open()
    # Many people get the same answer, so the model is often asked the same.
    work_through(JOB, Screening, partial(_take_turn, entail=lru_cache(maxsize=4096)(client.entail)))


def budget_of(namespace: Namespace) -> int:
    return DEFAULT_BUDGET if namespace.daily_screening_budget is None else namespace.daily_screening_budget


def released(budget: int, now: datetime) -> int:
    """How much of the day's budget may have been spent by now."""
    elapsed = now - now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return min(budget, math.ceil(budget * (HEAD_START + elapsed / DAY)))


def _open() -> None:
    """Queues each namespace that has turns, or has topics whose turns may have expired."""
    with across_namespaces():
        has_turns, has_topics = (Exists(model.objects.filter(namespace=OuterRef("pk"))) for model in (Turn, Topic))
        busy = list(Namespace.objects.filter(has_turns | has_topics))
        Screening.objects.bulk_create([Screening(namespace=namespace) for namespace in busy], ignore_conflicts=True)
        resting = Screening.objects.filter(~Q(state=Screening.State.WAITING), namespace__in=busy)
        resting.update(state=Screening.State.WAITING, due_at=Now(), attempts=0)


def _take_turn(screening: Screening, *, entail: Entail) -> None:
    try:
        is_done = _screen_share(screening, entail)
    except (NoModel, Refused) as error:
        # The turns wait for the next tick. Traffic is still counted, and topics still expire.
        screening.fail(str(error), permanent=True)
        _count(screening.namespace)
        return
    if is_done or not screening.summed_at or timezone.now() - screening.summed_at > SUM_UP_EVERY:
        is_done = _sum_up(screening) and is_done
    if not is_done:
        screening.hand_back()


def _screen_share(screening: Screening, entail: Entail) -> bool:
    """True if no more turns may be screened now."""
    namespace, now, deadline = screening.namespace, timezone.now(), time.monotonic() + SHARE_S
    if screening.day != (today := now.astimezone(UTC).date()):
        screening.day, screening.spent = today, 0
    room = released(budget_of(namespace), now) - screening.spent if namespace.is_active else 0
    # A key is a hash, so the lowest keys of the last day are an even sample of it, whenever each turn came.
    waiting = Turn.objects.filter(screened_at=None, due_at__range=(now - DAY, now)).order_by("key")
    ids = list(waiting.values_list("pk", flat=True)[: min(room, SHARE_TURNS)]) if room > 0 else []
    if ids:
        # After a change of embedding model, a turn must still meet the topics that came before.
        notice_other_size()
        if not index_topics(namespace):
            return False
    for start in range(0, len(ids), BATCH):
        turns = list(Turn.objects.filter(pk__in=ids[start : start + BATCH]).order_by("key"))
        for turn, exchange, vector in _exchanges(namespace, turns):
            if not _screen(screening, turn, exchange, vector, entail):
                return False
            if time.monotonic() > deadline or queue.stopping():
                return False
    return len(ids) < SHARE_TURNS


def _exchanges(namespace: Namespace, turns: list[Turn]) -> Iterator[tuple[Turn, Exchange, Vectors]]:
    """Sets each turn's `earlier_answer` too."""
    questions = [topics.question_of(turn) for turn in turns]
    has_manuals = Chunk.objects.filter(is_current=True).exists()
    searches = Searcher(namespace).search_many(questions) if has_manuals else [None] * len(turns)
    for turn, question, vector, found in zip(turns, questions, embed(questions), searches, strict=True):
        before, turn.earlier_answer = _previous(turn) if topics.stands_alone(turn) else ("", "")
        is_again = _is_asked_again(turn, without_greeting(before), question, vector)
        sources = tuple(Source(**source) for source in turn.sources)
        yield turn, Exchange(question, turn.answer, sources, found, one_line(before, 300) if is_again else ""), vector


def _is_asked_again(turn: Turn, before: str, question: str, vector: Vectors) -> bool:
    if not before or normalise(before) == normalise(question):
        return False
    cosine = float(embed([before])[0] @ vector)
    if normalise(turn.answer) == normalise(turn.earlier_answer):
        return is_related(before, question, cosine) and not conflict(before, question)
    return is_near(before, question, cosine)


def _previous(turn: Turn) -> tuple[str, str]:
    """The question that the person asked just before, and its answer."""
    if asked := topics.earlier_questions(turn):
        last = turn.history[-1]
        return asked[-1], last["content"] if isinstance(last, dict) and last["role"] == "assistant" else ""
    if not turn.session:
        return "", ""
    session = Turn.objects.filter(session=turn.session, at__gte=turn.at - ASKED_AGAIN_WITHIN, at__lt=turn.at)
    return session.exclude(session="").order_by("-at").values_list("query", "answer").first() or ("", "")


def _screen(screening: Screening, turn: Turn, exchange: Exchange, vector: Vectors, entail: Entail) -> bool:
    """False if another worker has taken the namespace over."""
    found: Suspicion | None = None
    try:
        found = suspect(exchange, entail)
    except (NoModel, DatabaseError):
        raise
    except Exception:
        # Or this turn would stand first in line for a day.
        logger.exception("Turn %s could not be read, so it is not flagged", turn.pk)
    flag = found.flag.value if found else ""
    with transaction.atomic():
        screening.spent += 1
        if not Lease(screening, screening.lease).write(day=screening.day, spent=screening.spent):
            return False
        # A late span may have changed the turn meanwhile.
        unchanged = Turn.objects.filter(pk=turn.pk, due_at=turn.due_at)
        if unchanged.select_for_update().exists():
            if turn.topic_id:
                Topic.objects.filter(pk=turn.topic_id).update(is_counted=False)
            unchanged.update(
                screened_at=timezone.now(),
                topic=topics.topic_for(screening.namespace, exchange.question, vector),
                flag=flag,
                is_firm=bool(found and found.is_firm),
                reason=one_line(found.reason, REASON_CHARS) if found else "",
                earlier_answer=turn.earlier_answer if flag == Flag.ASKED_AGAIN else "",
            )
            totals.count_screened(turn, flag)
    return True


def _sum_up(screening: Screening) -> bool:
    """Brings the totals, topics, cards and coverage up to date. False if there is more to do."""
    namespace = screening.namespace
    counted = _count(namespace)
    # A topic must meet every query before it may make a new one.
    if not (index_queries(namespace) and index_topics(namespace)):
        return False
    for topic in counted:
        if not topic.query_id and cards.deserves_card(topic):
            try:
                cards.make_card(topic=topic)
            except ModelUnavailable:
                raise
            except Refused:
                # Or this topic would keep all later ones from their cards.
                logger.warning("Topic %s can't be made a query, so it has no card", topic.pk)
    Topic.objects.filter(pk__in=[topic.pk for topic in counted]).update(is_counted=True)
    is_done = topics.match_golden() and not Topic.objects.filter(is_counted=False).exists()
    if is_done:
        Lease(screening, screening.lease).write(summed_at=timezone.now())
    return is_done


def _count(namespace: Namespace) -> list[Topic]:
    """The part of summing up that needs no model. Returns the topics that were counted."""
    totals.count_arrivals(namespace)
    topics.notice_expiry()
    counted = topics.recount(list(Topic.objects.filter(is_counted=False).order_by("oldest_at")[: topics.BATCH]))
    cards.withdraw_expired(namespace)
    return counted
