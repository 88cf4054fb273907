"""Turns a topic into a card in the inbox, once its flags are more than noise."""

from collections import Counter
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from pydantic import ValidationError

from core.errors import Refused, explain
from evals.domain.spec import QuerySpec, Status
from evals.domain.summary import wilson_interval
from evals.models import Query, Revision
from evals.queries.store import SAMPLER
from integrations.embeddings import Vectors, embed, model_name
from sampling import complaints, wordings
from sampling.candidates import already_asked, propose
from sampling.models import ASKER, Complaint, Feedback, Flag, Origin, Topic, Turn
from sampling.screening.topics import question_of, stands_alone, turns_of
from sampling.similarity import conflict, is_near, is_related, is_same
from tenants.models import Namespace

# A card needs this many people who met a flag, and a share of the topic's people that is surely above the second
# figure. The entailment model flags about one good answer in ten, so its flags need more than the rules'.
BY_RULES = (2, 0.05)
BY_ANY = (3, 0.2)
# One doubted answer is enough if this many got it and they are surely most of the topic, as with a cached answer.
BY_MOST = (5, 0.5)
WORDINGS_COMPARED = 5
TURNS_READ = 200
CARDS_COMPARED = 20


def deserves_card(topic: Topic) -> bool:
    if topic.flagged < BY_RULES[0]:
        return False
    is_read_by_model = Q(is_firm=False, flag__in=[Flag.UNSUPPORTED, Flag.CONTRADICTS])
    flagged = turns_of(topic).exclude(flag="")
    met = flagged.aggregate(
        firm=Count(ASKER, distinct=True, filter=Q(is_firm=True)),
        plain=Count(ASKER, distinct=True, filter=~is_read_by_model),
        any=Count(ASKER, distinct=True),
        answers=Count("answer", distinct=True, filter=is_read_by_model),
    )
    # The model reads one answer the same way each time, so that answer is one piece of evidence however many got it.
    pieces = min(met["any"], met["plain"] + met["answers"])
    tests = ((met["firm"], met["firm"], *BY_RULES), (pieces, met["any"], *BY_ANY), (met["any"], met["any"], *BY_MOST))
    return any(
        evidence >= least and wilson_interval(people, max(people, topic.people))[0] > share
        for evidence, people, least, share in tests
    )


def make_card(*, topic: Topic, actor: str = SAMPLER) -> Query:
    """The topic's query: one that already asks this, even if it is retired, or else a new pending one with no facts.

    Raises `Refused`.
    """
    if topic.query:
        return topic.query
    latest = turns_of(topic).only("query", "history", "flag", "reason", "is_firm", "sources").order_by("-pk")
    if not (turns := list(latest.exclude(flag="")[:TURNS_READ]) or list(latest[:TURNS_READ])):
        raise Refused("This topic's turns have expired. Add the query by hand, under Queries.")
    alone = Counter(question_of(turn) for turn in reversed(turns) if stands_alone(turn))
    asked = [question for question, _ in alone.most_common(WORDINGS_COMPARED)]
    vectors = embed(asked)
    try:
        spec = QuerySpec(query=asked[0]) if asked else QuerySpec(query=turns[0].query, history=turns[0].history)
    except ValidationError as error:
        raise Refused(f"This topic's question can't be a query: {explain(error)} Add it by hand.") from None
    twin = _card_for_same_fault(turns, asked, vectors)
    with transaction.atomic():
        topic.namespace.lock()
        if not (query := _already_asked(topic, asked, vectors) or twin):
            query, is_new = propose(
                namespace=topic.namespace, spec=spec.changed(type="troubleshooting"), origin=Origin.TRAFFIC, actor=actor
            )
            if is_new:
                Complaint.objects.create(
                    namespace=topic.namespace, query=query, question=query.text, space=model_name()
                )
                if asked:
                    wordings.add(topic.namespace, query.text, vectors[0], query=query)
                complaints.JOB.enqueue()
        Topic.objects.filter(pk=topic.pk).update(query=query)
    return query


@transaction.atomic
def withdraw_expired(namespace: Namespace) -> None:
    """Deletes the cards that screening made and nobody touched, once no flagged turn or thumbs-down is behind them."""
    this = OuterRef("pk")
    expired = Query.objects.filter(
        Exists(Revision.objects.filter(query=this, actor=SAMPLER)),
        ~Exists(Turn.objects.exclude(flag="").filter(topic__query=this)),
        ~Exists(Feedback.objects.filter(query=this)),
        ~Exists(Complaint.objects.filter(grouped_with=this)),
        origin=Origin.TRAFFIC,
        status=Status.PENDING,
        version=1,
    )
    # Or each tick would wait for a namespace that is importing, and so would the namespaces behind it.
    if expired.exists():
        namespace.lock()
        expired.delete()


def _already_asked(topic: Topic, asked: list[str], vectors: Vectors) -> Query | None:
    known = [query for question in asked if (query := already_asked(QuerySpec(query=question)))]
    for question, vector in zip(asked, vectors, strict=True):
        for wording, cosine in wordings.nearest(topic.namespace, wordings.Kind.QUERY, question, vector):
            # Another topic's card stands for all that is near it. Any other query stands only for what it asks.
            is_alike = is_near if wording.query and wording.query.origin == Origin.TRAFFIC else is_same
            if wording.query and is_alike(question, wording.question, cosine):
                known.append(wording.query)
    return min(known, key=lambda query: query.status == Status.RETIRED, default=None)


def _card_for_same_fault(turns: list[Turn], asked: list[str], vectors: Vectors) -> Query | None:
    """One question in very different words makes two topics. They share a card if they go wrong in the same way."""
    if not asked or not turns[0].flag:
        return None
    [(flag, _)] = Counter(turn.flag for turn in turns).most_common(1)
    turn = next(turn for turn in turns if turn.flag == flag)
    source = turn.sources[0].get("text") if turn.sources else None
    carded = Turn.objects.exclude(flag="").filter(
        flag=flag, topic__query__origin=Origin.TRAFFIC, topic__query__status=Status.PENDING
    )
    # A firm contradiction quotes the manual's statement, which says more than a shared passage does.
    same_statement = _questions(carded.filter(reason=turn.reason)) if flag == Flag.CONTRADICTS and turn.is_firm else []
    same_source = _questions(carded.filter(sources__0__text=source)) if source else []
    others = [*same_statement, *((pk, other) for pk, other in same_source if not conflict(asked[0], other))]
    for (pk, other), vector in zip(others, embed([other for _, other in others]), strict=True):
        if is_related(asked[0], other, float(vectors[0] @ vector)):
            return Query.objects.filter(pk=pk).first()
    return None


def _questions(turns: QuerySet[Turn]) -> list[tuple[UUID, str]]:
    alone = turns.exclude(topic__query__content__has_key="history").order_by("topic__query__text")
    return list(alone.values_list("topic__query", "topic__query__text").distinct()[:CARDS_COMPARED])
