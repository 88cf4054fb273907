"""Cuts a document's blocks into chunks. No chunk crosses a heading, so an edit moves only its own section's cuts."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from pydantic import BaseModel, ConfigDict, Field
from semantic_text_splitter import TextSplitter

from knowledge.documents.blocks import (
    Block,
    Content,
    Heading,
    Items,
    Paragraph,
    Passage,
    Table,
    Unreadable,
    as_text,
    table_row,
)

# A stored chunk id has this much room left after the longest id that a file may give.
_DOCUMENT_CHARS = 49


MAX_CHUNKS = 50_000
MAX_CHUNK_CHARS = 20_000
MAX_HEADING_CHARS = 200
# A list stays whole up to this many times the size.
LIST_ALLOWANCE = 3
LEAD_IN_CHARS = 300


class ChunkSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    size: int = Field(1200, ge=200, le=MAX_CHUNK_CHARS, description="Characters that a chunk aims to stay under.")
    whole_tables: bool = False


def qualified(chunk_id: str, doc_id: str) -> str:
    """The id to store when another document already has a chunk with this id. `as_given` undoes it."""
    return f"{chunk_id}@{doc_id[:_DOCUMENT_CHARS]}"


def as_given(chunk_id: str, doc_id: str) -> str:
    return chunk_id.removesuffix(qualified("", doc_id))


def cut(content: Content, *, doc_id: str, settings: ChunkSettings) -> list[Passage]:
    passages: list[Passage] = []
    seen: Counter[str] = Counter()
    for passage in content.passages or _passages(content, settings):
        if len(passages) == MAX_CHUNKS:
            raise Unreadable(f"makes over {MAX_CHUNKS:,} chunks. Split it into smaller files.")
        mark = hashlib.sha256(f"{passage.title}\0{passage.text}".encode()).hexdigest()[:10]
        seen[mark] += 1
        made = f"{doc_id}:{mark}" + (f"-{seen[mark]}" if seen[mark] > 1 else "")
        from_ocr = passage.page in content.ocr_pages
        passages.append(replace(passage, chunk_id=passage.chunk_id or made, from_ocr=from_ocr))
    return passages


def _passages(content: Content, settings: ChunkSettings) -> Iterator[Passage]:
    path: list[Heading] = []
    section: list[Paragraph | Items | Table] = []
    ended: list[Block] = [*content.blocks, Heading(0, "")]
    for block in ended:
        if not isinstance(block, Heading):
            section += [block] if as_text(block).strip() else []
            continue
        # With nothing under it, a heading is itself the message: "Never run the pump dry".
        if not section and path and block.level <= path[-1].level and not path[-1].text.endswith("?"):
            section = [Paragraph(path[-1].text, path[-1].page)]
        title = " > ".join(heading.text[:MAX_HEADING_CHARS] for heading in path) or content.title
        # A chunk has one page, which says whether it came from OCR. So no lead-in from OCR goes into another's chunk.
        for _, run in groupby(section, lambda part: part.page in content.ocr_pages):
            yield from (Passage(title, piece.text, piece.page) for piece in _pack(list(run), settings))
        path, section = [*(above for above in path if above.level < block.level), block], []


def _pack(section: list[Paragraph | Items | Table], settings: ChunkSettings) -> list[Paragraph]:
    packed: list[Paragraph] = []
    for piece in _pieces(section, settings):
        if packed and _belong_together(packed[-1], piece, settings.size):
            packed[-1] = replace(packed[-1], text=f"{packed[-1].text}\n\n{piece.text}")
        else:
            packed.append(piece)
    return packed


def _belong_together(first: Paragraph, second: Paragraph, size: int) -> bool:
    length = len(first.text) + len(second.text) + 2
    is_scrap = min(len(first.text), len(second.text)) < size // 6
    return first.page == second.page and length <= (min(size * 1.2, MAX_CHUNK_CHARS) if is_scrap else size)


def _pieces(section: list[Paragraph | Items | Table], settings: ChunkSettings) -> Iterator[Paragraph]:
    lead_in = ""
    for block, following in zip(section, [*section[1:], None], strict=False):
        if isinstance(block, Paragraph) and not lead_in and _leads_in(block, following):
            lead_in = f"{block.text}\n\n"
            continue
        for place, text in enumerate(_split(block, settings)):
            # Each part of a split list or table repeats the lead-in.
            is_led = place == 0 or not isinstance(block, Paragraph)
            yield Paragraph(lead_in + text if is_led else text, block.page)
        lead_in = ""


def _leads_in(paragraph: Paragraph, following: Block | None) -> bool:
    if following is None or len(paragraph.text) > LEAD_IN_CHARS:
        return False
    return paragraph.text.endswith((":", "?")) or not isinstance(following, Paragraph)


def _split(block: Paragraph | Items | Table, settings: ChunkSettings) -> Iterator[str]:
    size, text = settings.size, as_text(block)
    roomy = min(size * LIST_ALLOWANCE, MAX_CHUNK_CHARS)
    if isinstance(block, Table):
        header = as_text(replace(block, rows=[]))
        if len(header) > MAX_CHUNK_CHARS // 2:
            yield from TextSplitter(size).chunks(text)
            return
        # Under a long header, rows still get as much room as it takes.
        room = max((MAX_CHUNK_CHARS if settings.whole_tables else size) - len(header), len(header))
        lines = [table_row(row) for row in block.rows]
        yield from (f"{header}\n{rows}" for rows in _fill(lines, room, longest=MAX_CHUNK_CHARS - len(header)))
    elif isinstance(block, Items):
        # A list of questions and answers is not a procedure, so it may be split.
        is_topics = sum("?\n" in item for item in block.items) > len(block.items) / 2
        yield from [text] if len(text) <= (size if is_topics else roomy) else _fill(block.items, size, longest=roomy)
    else:
        yield from TextSplitter(size).chunks(text)


def _fill(lines: list[str], room: int, *, longest: int) -> Iterator[str]:
    """Runs of whole lines. Only a line over `longest` is cut."""
    run = ""
    for whole in lines:
        for line in [whole] if len(whole) <= longest else TextSplitter(room).chunks(whole):
            if run and len(run) + len(line) >= room:
                yield run
                run = ""
            run = f"{run}\n{line}" if run else line
    yield run
