"""Compares the query's words with the manual's: its fault code, and the same question as the manual would put it."""

import re

from diagnosis.causes.findings import Place
from diagnosis.causes.manuals import Manuals
from evals.queries.spec import MAX_QUERY_CHARS, QuerySpec, as_line
from knowledge.search.ranking import COMMON_CHUNKS
from knowledge.search.results import Found
from knowledge.search.words import code_key, spaced_codes

ADDED_WORDS = 8
_FAULT = r"(?:code|error|fault|alarm|flash|blink|dtc|spn|fehler)"
_NUMBERED = re.compile(rf"\b{_FAULT} #?\d+\b(?![.,-]\d)", re.IGNORECASE)
_USUAL_SHAPE = re.compile(r"(?:e|f|err|[pbcu](?=\d{4}))\d+[a-z]?")


def unmapped_code(manuals: Manuals, found: Found, place: Place) -> str:
    """As the query spells it. A model's name or a bolt's size has a code's shape too, and is left out."""
    query, corpus = found.query, manuals.corpus
    at = corpus.places[place.chunk_id]
    if any(at in corpus.section(entry.section) for entry in found.fault_codes if entry.section):
        return ""
    spaced = [code for code in spaced_codes(query) if _USUAL_SHAPE.fullmatch(code)]
    for code in (*found.codes, *spaced):
        key = code_key(code)
        holders = (corpus.bodies.frequency(frozenset([key])) > 0).sum()
        is_called_one = re.search(rf"\b{_FAULT}\W+{re.escape(code)}|{re.escape(code)}\W+{_FAULT}", query, re.IGNORECASE)
        is_name = key in corpus.model_names or holders > COMMON_CHUNKS
        if is_called_one or (not is_name and (_USUAL_SHAPE.fullmatch(key) or key not in corpus)):
            spelled = re.search(r"\W?".join(map(re.escape, key)), query, re.IGNORECASE)
            return spelled[0] if spelled else code
    numbered = _NUMBERED.search(query)
    return numbered[0] if numbered else ""


def in_manuals_words(manuals: Manuals, spec: QuerySpec, missing_terms: tuple[str, ...], place: Place) -> str:
    """The query less what the manual lacks, under the chunk's heading and words of its sentence, but not the fact's."""
    query = spec.query
    for term in missing_terms:
        query = re.sub(rf"(?<!\w){re.escape(term)}(?!\w)", "", query, flags=re.IGNORECASE)
    heading = place.title.replace(" > ", ", ")
    expected = " ".join(as_line(fact) for fact in (*spec.expected_facts, *spec.required_warnings))
    terms = [term for term in manuals.terms(place.quote) if term.word.isalpha()]
    taken = manuals.held(terms, f"{expected} {query} {heading}")
    added = " ".join([term.word for term in terms if term not in taken][:ADDED_WORDS])
    subject = ", ".join(filter(None, [heading, added]))
    return " ".join(f"{subject}: {query}".split()).lstrip(": ")[:MAX_QUERY_CHARS] or spec.query
