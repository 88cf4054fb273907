"""Lays unsaved chunks and questions over a corpus, so that a fix can be tried without being made."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np

from integrations.provider.embeddings import Vectors
from knowledge.models import Chunk
from knowledge.search.corpus import Corpus, Matrix, Passage, Questions
from knowledge.search.indexing import Content
from knowledge.search.pieces import pieces
from tenants.errors import Refused

Embed = Callable[[Sequence[str]], Sequence[Vectors]]


class Unsaved(Content, Protocol):
    """A chunk to try, such as one from a preview of cutting a document again."""

    @property
    def chunk_id(self) -> str: ...
    @property
    def page(self) -> int | None: ...


def with_chunks(corpus: Corpus, replacements: Mapping[str, Sequence[Unsaved]], embed: Embed) -> Corpus:
    """`replacements` gives all the chunks of each document that it names."""
    passages = [passage for passage in corpus.passages if passage.document_id not in replacements]
    titles = {passage.document_id: passage.document_title for passage in corpus.passages}
    passages += [
        Passage(new.chunk_id, doc_id, new.title, new.page, new.text, document_title=titles.get(doc_id, ""))
        for doc_id, chunks in replacements.items()
        for new in chunks
    ]
    passages.sort(key=lambda passage: passage.document_id)
    known = {old.digest: corpus.matrix.vectors[corpus.matrix.rows_of(at)] for at, old in enumerate(corpus.passages)}
    digests = [Chunk.digest_of(passage.title, passage.text) for passage in passages]
    new = {
        digest: pieces(passage.title, passage.text)
        for digest, passage in zip(digests, passages, strict=True)
        if digest not in known
    }
    made = iter(embed([text for texts in new.values() for text in texts]))
    known |= {digest: np.array([next(made) for _ in texts]) for digest, texts in new.items()}
    rows = [(place, vector) for place, digest in enumerate(digests) for vector in known[digest]]
    return Corpus(passages, _matrix(rows, len(passages)))


def with_questions(
    corpus: Corpus, saved: Corpus, stored: Questions | None, extra: Mapping[str, Sequence[str]], embed: Embed
) -> Questions:
    """The questions stored for `saved` whose chunk is unchanged in `corpus`, and the extra ones."""
    if unknown := extra.keys() - corpus.places.keys():
        raise Refused(f"There is no chunk “{min(unknown)}” in search to try questions on.")
    added = [(corpus.places[chunk_id], text) for chunk_id, texts in extra.items() for text in texts]
    rows = [(*pair, vector) for pair, vector in zip(added, embed([text for _, text in added]), strict=True)]
    if stored:
        for owner, text, vector in zip(stored.matrix.owners, stored.texts, stored.matrix.vectors, strict=True):
            old = saved.passages[owner]
            place = corpus.places.get(old.chunk_id)
            if place is not None and (corpus.passages[place].title, corpus.passages[place].text) == (
                old.title,
                old.text,
            ):
                rows.append((place, text, vector))
    rows.sort(key=lambda row: row[0])
    matrix = _matrix([(place, vector) for place, _, vector in rows], len(corpus.passages))
    return Questions(corpus, [text for _, text, _ in rows], matrix)


def _matrix(rows: Sequence[tuple[int, Vectors]], chunks: int) -> Matrix:
    return Matrix(np.array([vector for _, vector in rows], dtype=np.float32), [place for place, _ in rows], chunks)
