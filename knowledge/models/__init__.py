"""The tables of documents and of the search over them."""

from knowledge.models.documents import Chunk, Document, DocumentRevision, FilePart, SourceFile, Upload
from knowledge.models.entries import Entry, PieceSketch, Posting, QuestionSketch, Segment
from knowledge.models.search import DraftedChunk, Embedding, Question, QuestionRequest, SearchIndex, TuningVersion
from knowledge.models.troubleshooting import (
    DiagnosticSession,
    DiagnosticTemplate,
    Extraction,
    ReadChunk,
    TemplateVersion,
)

__all__ = [
    "Chunk",
    "DiagnosticSession",
    "DiagnosticTemplate",
    "Document",
    "DocumentRevision",
    "DraftedChunk",
    "Embedding",
    "Entry",
    "Extraction",
    "FilePart",
    "PieceSketch",
    "Posting",
    "Question",
    "QuestionRequest",
    "QuestionSketch",
    "ReadChunk",
    "SearchIndex",
    "Segment",
    "SourceFile",
    "TemplateVersion",
    "TuningVersion",
    "Upload",
]
