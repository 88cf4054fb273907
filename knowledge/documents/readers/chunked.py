"""JSON Lines of chunks that were cut elsewhere. They are kept as they are, with their ids."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from core.errors import Refused, explain
from core.parsing import decode, parse_json
from core.text import counted, one_line, storable
from knowledge.documents.blocks import Content, Passage, Progress
from knowledge.documents.chunks import MAX_CHUNKS

MAX_TEXT_CHARS = 100_000
Text = Annotated[str, BeforeValidator(lambda value: storable(value) if isinstance(value, str) else value or "")]


class ChunkLine(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: Annotated[str, Field(min_length=1, max_length=200), AfterValidator(storable)]
    title: Annotated[Text, Field(max_length=2000)] = ""
    text: Annotated[Text, Field(max_length=MAX_TEXT_CHARS)]
    page: Annotated[int, Field(ge=0, lt=2**31)] | None = None


def read(path: Path, filename: str, progress: Progress) -> Content:
    content = Content()
    places: dict[str, int] = {}
    for number, text in enumerate(decode(path.read_bytes(), filename=filename).split("\n"), 1):
        if not text.strip():
            continue
        line = _line(text, filename, number)
        if (first := places.setdefault(line.id, number)) != number:
            raise Refused(
                f"{filename}, line {number}: the id “{one_line(line.id)}” is on line {first} too. Change one."
            )
        if line.text or line.title:
            content.passages.append(Passage(line.title, line.text or line.title, line.page, line.id))
        if len(places) > MAX_CHUNKS:
            raise Refused(f"{filename} has over {MAX_CHUNKS:,} chunks. Split it into smaller files.")
    if empty := len(places) - len(content.passages):
        content.notes.append(f"Left out {counted(empty, 'line')} with no title and no text.")
    return content


def _line(text: str, filename: str, number: int) -> ChunkLine:
    value = parse_json(text, filename=filename, line=number)
    shape = 'Each line must be like {"id": "s1", "title": "Oil", "text": "Use 10W-30."}.'
    if not isinstance(value, dict):
        raise Refused(f"{filename}, line {number}: this is not an object. {shape}")
    try:
        return ChunkLine.model_validate({key.strip().lower(): held for key, held in value.items()})
    except ValidationError as error:
        raise Refused(f"{filename}, line {number}: {explain(error)}. {shape}") from None
