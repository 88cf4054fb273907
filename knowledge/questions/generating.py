"""Writes questions for the chunks that lack them, several at once, saving each chunk's as they come."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from asgiref.sync import async_to_sync
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from integrations.provider.chat import Chat, require_chat_model
from integrations.provider.client import ModelError, ModelUnavailable
from knowledge.models import Chunk, Document, DraftedChunk, SearchIndex
from knowledge.questions.drafting import Sifted, write_questions
from knowledge.search.indexing import require_model
from knowledge.search.questions import add_questions
from tenants.database import in_database
from tenants.errors import Refused
from tenants.models import Namespace
from tenants.text import counted, one_line, storable

AT_ONCE = 8


@dataclass
class Tally:
    """Counts of chunks, and in `kept` and `dropped`, of questions."""

    total: int
    skipped: int
    done: int = 0
    failed: int = 0
    kept: int = 0
    dropped: int = 0
    last_error: str = ""

    @property
    def failure(self) -> str:
        return f"{counted(self.failed, 'chunk')} got no usable reply. {self.last_error}" if self.failed else ""


def chunks_of(doc_id: str = "") -> QuerySet[Chunk]:
    chunks = Chunk.objects.filter(is_current=True)
    return chunks.filter(document__doc_id=storable(doc_id)) if doc_id else chunks


def undrafted(chunks: QuerySet[Chunk]) -> QuerySet[Chunk]:
    return chunks.exclude(
        Exists(DraftedChunk.objects.filter(chunk_id=OuterRef("chunk_id"), chunk_digest=OuterRef("digest")))
    )


def check_ready(namespace: Namespace, doc_id: str) -> None:
    """Before any token is spent."""
    require_chat_model("Generating questions")
    require_model(namespace, SearchIndex.objects.first())
    if not chunks_of(doc_id).exists():
        known = ", ".join(Document.objects.exclude(current=None).values_list("doc_id", flat=True)[:20])
        if not known:
            raise Refused(f"{namespace.slug} has no documents. Upload one, or run `planara-eval ingest`.")
        raise Refused(f"There is no document “{one_line(doc_id, 60)}” in search. These are: {known}.")


def start_over(doc_id: str) -> None:
    """The questions stay, each chunk's until its new ones are saved."""
    DraftedChunk.objects.filter(chunk_id__in=chunks_of(doc_id).values("chunk_id")).delete()


def generate_questions(
    *,
    namespace: Namespace,
    doc_id: str = "",
    force: bool = False,
    dry_run: bool = False,
    on_chunk: Callable[[Chunk, Sifted, Tally], object] = lambda chunk, sifted, tally: None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Tally:
    """Raises `Refused` when no further call can work. What was saved by then stays."""
    check_ready(namespace, doc_id)
    if force and not dry_run:
        start_over(doc_id)
    chunks = chunks_of(doc_id)
    due = list((chunks if force else undrafted(chunks)).values_list("pk", flat=True))
    tally = Tally(total=len(due), skipped=chunks.count() - len(due))
    refusals: list[Refused] = []

    async def take(chat: Chat, key: int) -> None:
        if not (chunk := await in_database(chunks_of().filter(pk=key).first)):
            tally.total -= 1  # A new revision has taken its place.
            return
        try:
            sifted = await write_questions(chat, heading=chunk.title, text=chunk.text)
        except ModelUnavailable:
            raise
        except ModelError as error:
            tally.failed, tally.last_error = tally.failed + 1, str(error)
            return
        if not dry_run:
            await in_database(_save, namespace, chunk, sifted.kept)
        tally.done += 1
        tally.kept += len(sifted.kept)
        tally.dropped += len(sifted.dropped)
        on_chunk(chunk, sifted, tally)

    async def lane(chat: Chat, keys: Iterator[int]) -> None:
        # Other lanes finish the calls that are already paid for.
        while not refusals and not should_stop() and (key := next(keys, None)):
            try:
                await take(chat, key)
            except Refused as refusal:
                refusals.append(refusal)

    async def run() -> None:
        keys = iter(due)
        async with Chat(namespace=namespace, purpose="questions", concurrency=AT_ONCE) as chat:
            await asyncio.gather(*(lane(chat, keys) for _ in range(AT_ONCE)))

    async_to_sync(run)()
    if refusals:
        raise refusals[0]
    return tally


@transaction.atomic
def _save(namespace: Namespace, chunk: Chunk, questions: list[str]) -> None:
    add_questions(namespace=namespace, questions={chunk: questions}, replace=True)
    DraftedChunk.objects.get_or_create(namespace=namespace, chunk_id=chunk.chunk_id, chunk_digest=chunk.digest)
