"""The corpus as one search sees it: what is stored, with the unsaved chunks and questions of a dry run laid over it.

Only the chunks that a dry run changes are held in memory.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from django.db.models import BinaryField, Func
from numpy.typing import NDArray

from core.errors import Refused
from facts.languages import LANGUAGES
from integrations.embeddings import Vectors
from knowledge.models import Chunk, Document, Embedding, Question
from knowledge.search.candidates import Candidates
from knowledge.search.corpus import Corpus, IndexedChunk, model_names, section_label
from knowledge.search.entries import ChunkTerms
from knowledge.search.index import ChunkContent, pieces
from knowledge.search.keywords import Scores, labels, rarity, stored_key

Embed = Callable[[Sequence[str]], Sequence[Vectors]]
# pgvector's binary form, four bytes of header and then big-endian floats. Parsing its text is far slower.
_PACKED = Func("vector", function="vector_send", output_field=BinaryField())


class UnsavedChunk(ChunkContent, Protocol):
    """A chunk to try, such as one from a preview of cutting a document again."""

    @property
    def chunk_id(self) -> str: ...
    @property
    def page(self) -> int | None: ...


@dataclass(frozen=True)
class Draft:
    """A chunk of a replaced document, or a stored one that is given more questions."""

    chunk: IndexedChunk
    position: int
    terms: ChunkTerms
    pieces: Sequence[Vectors]
    questions: Sequence[tuple[str, Vectors]]


class _Matrix:
    """Vectors, of which each draft has any number."""

    def __init__(self, groups: Sequence[Sequence[Vectors]]) -> None:
        self.vectors = np.array([vector for group in groups for vector in group], dtype=np.float32)
        self.owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        self.size = len(groups)

    def nearest(self, query: Vectors) -> tuple[Scores, NDArray[np.int64]]:
        """For each draft, the cosine and the row of its nearest vector; NaN and -1 if it has none."""
        best, rows = np.full(self.size, np.nan, dtype=np.float32), np.full(self.size, -1)
        if len(self.owners):
            # Not `@`, whose threads cost more than they save on a busy machine.
            cosines = np.vecdot(self.vectors, query)
            order = np.argsort(-cosines, kind="stable")
            owners, first = np.unique(self.owners[order], return_index=True)
            best[owners], rows[owners] = cosines[order[first]], order[first]
        return best, rows


class Overlay:
    """An unsaved chunk or question has a key below 0 in place of a primary key."""

    def __init__(self, corpus: Corpus, drafts: Sequence[Draft] = ()) -> None:
        self.corpus = corpus
        self._drafts = {draft.chunk.pk or -number: draft for number, draft in enumerate(drafts, start=1)}
        self._new = {key: draft for key, draft in self._drafts.items() if key < 0}
        self.size = corpus.size + len(self._new)
        codes = {language.code for language in corpus.languages} | {draft.terms.language for draft in drafts}
        self.languages = tuple(LANGUAGES[code] for code in sorted(codes))
        self._holders = Counter(key for one in self._new.values() for key in {*one.terms.heading, *one.terms.body})
        self._packed = [draft.terms.packed() for draft in drafts]
        self._pieces = _Matrix([draft.pieces for draft in drafts])
        self._questions = _Matrix([[vector for _, vector in draft.questions] for draft in drafts])
        self._question_texts = [text for draft in drafts for text, _ in draft.questions]

    def look_up(self, sought: Iterable[str]) -> None:
        self.corpus.look_up(sought)

    def holders(self, spellings: Collection[str]) -> int:
        return self.corpus.holders(spellings) + sum(self._holders[key] for key in spellings)

    def __contains__(self, key: str) -> bool:
        return self.holders([key]) > 0

    def rarity(self, spellings: Collection[str]) -> float:
        return rarity(self.holders(spellings), self.size)

    @cached_property
    def model_names(self) -> set[str]:
        sizes = Counter((draft.chunk.document_id, draft.chunk.document_title) for draft in self._new.values())
        return self.corpus.model_names.union(*(model_names(*name, size) for name, size in sizes.items()))

    def section(self, name: str) -> list[int]:
        if named := [key for key, draft in self._new.items() if draft.chunk.chunk_id == name]:
            return named
        under = [key for key, draft in self._new.items() if section_label(name) in labels(draft.chunk.title, "")]
        return self.corpus.section(name) + ([] if self.corpus.by_id([name]) else under)

    def chunks(self, keys: Sequence[int]) -> Mapping[int, IndexedChunk]:
        stored = self.corpus.by_key([key for key in keys if key > 0])
        return {key: stored[key] if key > 0 else self._new[key].chunk for key in keys}

    def question_texts(self, keys: Sequence[int]) -> Mapping[int, str]:
        stored = Question.objects.filter(pk__in=[key for key in keys if key > 0]).order_by() if any(keys) else None
        texts = {} if stored is None else dict(stored.values_list("pk", "text"))
        return {key: self._question_texts[-key - 1] if key < 0 else texts.get(key, "") for key in keys}

    def laid_over(self, stored: Candidates, keys: Sequence[str], vector: Vectors) -> Candidates:
        """The stored candidates and every draft, in the documents' order."""
        found = stored
        if drafts := self._drafts.values():
            asked, rows = self._questions.nearest(vector)
            sought = [stored_key(key) for key in keys]
            counts = [[packed.get(key, 0) for key in sought] for packed in self._packed]
            own = Candidates(
                chunks=np.array(list(self._drafts), dtype=np.int64),
                documents=np.array([draft.chunk.document_id for draft in drafts], dtype=object),
                positions=np.array([draft.position for draft in drafts], dtype=np.int32),
                lengths=np.array([draft.terms.lengths for draft in drafts], dtype=np.int32),
                counts=np.array(counts, dtype=np.int32).reshape(len(drafts), len(keys)),
                similarity=self._pieces.nearest(vector)[0],
                question_similarity=asked,
                questions=-rows - 1,
                stands_for=np.ones(len(drafts), dtype=np.float32),
            )
            found = stored.at(~np.isin(stored.chunks, own.chunks)).joined(own)
        return found.at(np.lexsort((found.positions, found.documents.astype(str))))


def draft_changes(
    corpus: Corpus,
    replacements: Mapping[str, Sequence[UnsavedChunk]],
    questions: Mapping[str, Sequence[str]],
    embed: Embed,
) -> list[Draft]:
    """`replacements` gives all the chunks of each document that `corpus` leaves out. Only new texts are embedded."""
    if not replacements and not questions:
        return []
    titles = dict(Document.objects.filter(doc_id__in=replacements).values_list("doc_id", "title"))
    placed = [
        (_unsaved(new, doc_id, titles.get(doc_id, "")), position)
        for doc_id, chunks in replacements.items()
        for position, new in enumerate(chunks)
    ]
    stored = corpus.by_id(sorted(questions.keys() - {chunk.chunk_id for chunk, _ in placed}))
    positions = dict(Chunk.objects.filter(pk__in=[chunk.pk for chunk in stored]).values_list("pk", "position"))
    placed += [(chunk, positions[chunk.pk or 0]) for chunk in stored]
    chunk_ids = {chunk.chunk_id for chunk, _ in placed}
    if unknown := questions.keys() - chunk_ids:
        raise Refused(f"There is no chunk “{min(unknown)}” in search to try questions on.")

    vectors: defaultdict[str, list[Vectors]] = defaultdict(list)
    embeddings = Embedding.objects.filter(digest__in={chunk.digest for chunk, _ in placed})
    for digest, packed in embeddings.values_list("digest", _PACKED):
        vectors[digest].append(_unpacked(packed))
    asked: defaultdict[tuple[str, str], list[tuple[str, Vectors]]] = defaultdict(list)
    earlier = Question.objects.filter(chunk_id__in=chunk_ids if corpus.has_vectors else [])
    for chunk_id, digest, text, packed in earlier.values_list("chunk_id", "chunk_digest", "text", _PACKED):
        asked[chunk_id, digest].append((text, _unpacked(packed)))
    new = {chunk.digest: pieces(chunk.title, chunk.text) for chunk, _ in placed if chunk.digest not in vectors}
    texts = [text for group in (*new.values(), *questions.values()) for text in group]
    made = dict(zip(texts, embed(texts), strict=True))
    vectors |= {digest: [made[text] for text in group] for digest, group in new.items()}

    drafts = []
    for chunk, position in placed:
        own = asked[chunk.chunk_id, chunk.digest] + [(text, made[text]) for text in questions.get(chunk.chunk_id, ())]
        terms = ChunkTerms.of(chunk.title, chunk.text, [text for text, _ in own])
        drafts.append(Draft(chunk, position, terms, vectors[chunk.digest], own))
    return drafts


def _unsaved(new: UnsavedChunk, doc_id: str, title: str) -> IndexedChunk:
    return IndexedChunk(
        new.chunk_id, doc_id, new.title, new.page, new.text, Chunk.digest_of(new.title, new.text), title
    )


def _unpacked(packed: bytes) -> Vectors:
    return np.frombuffer(packed, dtype=">f4", offset=4).astype(np.float32)
