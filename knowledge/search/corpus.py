"""What search runs over, in memory: chunks and questions, each with a keyword index and a matrix of vectors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facts.languages import ENGLISH, guess_language
from integrations.provider.embeddings import Vectors
from knowledge.search.keywords import Field, Scores
from knowledge.search.words import is_code, keys, words

MAX_DEPTH = 10
BULLETIN_CHUNKS = 10


@dataclass(frozen=True, slots=True)
class Passage:
    """A chunk as search knows it. One that was never saved has no `pk`."""

    chunk_id: str
    document_id: str
    title: str
    page: int | None
    text: str
    digest: str = ""
    document_title: str = ""
    pk: int | None = None


class Matrix:
    """Vectors, of which each chunk has any number. `owners` gives each row's chunk, in rising order."""

    def __init__(self, vectors: Vectors, owners: Sequence[int], chunks: int) -> None:
        self.vectors, self.owners, self.chunks = vectors, np.array(owners, dtype=np.intp), chunks
        self._holders, self._starts = np.unique(self.owners, return_index=True)

    def nearest(self, query: Vectors) -> Scores:
        """For each chunk, the cosine of its nearest vector; NaN if it has none."""
        best = np.full(self.chunks, np.nan, dtype=np.float32)
        if len(self.owners):
            # Not `@`, whose threads cost more than they save on a busy machine.
            best[self._holders] = np.maximum.reduceat(np.vecdot(self.vectors, query), self._starts)
        return best

    def rows_of(self, place: int) -> slice:
        return slice(*self.owners.searchsorted([place, place + 1]).tolist())


class Corpus:
    def __init__(self, passages: Sequence[Passage], matrix: Matrix) -> None:
        self.passages, self.matrix = passages, matrix
        self.places = {passage.chunk_id: place for place, passage in enumerate(passages)}
        self.language_of = [guess_language(passage.text) for passage in passages]
        self.languages = sorted(set(self.language_of), key=lambda language: language.code)
        self.headings = Field([passage.title for passage in passages], self.language_of)
        self.bodies = Field([passage.text for passage in passages], self.language_of)

    def __contains__(self, key: str) -> bool:
        return key in self.bodies or key in self.headings

    @cached_property
    def model_names(self) -> set[str]:
        """Codes in the name of a whole manual, as in “F150 service manual”. A bulletin may be named for its fault."""
        sizes = Counter((passage.document_id, passage.document_title) for passage in self.passages)
        names = " ".join(" ".join(name) for name, size in sizes.items() if size > BULLETIN_CHUNKS)
        return {key for word in words(names) for key in keys(word, ENGLISH) if is_code(key)}

    @cached_property
    def sections(self) -> dict[str, list[int]]:
        """The chunks under each heading, by each of its names."""
        found: dict[str, list[int]] = {}
        for place, passage in enumerate(self.passages):
            for name in section_names(passage.title):
                found.setdefault(name, []).append(place)
        return found

    def section(self, name: str) -> list[int]:
        """The chunk of that id, or else the chunks under that heading."""
        return [self.places[name]] if name in self.places else self.sections.get(section_key(name), [])


def section_key(heading: str) -> str:
    return " > ".join(" ".join(part.split()) for part in heading.casefold().split(">"))


def section_names(title: str) -> set[str]:
    """Every run of headings from a chunk's path."""
    path = section_key(title).split(" > ", MAX_DEPTH - 1)
    return {" > ".join(path[start:end]) for end in range(len(path) + 1) for start in range(end)}


class Questions:
    """`texts` has one question for each row of the matrix."""

    def __init__(self, corpus: Corpus, texts: Sequence[str], matrix: Matrix) -> None:
        self.texts, self.matrix = texts, matrix
        by_chunk = [""] * len(corpus.passages)
        for place, text in zip(matrix.owners.tolist(), texts, strict=True):
            by_chunk[place] += f"{text}\n"
        self.field = Field(by_chunk, corpus.language_of)

    def nearest_text(self, place: int, query: Vectors) -> str:
        rows = self.matrix.rows_of(place)
        return self.texts[rows][int((self.matrix.vectors[rows] @ query).argmax())] if self.texts[rows] else ""
