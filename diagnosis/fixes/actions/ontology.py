"""`add_ontology_association`: ties a technician's term to the manual's words."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import facts
from diagnosis.causes.manuals import Manuals
from diagnosis.fixes.actions.base import Case, TuningAction, Values
from diagnosis.fixes.actions.wording import home, last_heading, telling_words
from integrations.provider.embeddings import embed
from knowledge.search.words import words
from knowledge.tuning.document import Association, Name, Tuning, Words
from knowledge.tuning.versions import current_tuning

MOST_TERMS = 3
# A term whose cosine with the passage is this far below the best one's is beside the point, as “need” or “boat”.
NEARLY_AS_NEAR = 0.05
# They name the kind of answer that is wanted. Tied to one passage, they would draw every such query to it.
KINDS_OF_ANSWER = frozenset(facts.terms("step procedure process instruction method guide tip advice problem issue"))


class AddOntologyAssociation(TuningAction):
    NAME = "add_ontology_association"
    EDITABLE = ("term", "expansion")

    term: Name
    expansion: Words

    @classmethod
    def draft(cls, case: Case, others: Sequence[Case], manuals: Manuals) -> Iterator[Self]:
        place, chunk = home(case, manuals)
        yield from (cls(term=term, expansion=text) for term, text in case.findings.expansions.items())
        heading = telling_words(last_heading(chunk.title), case, manuals, most=6)
        sentence = telling_words(place.quote, case, manuals, most=4)
        path = telling_words(chunk.title, case, manuals, most=8)
        body = telling_words(chunk.text, case, manuals, most=8)
        lacking = _topical(case.findings.missing_terms) or _topical(place.lacks)
        for term in _nearest(lacking[:30], chunk.chunk_id, manuals):
            for chosen in (heading, heading + sentence, path + sentence + body):
                if chosen:
                    yield cls(term=term, expansion=" ".join(dict.fromkeys(word[:40] for word in chosen)))

    def describe(self, case: Case) -> str:
        lacks = "no manual uses" if self.term in case.findings.missing_terms else "its passage doesn't use"
        return f"The query says “{self.term}”, which {lacks}. The manual's words are “{self.expansion}”."

    def instruction(self) -> str:
        return f"In the assistant's search, add the words “{self.expansion}” to any query that says “{self.term}”."

    @property
    def _entry(self) -> Association:
        return Association(term=self.term, expansion=self.expansion)

    @property
    def _key(self) -> str:
        return f"{self.term} = {self.expansion}"

    def wanted(self) -> Values:
        return {self._key: True}

    def read_in(self, tuning: Tuning) -> Values:
        return {self._key: self._entry in tuning.ontology}

    def put(self, values: Values, tuning: Tuning) -> Tuning:
        if values[self._key]:
            return tuning.but(ontology=[*tuning.ontology, self._entry])
        return tuning.but(ontology=[entry for entry in tuning.ontology if entry != self._entry])

    def basis(self) -> Any:
        return [entry.expansion for entry in current_tuning().tuning.ontology if words(entry.term) == words(self.term)]

    def reaches(self, query: str) -> bool:
        return set(words(self.term)) <= set(words(query)) or set(facts.terms(self.term)) <= set(facts.terms(query))

    def is_like(self, other: Self) -> bool:
        return self.reaches(other.term) and other.reaches(self.term)

    def indexed(self) -> Sequence[str]:
        return self.term, self.expansion

    def prompted(self) -> Sequence[str]:
        # Assistants hand it to their model as a glossary.
        return [f"{self.term}: {self.expansion}"]


def _topical(terms: Sequence[str]) -> list[str]:
    return [term for term in terms if len(term) <= 100 and KINDS_OF_ANSWER.isdisjoint(facts.terms(term))]


def _nearest(terms: list[str], chunk_id: str, manuals: Manuals) -> list[str]:
    if len(terms) < 2:
        return terms
    at, matrix = manuals.corpus.places[chunk_id], manuals.corpus.matrix
    cosines = {term: float(matrix.nearest(vector)[at]) for term, vector in zip(terms, embed(terms), strict=True)}
    ranked = sorted(terms, key=lambda term: (-cosines[term], -len(term)))
    return [term for term in ranked[:MOST_TERMS] if cosines[term] >= cosines[ranked[0]] - NEARLY_AS_NEAR]
