"""Decides whether the manuals answer a query, and with which hit."""

from facts.languages import guess_language
from integrations.provider.embeddings import LOCAL_MODEL, model_name
from knowledge.assistant.extracting import keys_of
from knowledge.search.ranking import ENOUGH_ADDED
from knowledge.search.results import Found, Hit
from knowledge.search.words import code_key

LEAST_CONFIDENCE = 0.45


def choose(found: Found) -> Hit | None:
    """The hit to answer from, or None if the manuals are silent. It works on a trial's search too."""
    tuned = {code_key(entry.code) for entry in found.fault_codes} | {code_key(one.term) for one in found.associations}
    # All else in “What does fault code E-99 mean?” matches the table of other codes.
    if any(code in found.missing_terms and code_key(code) not in tuned for code in found.codes):
        return None
    # A person has tied the query's term to these words, however much else the query says.
    if found.hits and len(found.hits[0].why.added_words) >= ENOUGH_ADDED:
        return found.hits[0]
    return next((hit for hit in found.hits if confidence_in(hit, found) >= LEAST_CONFIDENCE), None)


def confidence_in(hit: Hit, found: Found) -> float:
    """From 0 to 1: how well the hit matches the query. It is no probability."""
    language = guess_language(hit.text)
    asked, foreseen = keys_of(found.query, language), keys_of(hit.why.question, language)
    by_words = max(hit.coverage, len(asked & foreseen) / (len(asked | foreseen) or 1))
    # Some models give unrelated texts a cosine of 0.8, so only the model whose scale is known has a say.
    if model_name() != LOCAL_MODEL or hit.why.mapped_codes:
        return by_words
    return (by_words + min(max(hit.similarity, 0), 1)) / 2
