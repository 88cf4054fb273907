"""Topics: puts each screened turn in one, keeps their counts true, and finds the golden query that is near each."""

from collections import Counter

import numpy as np
from django.db import transaction
from django.db.models import Count, Min, Q, QuerySet

from core.database import in_pages
from evals.domain.spec import Status, digest
from facts.follow_ups import in_context, is_follow_up
from integrations.embeddings import Vectors, model_name
from knowledge.search.searcher import MAX_QUERY_CHARS
from sampling import wordings
from sampling.models import ASKER, Topic, Turn, Wording
from sampling.similarity import is_near, near_threshold
from sampling.suggestions import without_greeting
from tenants.models import Namespace

BATCH = 500


def earlier_questions(turn: Turn) -> list[str]:
    said = (one if isinstance(one, str) else one["role"] == "user" and one["content"] for one in turn.history)
    return [question for question in said if question]


def stands_alone(turn: Turn) -> bool:
    return not (turn.history and is_follow_up(turn.query))


def question_of(turn: Turn) -> str:
    """The turn's query with no greeting and, if it leans on the conversation, what it is about."""
    query = without_greeting(turn.query)
    return query if stands_alone(turn) else in_context(query, earlier_questions(turn))[:MAX_QUERY_CHARS]


def topic_for(namespace: Namespace, question: str, vector: Vectors) -> int:
    """The id of the nearest topic, or of a new one. Only a topic's first vector is compared, so topics don't drift."""
    for wording, cosine in wordings.nearest(namespace, wordings.Kind.TOPIC, question, vector):
        if wording.topic_id and is_near(question, wording.question, cosine):
            Topic.objects.filter(pk=wording.topic_id, is_counted=True).update(is_counted=False)
            return wording.topic_id
    topic = Topic.objects.create(namespace=namespace, question=question)
    wordings.add(namespace, question, vector, topic=topic)
    return topic.pk


def turns_of(topic: Topic) -> QuerySet[Turn]:
    return Turn.objects.filter(topic=topic)


def notice_expiry() -> None:
    """Marks the topics that have lost turns. The oldest turns are always deleted first."""
    oldest = Turn.objects.aggregate(at=Min("received_at"))["at"]
    (Topic.objects.filter(oldest_at__lt=oldest) if oldest else Topic.objects.all()).update(is_counted=False)


def recount(topics: list[Topic]) -> list[Topic]:
    """Deletes those that have no turn left, and returns the rest. The caller sets `is_counted`."""
    turns = Turn.objects.filter(topic__in=topics)
    counts = turns.values_list("topic").annotate(
        Count("pk"), people=Count(ASKER, distinct=True), bad=Count("pk", filter=~Q(flag="")), at=Min("received_at")
    )
    counted = {pk: values for pk, *values in counts}
    asked: dict[int | None, Counter[str]] = {pk: Counter() for pk in counted}
    for turn in in_pages(turns.only("topic", "query", "history").order_by("pk"), 2000):
        asked.get(turn.topic_id, Counter())[question_of(turn)] += 1
    kept = [topic for topic in topics if asked.get(topic.pk)]
    embedded = Wording.objects.filter(topic__in=kept).values_list("pk", "topic", "question")
    expired = [pk for pk, topic_id, question in embedded if question not in asked[topic_id]]
    with transaction.atomic():
        # An expired turn's words must not live on in the index, nor as the topic's name. `index_topics` fills the gap.
        Wording.objects.filter(pk__in=expired).delete()
        Topic.objects.filter(pk__in=[topic.pk for topic in topics if not asked.get(topic.pk)]).delete()
        for topic in kept:
            topic.turns, topic.people, topic.flagged, topic.oldest_at = counted[topic.pk]
            topic.question = asked[topic.pk].most_common(1)[0][0]
            topic.save(update_fields=["turns", "people", "flagged", "oldest_at", "question"])
    return kept


def match_golden() -> bool:
    """For a batch of topics, the largest first, finds a golden query near each. True once all are up to date."""
    of_golden = Wording.objects.filter(query__status=Status.GOLDEN, model=model_name()).order_by("pk")
    stamp = digest(list(of_golden.values_list("pk", flat=True)))
    ids = list(Topic.objects.exclude(golden_stamp=stamp).order_by("-turns").values_list("pk", flat=True)[:BATCH])
    if not ids:
        return True
    golden, matches = list(of_golden), {}
    # Vectors of another size are another model's, and are made again when a turn is next screened.
    golden = [one for one in golden if len(one.vector) == len(golden[-1].vector)]
    vectors = np.array([one.vector for one in golden], dtype=np.float32)
    for own in Wording.objects.filter(topic__in=ids, model=model_name()) if golden else ():
        if len(own.vector) != vectors.shape[1]:
            continue
        cosines = vectors @ np.array(own.vector, dtype=np.float32)
        close = sorted(np.flatnonzero(cosines >= near_threshold()), key=lambda at: -cosines[at])
        near = (golden[at] for at in close if is_near(own.question, golden[at].question, cosines[at]))
        if match := next(near, None):
            matches[own.topic_id] = match.query_id
    with transaction.atomic():
        Topic.objects.filter(pk__in=ids).update(golden=None, golden_stamp=stamp)
        for topic_id, query_id in matches.items():
            Topic.objects.filter(pk=topic_id or 0).update(golden=query_id)
    return len(ids) < BATCH
