"""Reads and embeds files with nothing stored, so that a caller can still refuse them all, and stores them later."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from core.errors import Refused
from integrations.embeddings import Vectors, embed
from integrations.provider import ModelUnavailable
from knowledge.documents import files, store
from knowledge.documents.chunks import ChunkSettings
from knowledge.documents.ingestion import IngestResult, find_files, how_to_decide
from knowledge.models import Chunk, Embedding, SearchIndex
from knowledge.search.index import pieces, prepare, require_model
from tenants.models import Namespace


@dataclass(frozen=True)
class StagedFile:
    doc_id: str
    path: Path
    digest: str
    # Where its chunks and vectors are in the spool.
    offset: int


class Staging:
    def __init__(self, spool: IO[bytes]) -> None:
        """`spool` is a private temporary file. The vectors of many manuals would not fit in memory."""
        self._spool = spool

    def read(self, namespace: Namespace | None, paths: Sequence[Path]) -> list[StagedFile | IngestResult]:
        """`namespace` is in scope, or None if it is yet to be created. Raises `Refused` at the first bad file."""
        staged: list[StagedFile | IngestResult] = []
        for found in list(find_files(paths)):
            if isinstance(found, IngestResult):
                if found.is_refused:
                    raise Refused(str(found))
                staged.append(found)
                continue
            name, path = found
            try:
                staged.append(self._read(namespace, name, path))
            except ModelUnavailable as error:
                raise Refused(f"Stopped at {path}, which was not stored. {error}") from error
            except Refused as refusal:
                raise Refused(str(IngestResult(f"{name}: {refusal}" if "/" in name else str(refusal)))) from refusal
        return staged

    def store(self, namespace: Namespace, staged: Sequence[StagedFile | IngestResult], *, actor: str) -> Iterator[str]:
        """Each file in a transaction of its own. It calls no model."""
        for one in staged:
            yield str(self._store(namespace, one, actor) if isinstance(one, StagedFile) else one)

    def _read(self, namespace: Namespace | None, name: str, path: Path) -> StagedFile | IngestResult:
        doc_id, settings = store.document_id(name, path.name), ChunkSettings()
        with store.on_disk(path, path.name), path.open("rb") as file:
            digest = files.digest_of(file)
        if namespace:
            doc_id = store.merged_id(doc_id)
            if stored := store.already_stored(doc_id, digest, is_id_given=False):
                return _result(stored)
            settings = store.chunk_settings(doc_id)
        parsed = store.parse_document(filename=path.name, data=path, doc_id=doc_id, settings=settings)
        offset = self._spool.seek(0, 2)
        pickle.dump((parsed, _new_vectors(namespace, parsed)), self._spool)
        self._spool.flush()
        return StagedFile(doc_id, path, digest, offset)

    def _store(self, namespace: Namespace, staged: StagedFile, actor: str) -> IngestResult:
        self._spool.seek(staged.offset)
        parsed, vectors = pickle.load(self._spool)
        embedded = prepare(namespace=namespace, chunks=parsed.passages, made=vectors)
        with store.on_disk(staged.path, staged.path.name), staged.path.open("rb") as file:
            stored = store.store(
                namespace=namespace,
                doc_id=staged.doc_id,
                parsed=parsed,
                file=(file, staged.digest),
                actor=actor,
                may_hold=True,
            )
        return _result(replace(stored, embedded=embedded))


def _new_vectors(namespace: Namespace | None, parsed: store.ParsedDocument) -> dict[str, Vectors]:
    wanted = {Chunk.digest_of(one.title, one.text): one for one in parsed.passages}
    known = (
        set(Embedding.objects.filter(digest__in=wanted, piece=0).values_list("digest", flat=True)) if namespace else ()
    )
    texts = [text for digest, one in wanted.items() if digest not in known for text in pieces(one.title, one.text)]
    vectors = embed(texts)
    if namespace:
        require_model(namespace, SearchIndex.objects.first(), vectors if texts else None)
    return dict(zip(texts, vectors, strict=True))


def _result(stored: store.StoredDocument) -> IngestResult:
    document = stored.revision.document
    return IngestResult(f"{document.doc_id}: {stored.summary}" + how_to_decide(document))
