"""Groups a query from feedback with an earlier one that asks the same thing, and ungroups it.

Embeddings find the candidates. They put “left” close to “right”, so a comparison of the words can overrule them.
"""

import re
from typing import Any

from django.db import transaction
from django.db.models import Case, F, QuerySet, When
from pgvector.django import CosineDistance

from core.errors import Refused
from evals.domain.spec import Status
from evals.models import Query
from evals.queries.store import SAMPLER, edit_query
from facts import quantities, read, terms
from facts.languages import ENGLISH, wordset
from facts.negation import has_negation
from facts.vocabulary import ACTIONS, GENERIC, NAMING, PARTS, key_of, opposites
from integrations.embeddings import LOCAL_MODEL, embed, model_name
from knowledge.search.keywords import words
from sampling.models import Complaint, Feedback

# `bench.paraphrases` measures the first. Other models' scales are unknown, and some give unrelated texts 0.8.
LOCAL_THRESHOLD = 0.85
OTHER_THRESHOLD = 0.95

_LETTER = re.compile(r"(?<=[^\W\d] )(?!I\b)[A-Z]\b(?!['\u2019-])")
_ASKS_FOR = wordset("why where when who")
_FILLER = (GENERIC - ACTIONS - NAMING) | ENGLISH.stop_words
_SEQUENCE = {"before": "after", "after": "before", "over": "under", "under": "over", "in": "out", "out": "in"}

NEAREST = 20


def group(complaint: Complaint) -> None:
    """Retires the query if an earlier one asks the same, unless a person has edited it. Raises `ModelUnavailable`."""
    [vector] = embed([complaint.question])
    space = f"{model_name()} {len(vector)}"
    with transaction.atomic():
        complaint.namespace.lock()
        query = Query.objects.get(pk=complaint.query_id)
        earlier = Complaint.objects.filter(space=space).exclude(query__status=Status.RETIRED).exclude(pk=complaint.pk)
        near = earlier.annotate(distance=CosineDistance("vector", vector)).order_by("distance", "pk")
        alike = (
            other.query
            for other in near.select_related("query").defer("vector")[:NEAREST]
            if 1 - other.distance >= threshold() and not differ(complaint.question, other.question)
        )
        # Follow-ups that read alike may ask about different things, so they are never grouped.
        stand_alone = (other for other in alike if "history" not in other.content)
        lead = next(stand_alone, None) if query.version == 1 and "history" not in query.content else None
        if lead:
            retired = query.spec.changed(status=Status.RETIRED)
            edit_query(query=query, spec=retired, actor=SAMPLER, note=f"Grouped with “{lead}”")
        Complaint.objects.filter(pk=complaint.pk).update(vector=vector, space=space, grouped_with=lead)


@transaction.atomic
def ungroup(*, query: Query, actor: str) -> Query:
    """Makes the query pending again, with its own reports. It is never grouped again."""
    query.namespace.lock()
    if not grouped().filter(query=query).update(grouped_with=None):
        raise Refused(f"“{query}” is not grouped with another query.")
    return edit_query(query=query, spec=query.spec.changed(status=Status.PENDING), actor=actor, note="Ungrouped")


def reports() -> QuerySet[Any]:
    """Every thumbs-down, with `counts_for`: the id of its query, or of the one which that is grouped with."""
    is_grouped = When(
        query__status=Status.RETIRED,
        query__complaint__grouped_with__isnull=False,
        then=F("query__complaint__grouped_with"),
    )
    return Feedback.objects.filter(query__isnull=False).annotate(counts_for=Case(is_grouped, default=F("query")))


def grouped() -> QuerySet[Complaint]:
    return Complaint.objects.filter(grouped_with__isnull=False, query__status=Status.RETIRED).defer("vector")


def differ(first: str, second: str) -> bool:
    """True if they differ in a number, unit, code or negation, use opposites, or name different things."""
    if _particulars(first) != _particulars(second):
        return True
    ours, theirs = words(first), words(second)
    asked = [_ASKS_FOR.intersection(some[:1]) for some in (ours, theirs)]
    if all(asked) and asked[0] != asked[1]:
        return True
    return _opposes(ours, theirs) or _opposes(theirs, ours) or _swaps_a_word(first, second)


def threshold() -> float:
    return LOCAL_THRESHOLD if model_name() == LOCAL_MODEL else OTHER_THRESHOLD


def _particulars(text: str) -> tuple[object, ...]:
    amounts = [(one.value, one.high, one.unit) for one in quantities(read(text))]
    figures = [word.replace("-", "") for word in words(text) if any(map(str.isdigit, word))]
    # “12V” and “12 V” are one amount, and “E-42” and “e42” one code.
    codes = [re.sub(r"(?<=\d)[a-z]+$", "", word) if amounts else word for word in figures]
    negated = has_negation(text.replace("-", " ")) or "without" in words(text)
    return amounts, codes, _LETTER.findall(text) if not text.isupper() else [], negated


def _opposes(ours: list[str], theirs: list[str]) -> bool:
    own, other = set(map(key_of, ours)), set(map(key_of, theirs))
    return any(
        (opposites(word, key_of(word)) | {_SEQUENCE.get(word)}) & (other - own)
        for word in ours
        if key_of(word) not in other
    )


def _swaps_a_word(first: str, second: str) -> bool:
    """True if each names a thing or an action that the other lacks, such as “fuel filter” and “oil filter”."""
    ours, theirs = (set(terms(text)) - _FILLER for text in (first, second))
    # One added word is enough where it names another part: the pump's relay isn't the pump.
    return bool((ours - theirs and theirs - ours) or (ours ^ theirs) & PARTS)
