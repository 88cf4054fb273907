"""The actions on the tuning: the ontology, fault codes, search settings and prompt notes."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Self

import facts
from core.errors import Refused
from diagnosis.fixes.actions.base import (
    DiagnosedFailure,
    TuningAction,
    Values,
    distinctive_words,
    last_heading,
    stating_chunk,
)
from diagnosis.manuals import Manuals
from integrations.embeddings import embed
from knowledge.fact_locations import read
from knowledge.search.keywords import code_key, words
from knowledge.tuning.schema import Association, FaultCode, Line, Name, Retrieval, Tuning, Words
from knowledge.tuning.versions import current_tuning, lost_fault_codes

MOST_TERMS = 3
# Drop a term, such as “need”, whose cosine with the passage is this far below the best term's.
COSINE_MARGIN = 0.05
# These words name a kind of answer. Linked to one passage, they would send every such query to it.
KINDS_OF_ANSWER = frozenset(facts.terms("step procedure process instruction method guide tip advice problem issue"))

# The highest `top_k` to propose. With more, the passage would be lost in the prompt.
MOST_CHUNKS = 10

# For each kind of mistake: what the answers did, and the note that prevents it.
MISTAKES = {
    "declined": (
        "declined, though their sources held the answer",
        "Before you decline, read every passage: it may answer the question in other words than the question's.",
    ),
    "value": (
        "left out or changed a value that their sources gave",
        "Give each count, measurement and unit that the question calls for exactly as the passage has it.",
    ),
    "fact": (
        "left out or changed something that their sources stated",
        "Give every step and condition that the passages state for the task, without shortening or changing any.",
    ),
    "warning": (
        "left out a warning that their sources gave",
        "Repeat every warning and caution that the passages attach to the task.",
    ),
    "invented": (
        "said what no source says",
        "State only what the passages state. Where they don't answer the question, say so instead of guessing.",
    ),
}


class AddOntologyAssociation(TuningAction):
    """Links a technician's term to the manual's words."""

    NAME = "add_ontology_association"
    EDITABLE = ("term", "expansion")

    term: Name
    expansion: Words

    @classmethod
    def draft(cls, failed: DiagnosedFailure, others: Sequence[DiagnosedFailure], manuals: Manuals) -> Iterator[Self]:
        place, chunk = stating_chunk(failed, manuals)
        yield from (cls(term=term, expansion=text) for term, text in failed.findings.expansions.items())
        heading = distinctive_words(last_heading(chunk.title), failed, manuals, most=6)
        sentence = distinctive_words(place.quote, failed, manuals, most=4)
        path = distinctive_words(chunk.title, failed, manuals, most=8)
        body = distinctive_words(chunk.text, failed, manuals, most=8)
        lacking = _topical(failed.findings.missing_terms) or _topical(place.lacks)
        for term in _nearest(lacking[:30], chunk.chunk_id, manuals):
            for chosen in (heading, heading + sentence, path + sentence + body):
                if chosen:
                    yield cls(term=term, expansion=" ".join(dict.fromkeys(word[:40] for word in chosen)))

    def describe(self, failed: DiagnosedFailure) -> str:
        lacks = "no manual uses" if self.term in failed.findings.missing_terms else "its passage doesn't use"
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

    @property
    def trigger(self) -> str:
        return self.term

    def reaches(self, query: str) -> bool:
        (words_needed, terms_needed, code), (its_words, its_terms, codes) = _wording(self.term), _wording(query)
        return words_needed <= its_words or terms_needed <= its_terms or (_is_code(code) and code in codes)

    def is_like(self, other: Self) -> bool:
        return self.reaches(other.term) and other.reaches(self.term)

    def indexed(self) -> Sequence[str]:
        return self.term, self.expansion

    def prompted(self) -> Sequence[str]:
        # Assistants hand it to their model as a glossary.
        return [f"{self.term}: {self.expansion}"]


class AddFaultCode(TuningAction):
    """Maps a fault code to the section that deals with it."""

    NAME = "add_fault_code"
    EDITABLE = ("code", "section", "meaning")

    code: Name
    section: Words
    meaning: Line = ""

    @classmethod
    def draft(cls, failed: DiagnosedFailure, others: Sequence[DiagnosedFailure], manuals: Manuals) -> Iterator[Self]:
        if not 0 < len(failed.miss.fault_code) <= 200:
            raise Refused("The query names no code that could be mapped.")
        place, chunk = stating_chunk(failed, manuals)
        subject = " ".join(distinctive_words(last_heading(chunk.title) or place.quote, failed, manuals, most=6))
        # Try the heading first: it survives a new edition, and a chunk's id may not.
        for section in filter(None, (chunk.title[:1000], chunk.chunk_id)):
            for meaning in ("", subject):
                yield cls(code=failed.miss.fault_code, section=section, meaning=meaning)

    def describe(self, failed: DiagnosedFailure) -> str:
        return f"The code {self.code} is not mapped to the section that deals with it, “{self.section}”."

    def instruction(self) -> str:
        return f"In the assistant's search, put the section “{self.section}” first for any query with {self.code}."

    def wanted(self) -> Values:
        return {code_key(self.code): self.details}

    def read_in(self, tuning: Tuning) -> Values:
        key = code_key(self.code)
        return {key: next((entry.model_dump() for entry in tuning.fault_codes if code_key(entry.code) == key), None)}

    def put(self, values: Values, tuning: Tuning) -> Tuning:
        key = code_key(self.code)
        kept: list[FaultCode] = [entry for entry in tuning.fault_codes if code_key(entry.code) != key]
        return tuning.but(fault_codes=[*kept, values[key]] if values[key] else kept)

    def check(self) -> None:
        if lost_fault_codes(Tuning().but(fault_codes=[self.details])):
            raise Refused(f"No heading or chunk is called “{self.section}”. Copy one from the document's page.")

    @property
    def trigger(self) -> str:
        return self.code

    def reaches(self, query: str) -> bool:
        return _wording(self.code)[2] in _wording(query)[2]

    def is_like(self, other: Self) -> bool:
        return code_key(self.code) == code_key(other.code)

    def indexed(self) -> Sequence[str]:
        return self.code, self.meaning

    def prompted(self) -> Sequence[str]:
        return [self.meaning or self.section]


class AdjustRetrieval(TuningAction):
    """Changes how many chunks search returns, or how it weighs them."""

    NAME = "adjust_retrieval"
    EDITABLE = tuple(Retrieval.model_fields)

    top_k: int | None = None
    keyword_weight: float | None = None
    vector_weight: float | None = None
    heading_weight: float | None = None
    expansion_weight: float | None = None
    question_weight: float | None = None

    @classmethod
    def draft(cls, failed: DiagnosedFailure, others: Sequence[DiagnosedFailure], manuals: Manuals) -> Iterator[Self]:
        if failed.miss.outdated_source:
            raise Refused("The target's copy of the manual is out of date. Have it index the current one.")
        place, _ = stating_chunk(failed, manuals)
        now, usual = dict(manuals.tuning.retrieval), dict(Retrieval())
        # Calibration sets the question weight, so leave it alone.
        strayed = {name: usual[name] for name in now if now[name] != usual[name] and name != "question_weight"}
        changes = [{name: value} for name, value in strayed.items()] + [strayed] * (len(strayed) > 1)
        if place.rank and now["top_k"] < place.rank <= MOST_CHUNKS:
            changes.append({"top_k": place.rank})
        for name in ("keyword_weight", "vector_weight", "heading_weight"):
            changes += [{name: min(now[name] * factor, 10)} for factor in (1.5, 0.5, 3) if now[name]]
        yield from (cls(**change) for change in changes)

    @property
    def _settings(self) -> str:
        return ", ".join(f"{name} = {value:g}" for name, value in self.details.items())

    def describe(self, failed: DiagnosedFailure) -> str:
        return f"The passage shares the query's terms, but search passes it over. It does better with {self._settings}."

    def instruction(self) -> str:
        return f"In the assistant's search, make the change that matches {self._settings}."

    def wanted(self) -> Values:
        return self.details

    def read_in(self, tuning: Tuning) -> Values:
        return {name: getattr(tuning.retrieval, name) for name in self.details}

    def put(self, values: Values, tuning: Tuning) -> Tuning:
        return tuning.but(**values)


class AmendPrompt(TuningAction):
    """Adds a note to the prompt. A note names a kind of mistake, and never gives an answer."""

    NAME = "amend_prompt"
    EDITABLE = ("note",)
    HAS_DRY_RUN = False
    NEEDS_PROMPT = True

    note: Words

    @classmethod
    def draft(cls, failed: DiagnosedFailure, others: Sequence[DiagnosedFailure], manuals: Manuals) -> Iterator[Self]:
        yield cls(note=MISTAKES[mistake_of(failed)][1])

    @classmethod
    def topics(cls, failed: DiagnosedFailure) -> Sequence[str]:
        return [mistake_of(failed)]

    def covers(self, failed: DiagnosedFailure) -> bool:
        return self.note == MISTAKES[mistake_of(failed)][1]

    def describe(self, failed: DiagnosedFailure) -> str:
        return f"Answers {MISTAKES[mistake_of(failed)][0]}."

    def instruction(self) -> str:
        return f"Add this to the assistant's system prompt: “{self.note}”"

    def wanted(self) -> Values:
        return {self.note: True}

    def read_in(self, tuning: Tuning) -> Values:
        return {self.note: self.note in tuning.prompt_notes}

    def put(self, values: Values, tuning: Tuning) -> Tuning:
        if values[self.note]:
            return tuning.but(prompt_notes=[*tuning.prompt_notes, self.note])
        return tuning.but(prompt_notes=[note for note in tuning.prompt_notes if note != self.note])

    def indexed(self) -> Sequence[str]:
        return [self.note]

    def prompted(self) -> Sequence[str]:
        return [self.note]


@lru_cache(maxsize=2**15)
def _wording(text: str) -> tuple[frozenset[str], frozenset[str], str]:
    """Its words, its terms, and the whole as a code. Cached, since each candidate is held against every query."""
    return frozenset(words(text)), frozenset(facts.terms(text)), code_key(text)


def _is_code(key: str) -> bool:
    return not key.isalpha()


def _topical(terms: Sequence[str]) -> list[str]:
    return [term for term in terms if len(term) <= 100 and KINDS_OF_ANSWER.isdisjoint(facts.terms(term))]


def _nearest(terms: list[str], chunk_id: str, manuals: Manuals) -> list[str]:
    if len(terms) < 2:
        return terms
    [chunk] = manuals.chunks([chunk_id])
    cosines = dict(zip(terms, manuals.corpus.similarities(chunk, embed(terms)), strict=True))
    ranked = sorted(terms, key=lambda term: (-cosines[term], -len(term)))
    return [term for term in ranked[:MOST_TERMS] if cosines[term] >= cosines[ranked[0]] - COSINE_MARGIN]


def mistake_of(failed: DiagnosedFailure) -> str:
    if failed.miss.kind in ("forbidden_fact", "abstain", "citation"):
        return "invented"
    if failed.findings.abstained:
        return "declined"
    if failed.miss.kind == "warning":
        return "warning"
    return "value" if facts.quantities(read(failed.miss.expected)) else "fact"
