"""Finds the queries or topics that are worded like a question, in a time that doesn't grow with their number.

An inverted index on terms and pairs of terms picks a few candidates, and their vectors rank them. A vector index would
lose a small namespace among the rows of a large one, and can't tell a thousand fault codes apart.
"""

from enum import StrEnum
from itertools import combinations

from django.db import connection, transaction
from django.db.models import Exists, F, Func, IntegerField, OuterRef, Q
from django.db.models.functions import Coalesce
from pgvector.django import CosineDistance

from evals.domain.spec import digest
from evals.models import Query
from integrations.embeddings import Vectors, embed, model_name
from knowledge.fact_locations import terms
from sampling.models import Topic, Wording, WordingKey
from sampling.similarity import near_threshold, particulars
from tenants.models import Namespace

# Of a long question, only the longest terms are indexed.
MOST_TERMS = 8
# The latest wordings that are read for one key, and how many of all those are compared by their vectors.
PER_KEY = 40
CANDIDATES = 24
BATCH = 200

# A key that few wordings have says more than one that many have.
_CANDIDATES = f"""
    SELECT wording_id FROM (
        SELECT wording_id, count(*) OVER (PARTITION BY sought) AS holders
        FROM unnest(%s::bigint[]) AS sought, LATERAL (
            SELECT wording_id FROM {WordingKey._meta.db_table} WHERE key = sought ORDER BY wording_id DESC LIMIT %s
        ) AS latest
    ) AS found GROUP BY wording_id ORDER BY sum(1.0 / holders) DESC, wording_id LIMIT %s
"""


class Kind(StrEnum):
    QUERY = "query"
    TOPIC = "topic"


def add(
    namespace: Namespace, question: str, vector: Vectors, *, query: Query | None = None, topic: Topic | None = None
) -> None:
    with transaction.atomic(savepoint=False):
        wording = Wording.objects.create(
            namespace=namespace, query=query, topic=topic, question=question, vector=vector, model=model_name()
        )
        keys = _keys(namespace, Kind.QUERY if query else Kind.TOPIC, question, vector)
        WordingKey.objects.bulk_create(WordingKey(namespace=namespace, wording=wording, key=key) for key in keys)


def nearest(namespace: Namespace, kind: Kind, question: str, vector: Vectors) -> list[tuple[Wording, float]]:
    """The wordings whose vectors are near this one, each with its cosine, the nearest first."""
    with connection.cursor() as cursor:
        cursor.execute(_CANDIDATES, [_keys(namespace, kind, question, vector), PER_KEY, CANDIDATES])
        ids = [pk for [pk] in cursor.fetchall()]
    if not ids:
        return []
    candidates = Wording.objects.filter(pk__in=ids).annotate(distance=CosineDistance("vector", vector))
    near = candidates.filter(distance__lte=1 - near_threshold()).defer("vector").order_by("distance", "pk")
    return [(wording, 1 - wording.distance) for wording in near]


def index_queries(namespace: Namespace) -> bool:
    """Indexes a batch of the queries that are new or reworded. True once all are in. Raises `ModelUnavailable`."""
    # A reported query keeps the wording of its report too, since the next person is likely to use that.
    reported = Coalesce("query__complaint__question", "query__text")
    of_queries = Wording.objects.filter(query__isnull=False).alias(reported=reported)
    is_current = Q(model=model_name()) & (Q(question=F("query__text")) | Q(question=F("reported")))
    of_queries.exclude(is_current).delete()
    is_indexed = Exists(Wording.objects.filter(query=OuterRef("pk"), question=OuterRef("text")))
    # `paraphrases.group` indexes a reported query, once it has compared it with the others.
    missing = Query.objects.filter(~is_indexed).exclude(content__has_key="history").exclude(complaint__space="")
    batch = list(missing.only("text")[:BATCH])
    for query, vector in zip(batch, embed([query.text for query in batch]), strict=True):
        add(namespace, query.text, vector, query=query)
    return len(batch) < BATCH


def index_topics(namespace: Namespace) -> bool:
    """As `index_queries`, for the topics that have no vector by the present model. The largest go first."""
    is_indexed = Exists(Wording.objects.filter(topic=OuterRef("pk"), model=model_name()))
    batch = list(Topic.objects.filter(~is_indexed).order_by("-turns", "pk").only("question")[:BATCH])
    for topic, vector in zip(batch, embed([topic.question for topic in batch]), strict=True):
        with transaction.atomic():
            Wording.objects.filter(topic=topic).delete()
            add(namespace, topic.question, vector, topic=topic)
            Topic.objects.filter(pk=topic.pk).update(golden_stamp="")
    return len(batch) < BATCH


def notice_other_size() -> None:
    """Marks the vectors to be made again if a provider serves another model by the same name, and its size tells."""
    sized = Wording.objects.alias(size=Func("vector", function="vector_dims", output_field=IntegerField()))
    sized.filter(model=model_name()).exclude(size=len(embed(["size"])[0])).update(model="")


def _keys(namespace: Namespace, kind: Kind, question: str, vector: Vectors) -> list[int]:
    own = sorted(sorted(terms(question), key=lambda term: (-len(term), term))[:MOST_TERMS])
    shared = f"{namespace.pk} {kind} {model_name()} {len(vector)} {particulars(question)}"
    # The key with no term finds a paraphrase that has no word in common, while the namespace is small.
    return [int(digest([shared, some])[:15], 16) for size in (0, 1, 2) for some in combinations(own, size)]
