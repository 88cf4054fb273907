"""The tables of documents and of the search over them."""

from knowledge.models.diagnostics import DiagnosticSession, DiagnosticTemplate, Extraction, ReadChunk, TemplateVersion
from knowledge.models.documents import Chunk, Document, DocumentRevision, SourceFile, Upload
from knowledge.models.questions import DraftedChunk, QuestionRequest
from knowledge.models.search import Embedding, Question, SearchIndex, TuningVersion

__all__ = [
    "Chunk",
    "DiagnosticSession",
    "DiagnosticTemplate",
    "Document",
    "DocumentRevision",
    "DraftedChunk",
    "Embedding",
    "Extraction",
    "Question",
    "QuestionRequest",
    "ReadChunk",
    "SearchIndex",
    "SourceFile",
    "TemplateVersion",
    "TuningVersion",
    "Upload",
]
