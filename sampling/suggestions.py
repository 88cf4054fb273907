"""Suggests expected facts for a question: the statement of the manuals that answers it, or the steps that it asks for.

A suggestion that is off the point becomes a wrong golden fact, so in doubt there is none.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from uuid import UUID, uuid5

from facts import is_checkable
from facts.statements import cells, statements
from facts.vocabulary import ACTIONS, GENERIC, IMPLIED, keys
from integrations.embeddings import LOCAL_MODEL, embed, model_name
from knowledge.assistant import choose
from knowledge.fact_locations import quantities, states, terms
from knowledge.models import Document, SearchIndex
from knowledge.search.ranking import Hit, SearchResults
from sampling.similarity import names_another

MOST_SUGGESTIONS = 5
LONGEST_WORDS = 20
# A longer sentence is cut down to the clause that answers.
WHOLE_UP_TO = 14
HITS_READ = 5
COMPARED = 8
# The share of the question's terms that a statement must have, with its heading.
LEAST_COVERAGE = 0.55
# The mean of that share and the cosine. Another model's scale is unknown, so there the share must be enough alone.
LEAST_SCORE, LEAST_COVERAGE_ALONE = 0.6, 0.75
# Statements that score this near the best one are suggested too.
TIE = 0.02

_GREETING = re.compile(r"^\W*(?:(?:hi|hello|hey|please|(?:a |one )?quick question|question)\s*[,:!.]\s*)+(?=\w)", re.I)
_HOW_MUCH = re.compile(r"\bhow (?:many|much|long|often|far|big|large|wide|deep|heavy|fast|hot|cold|tight)\b", re.I)
_HOW_TO = re.compile(r"\b(?:how (?:do|to|can|should)|steps|procedure|order|sequence)\b", re.I)
_NO_VALUE = re.compile(r"\b(?:how|why|where|who|mean)\b|^(?:is|are|can|do|does|should|must)\b", re.I)
_MEASURES = keys(
    "capacity torque pressure temperature voltage current gap clearance speed size length weight resistance interval "
    "time rate range dimensions number"
)
_MINOR = GENERIC - ACTIONS - _MEASURES
_ITEM = re.compile(r"^(?:\d+[.)]|[-*•]) +(.+)", re.MULTILINE)
_FRAGMENT = re.compile(r"\(|(?:or|and) ")
_ASIDE = re.compile(r" ?\((?:see|shown|as shown)\b[^()]*\)|, as shown\b[^,()]*|^(?:attention|note|tip): ", re.I)
# Not at a comma in brackets, nor at one in a list of single words.
_CLAUSE_END = re.compile(r"(?:; |,? and then |, (?=(?:[^\s,]+ ){3})(?:(?:and|then) )?| (?=so that ))(?![^()]*\))")
_DEPENDENT = re.compile(
    r"(?:if|when|once|while|unless|before|after|to|in order|for|depending|as|which|so|because|since|or|but|such)\b",
    re.I,
)


@dataclass(frozen=True)
class Suggestion:
    hit: Hit
    facts: list[str]


@dataclass(frozen=True)
class _Claim:
    """A sentence or a table's cell."""

    hit: Hit
    text: str
    # What says which thing it is about, besides the heading: a lead-in, and the names of a cell's row and column.
    label: str
    is_cell: bool = False

    @property
    def in_context(self) -> str:
        return f"{_heading(self.hit)}: {self.label} {self.text}"


class _Question:
    def __init__(self, found: SearchResults) -> None:
        self.text, self.terms = found.query, terms(_HOW_MUCH.sub("", found.query))
        self.asks_value = bool(
            _HOW_MUCH.search(self.text) or (self.terms & _MEASURES and not _NO_VALUE.search(self.text))
        )
        self._tuned = [(entry.term, entry.expansion) for entry in found.associations]
        passages = [self._held(f"{hit.title}\n\n{hit.text}") for hit in found.hits[:HITS_READ]]
        # A term that many passages have says little about which statement is meant.
        self._weights = {
            term: (0.3 if term in _MINOR else 1) * max(1, sum(term in held for held in passages)) ** -0.5
            for term in self.terms
        }

    def coverage(self, text: str) -> float:
        return sum(self._weights[term] for term in self._held(text)) / (sum(self._weights.values()) or 1)

    def is_about(self, text: str, hit: Hit) -> bool:
        """False if the text lacks one of the question's codes or numbers, or names another part."""
        lacked = self.terms - self._held(f"{hit.document_title} {hit.title} {' '.join(hit.why.mapped_codes)} {text}")
        return not any(map(str.isdigit, "".join(lacked))) and (bool(self._tuned) or not names_another(self.text, text))

    def is_answered_by(self, text: str) -> bool:
        if self.asks_value:
            known = {(one.value, one.unit) for one in quantities(self.text)}
            return any((one.value, one.unit) not in known for one in quantities(text))
        return bool(terms(text) - self.terms - _MINOR)

    def _held(self, text: str) -> frozenset[str]:
        """“100 mA” says “current”, and the tuning says what the manuals call a thing."""
        own = terms(text).union(*(IMPLIED.get(one.dimension, ()) for one in quantities(text)))
        return self.terms & own.union(*(terms(term) for term, meant in self._tuned if terms(meant) & own))


def without_greeting(question: str) -> str:
    """Search would take “Hi” for a rare word that the manuals lack."""
    return _GREETING.sub("", question)


def suggest(found: SearchResults) -> Suggestion | None:
    """None if no passage answers the question. It may have a passage and no facts. Raises `ModelUnavailable`."""
    question, hits = _Question(found), found.hits[:HITS_READ]
    for hit, facts in (*_procedures(question, hits), *_best_claims(question, hits)):
        kept = [
            fact
            for fact in dict.fromkeys(facts)
            if len(fact.split()) <= LONGEST_WORDS
            and "|" not in fact
            and (terms(fact) - question.terms or quantities(fact))
            and is_checkable(fact)
            and states(fact, hit.text, question.text)
        ]
        if kept:
            return Suggestion(hit, kept[:MOST_SUGGESTIONS])
    return Suggestion(best, []) if (best := choose(found)) else None


def manuals_stamp() -> UUID | None:
    """Changes whenever search would see other text or other vectors. None if nothing was ever ingested."""
    vectors = SearchIndex.objects.values_list("vectors_stamp", flat=True).first()
    return vectors and uuid5(vectors, str(list(Document.objects.order_by("pk").values_list("current"))))


def _procedures(question: _Question, hits: Iterable[Hit]) -> Iterator[tuple[Hit, list[str]]]:
    """The list under a heading that names the task. Its steps need not repeat the question's words."""
    if question.asks_value or not _HOW_TO.search(question.text):
        return
    for hit in hits:
        named = terms(_heading(hit)) - _MINOR
        is_task = named and named <= question.terms and question.is_about(_heading(hit), hit)
        if is_task and question.coverage(f"{hit.title}\n\n{hit.text}") >= LEAST_COVERAGE:
            steps = (said[0].text for item in _ITEM.findall(hit.text) if (said := statements(item)))
            yield hit, [_shortened(step, question) for step in steps]


def _best_claims(question: _Question, hits: Iterable[Hit]) -> Iterator[tuple[Hit, list[str]]]:
    """The best statement and its ties. If that makes no fact, the second best doesn't take its place."""
    claims = (claim for hit in hits for claim in _claims(hit) if question.is_answered_by(claim.text))
    # Every statement under a heading shares its words, so one that has them itself comes first.
    covering = [
        (0.8 * question.coverage(claim.in_context) + 0.2 * question.coverage(f"{claim.label} {claim.text}"), claim)
        for claim in claims
    ]
    near = [one for one in covering if one[0] >= LEAST_COVERAGE and question.is_about(one[1].in_context, one[1].hit)]
    scored, least = sorted(near, key=lambda one: -one[0])[:COMPARED], LEAST_COVERAGE_ALONE
    if scored and model_name() == LOCAL_MODEL:
        asked, *vectors = embed([question.text, *(claim.in_context for _, claim in scored)])
        scored = [
            ((share + float(asked @ own)) / 2, claim) for (share, claim), own in zip(scored, vectors, strict=True)
        ]
        least = LEAST_SCORE
    if not scored:
        return
    top, best = max(scored, key=lambda one: one[0])
    if top >= least and not best.text.endswith(":"):
        tied = (one for score, one in scored if one.hit is best.hit and score >= top - TIE and one.text[-1] != ":")
        yield best.hit, [one.text if one.is_cell else _shortened(one.text, question) for one in tied]


def _claims(hit: Hit) -> Iterator[_Claim]:
    for statement in statements(hit.text):
        if statement.header:
            name, *values = cells(statement.text) or [""]
            for column, cell in zip(cells(statement.header)[1:], values, strict=False):
                if cell:
                    # A value means nothing without its name.
                    text = f"{name} {cell}".strip() if quantities(cell) else cell
                    yield _Claim(hit, text.rstrip("."), f"{statement.lead_in} {name} {column}:", is_cell=True)
        elif _FRAGMENT.match(statement.text):
            continue
        # A line with no end mark and no value is a label or a command, which states nothing.
        elif statement.text.endswith((".", "!", ":", ")")) or statement.lead_in or quantities(statement.text):
            yield _Claim(hit, statement.text, statement.lead_in)


def _shortened(sentence: str, question: _Question) -> str:
    """An answer must state all of a fact, so a long fact fails right answers."""
    sentence = _ASIDE.sub("", sentence).strip(" .!:")
    if len(sentence.split()) <= WHOLE_UP_TO:
        return sentence
    clauses = [clause for clause in _CLAUSE_END.split(sentence) if question.is_answered_by(clause)]
    if question.asks_value:
        clauses = [re.sub(r"^(?:If|When) ", "", clause) for clause in clauses]
    whole = [clause for clause in clauses if len(clause.split()) > 2 and not _DEPENDENT.match(clause)]
    return max(whole, key=question.coverage, default=sentence)


def _heading(hit: Hit) -> str:
    return hit.title.rpartition(" > ")[2] or hit.document_title
