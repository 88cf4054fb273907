"""The tables of documents and of the search over them."""

from knowledge.models.documents import Chunk, Document, DocumentRevision, SourceFile, Upload
from knowledge.models.questions import DraftedChunk, QuestionRequest
from knowledge.models.search import Embedding, Question, SearchIndex, TuningVersion

__all__ = [
    "Chunk",
    "Document",
    "DocumentRevision",
    "DraftedChunk",
    "Embedding",
    "Question",
    "QuestionRequest",
    "SearchIndex",
    "SourceFile",
    "TuningVersion",
    "Upload",
]
