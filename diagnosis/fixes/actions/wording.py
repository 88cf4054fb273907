"""Picks the manual's words for a passage, leaving out those of the query's expected facts."""

from diagnosis.causes.findings import Place
from diagnosis.causes.manuals import Manuals
from diagnosis.fixes.actions.base import Case
from evals.queries.spec import as_line
from knowledge.search.corpus import Passage
from tenants.errors import Refused


def home(case: Case, manuals: Manuals) -> tuple[Place, Passage]:
    """The chunk that states what the answer missed."""
    for place in case.miss.stated_in:
        for chunk in manuals.chunks([place.chunk_id]):
            return place, chunk
    raise Refused("No passage in search states it. Diagnose again.")


def last_heading(title: str) -> str:
    return title.rpartition(" > ")[2]


def telling_words(text: str, case: Case, manuals: Manuals, *, most: int) -> list[str]:
    """The `most` rarest in the manuals, in the text's order."""
    terms = [term for term in manuals.terms(text) if term.word.isalpha() and len(term.word) > 1]
    expected = " ".join(map(as_line, (*case.spec.expected_facts, *case.spec.required_warnings)))
    taken, corpus = manuals.held(terms, expected), manuals.corpus
    free = [term for term in terms if term not in taken]
    rarest = sorted(free, key=lambda term: int((corpus.bodies.frequency(term.keys) > 0).sum()))[:most]
    return [term.word for term in free if term in rarest]
