"""What a search returns: its hits, and why each stands where it does."""

from dataclasses import dataclass

from knowledge.documents.chunk_ids import as_given
from knowledge.tuning.document import Association, FaultCode


@dataclass(frozen=True)
class Why:
    # The three parts of the score: standard deviations above the average chunk, times the tuning's weight.
    keywords: float
    vectors: float
    questions: float
    # The rest of it: what puts a chunk with the query's code, or mapped to it, above all others.
    exact: float
    words: tuple[str, ...]  # the query's, which the chunk holds
    heading_words: tuple[str, ...]  # those of them that are in its heading
    added_words: tuple[str, ...]  # the tuning's, which the chunk holds
    codes: tuple[str, ...]  # the query's, which the chunk holds
    mapped_codes: tuple[str, ...]  # the query's, which the tuning maps to this chunk
    question: str  # the nearest of the chunk's hypothetical questions


@dataclass(frozen=True)
class Hit:
    """`score` orders the hits of one search. `coverage` and `similarity` mean the same in every search."""

    chunk_id: str
    document_id: str
    document_title: str
    title: str
    page: int | None
    text: str
    pk: int | None
    rank: int  # from 1
    score: float
    coverage: float  # 0 to 1: the share of the query's terms that the chunk holds, rare ones counting for more
    similarity: float  # the cosine of the chunk's nearest piece; its scale is the embedding model's
    why: Why

    @property
    def given_id(self) -> str:
        """What an assistant, and so an expected source, calls the chunk."""
        return as_given(self.chunk_id, self.document_id)


@dataclass(frozen=True)
class Found:
    query: str
    hits: list[Hit]
    terms: tuple[str, ...]  # the query's words that count, in lower case
    missing_terms: tuple[str, ...]  # those in no chunk, whatever the tuning makes of them
    codes: tuple[str, ...]  # those that are fault codes or part numbers
    associations: tuple[Association, ...]  # the entries of the tuning that applied
    fault_codes: tuple[FaultCode, ...]
    tuning_version: int | None  # None for a trial

    def rank_of(self, *chunk_ids: str) -> int | None:
        """Of the first hit that is one of these."""
        return next((hit.rank for hit in self.hits if hit.chunk_id in chunk_ids), None)
