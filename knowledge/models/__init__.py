"""The tables of documents and of the search over them."""

from knowledge.models.documents import Chunk, Document, DocumentRevision, SourceFile, Upload

__all__ = [
    "Chunk",
    "Document",
    "DocumentRevision",
    "SourceFile",
    "Upload",
]
