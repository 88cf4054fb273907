"""Hypothetical questions as rows for a team's own index. The file and the API give the same rows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from pydantic import BaseModel, Field

from core.csv_lines import csv_lines
from core.database import in_pages
from core.errors import Refused
from core.files import replacing
from knowledge.documents.chunks import as_given
from knowledge.models import Chunk, SearchIndex
from knowledge.search.index import current_questions

SUFFIXES = (".jsonl", ".csv")


class QuestionRow(BaseModel):
    id: str = Field(description="`{chunk_id}_q0`, and so on. It is unique within its document.")
    chunk_id: str = Field(description="Your own id, if the chunks were ingested as JSON Lines.")
    document_id: str
    text: str
    title: str = Field(description="The chunk's headings.")
    page: int | None
    vector: list[float] | None = Field(None, description="Only if vectors were asked for.")
    model: str | None = Field(None, description="The embedding model that made `vector`.")

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


def stored_questions(*, vectors: bool = False) -> QuerySet[Any, dict[str, Any]]:
    """The questions whose chunk is in search, in a fixed order. `as_row` reads each."""
    chunk = Chunk.objects.filter(is_current=True, chunk_id=OuterRef("chunk_id")).order_by()
    fields = {"document_id": "document__doc_id", "title": "title", "page": "page"}
    joined = {name: Subquery(chunk.values(field)) for name, field in fields.items()}
    if vectors:
        joined["model"] = Subquery(SearchIndex.objects.values("model"))
    return current_questions().values("chunk_id", "number", "text", *["vector"] * vectors, **joined)


def as_row(stored: dict[str, Any]) -> QuestionRow:
    chunk_id = as_given(stored["chunk_id"], stored["document_id"])
    return QuestionRow.model_validate(stored | {"id": f"{chunk_id}_q{stored['number']}", "chunk_id": chunk_id})


def export_questions(*, path: Path, vectors: bool = False) -> int:
    """Writes row by row, and replaces `path` only when all are written. Returns how many there were."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise Refused(f"Can't tell the format of {path.name}. End its name in {' or '.join(SUFFIXES)}.")
    if vectors and suffix == ".csv":
        raise Refused("A spreadsheet's cell can't hold every vector. Name a .jsonl file, or leave out --vectors.")
    stored = stored_questions(vectors=vectors)
    if not stored.exists():
        raise Refused("There are no questions to export. Write them with `planara-eval generate_questions`.")
    count = 0

    def rows() -> Iterator[QuestionRow]:
        nonlocal count
        for one in in_pages(stored):
            count += 1
            yield as_row(one)

    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_as_csv(rows()) if suffix == ".csv" else _as_json_lines(rows()))
    return count


def _as_json_lines(rows: Iterator[QuestionRow]) -> Iterator[str]:
    return (row.model_dump_json(exclude_unset=True) + "\n" for row in rows)


def _as_csv(rows: Iterator[QuestionRow]) -> Iterator[str]:
    names = [name for name, field in QuestionRow.model_fields.items() if field.is_required()]
    cells = ([getattr(row, name) for name in names] for row in rows)
    return csv_lines(names, (["" if cell is None else str(cell) for cell in row] for row in cells))
