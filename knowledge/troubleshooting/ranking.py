"""Finds the approved templates that fit a symptom and telemetry, and puts the most successful first."""

import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.db.models import F

from integrations.embeddings import LOCAL_MODEL, Vectors, embed, model_name
from knowledge.models import DiagnosticTemplate
from knowledge.troubleshooting.sessions import NEW_UNTIL, score
from knowledge.troubleshooting.tree import Condition
from knowledge.troubleshooting.wording import english_terms, plain_words, sentences, terms_of

LEAST_RELEVANCE = 0.5
# Success decides only between templates that fit about as well as the best.
AS_GOOD = 0.15
TELEMETRY_BONUS = 0.2
TRY_NEW_EVERY = 10
MOST_SENTENCES = 6
# Any symptom could have these.
_FILLER = english_terms("issue problem trouble failure concerned unable")


@dataclass(frozen=True)
class TemplateMatch:
    template: DiagnosticTemplate
    # The one of its symptoms that fits best.
    symptom: str
    relevance: float

    @property
    def score(self) -> float:
        return score(self.template.confirmed, self.template.completions)


def ranked(
    symptom: str = "", telemetry: Mapping[str, Any] | None = None, *, session_id: str = ""
) -> list[TemplateMatch]:
    """With no symptom, all. For one `session_id` in ten, the least used of the new templates goes first."""
    matches = _matching(symptom, telemetry or {})
    bar = max((match.relevance for match in matches), default=0) - AS_GOOD
    matches.sort(key=lambda match: (match.relevance < bar, -match.score, -match.relevance, match.template.name))
    new = [match for match in matches if match.relevance >= bar and match.template.completions < NEW_UNTIL]
    if new and session_id and zlib.crc32(session_id.encode()) % TRY_NEW_EVERY == 0:
        tried = min(new, key=lambda match: match.template.usage_count)
        matches.sort(key=lambda match: match is not tried)
    return matches


def _matching(text: str, telemetry: Mapping[str, Any]) -> list[TemplateMatch]:
    # The trees stay in the database: the assistant comes here with every question.
    templates = DiagnosticTemplate.objects.filter(status=DiagnosticTemplate.Status.APPROVED).annotate(
        symptoms=F("current__content__symptoms"), conditions=F("current__content__telemetry")
    )
    having = Counter(term for template in templates for term in _terms(" ".join(template.symptoms)))
    given, matches = terms_of(text), []
    for template in templates:
        held = [Condition.read(condition).holds(telemetry) for condition in template.conditions or ()]
        if False in held:
            continue
        fits = [(_relevance(text, given, symptom, having), symptom) for symptom in template.symptoms]
        relevance, symptom = max(fits)
        relevance += TELEMETRY_BONUS if any(held) else 0
        is_named = given - _FILLER and given - _FILLER <= _terms(template.name) | _terms(" ".join(template.symptoms))
        if relevance >= LEAST_RELEVANCE or is_named or not text:
            matches.append(TemplateMatch(template, symptom, relevance))
    return matches


def _relevance(text: str, given: frozenset[str], symptom: str, having: Counter[str]) -> float:
    """The share of the symptom's terms in the text, those of few templates counting for more."""
    terms = _terms(symptom)
    if terms <= given and plain_words(text) == plain_words(symptom):
        return 1.0
    if not terms & given:
        return 0.0
    weights = {term: (having[term] or 1) ** -0.5 for term in terms}
    by_words = sum(weights[term] for term in terms & given) / sum(weights.values())
    # As in search, similarity counts only with the local model, whose scale is known.
    if model_name() != LOCAL_MODEL:
        return 0.9 * by_words + 0.1 * len(terms & given) / len(given)
    # The symptom may be one sentence of a longer story.
    parts = [text, *(part for part in sentences(text)[:MOST_SENTENCES] if terms & terms_of(part))]
    return (by_words + max(float(_vector(part) @ _vector(symptom)) for part in parts)) / 2


@lru_cache(maxsize=10_000)
def _terms(symptom: str) -> frozenset[str]:
    return (terms := terms_of(symptom)) - _FILLER or terms


@lru_cache(maxsize=10_000)
def _vector(text: str) -> Vectors:
    return embed([text])[0]
