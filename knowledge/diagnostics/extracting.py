"""Drafts templates from documents: in a worker after each ingestion, or on demand."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count

from asgiref.sync import async_to_sync
from django.db import transaction
from django.db.models import QuerySet

from integrations.provider.chat import Chat, has_chat_model
from integrations.provider.client import ModelError, ModelUnavailable
from knowledge.diagnostics import prose, tables
from knowledge.diagnostics.chains import Suspect, chain
from knowledge.diagnostics.tree import Tree
from knowledge.diagnostics.versions import Saved, save
from knowledge.models import Chunk, Document, DocumentRevision, Extraction, ReadChunk, TemplateVersion
from tenants import audit, work
from tenants.database import in_database
from tenants.errors import Refused
from tenants.leases import work_through
from tenants.models import Namespace
from tenants.scoping import across_namespaces
from tenants.text import one_line, storable

JOB = "knowledge.diagnostics.extracting.extract_due"
TURN_S = 60.0
BY_RULE, BY_MODEL = "Extracted from a table", "Extracted from prose by the chat model"


@dataclass
class Extracted:
    drafts: list[Saved] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    # Chunks that may hold a template and that the model has yet to read.
    unread: int = 0


def revisions_in_search(doc_id: str = "") -> QuerySet[DocumentRevision]:
    documents = Document.objects.filter(doc_id=storable(doc_id)) if doc_id else Document.objects.all()
    revisions = DocumentRevision.objects.filter(pk__in=documents.values("current")).select_related("document")
    if not revisions:
        named = f" “{one_line(doc_id, 60)}”" if doc_id else ""
        raise Refused(f"There is no document{named} in search. Upload one, or run `planara-eval ingest`.")
    return revisions


def extract(*, revision: DocumentRevision, should_stop: Callable[[], bool] = lambda: False) -> Extracted:
    """Raises `ModelUnavailable`. What was drafted by then stays."""
    done, promising = Extracted(), []
    found: dict[tuple[str, str], tuple[Chunk, str, list[Suspect]]] = {}
    above = ("", "")
    for chunk in revision.chunks.all():
        rows = list(tables.rows_in(chunk.text, symptom_above=above[1] if above[0] == chunk.title else ""))
        for symptom, suspect in rows:
            found.setdefault((chunk.title, symptom.casefold().rstrip(".")), (chunk, symptom, []))[2].append(suspect)
            above = (chunk.title, symptom)
        if not rows and prose.is_promising(chunk.title, chunk.text):
            promising.append(chunk)
    for chunk, symptom, suspects in found.values():
        _draft(chunk, symptom, suspects, BY_RULE, done)
    read = set(ReadChunk.objects.filter(digest__in=[one.digest for one in promising]).values_list("digest", flat=True))
    unread = list({chunk.digest: chunk for chunk in promising if chunk.digest not in read}.values())
    done.unread = len(unread)
    if unread and has_chat_model():
        async_to_sync(_read)(revision.namespace, unread, done, should_stop)
    return done


async def _read(namespace: Namespace, chunks: list[Chunk], done: Extracted, should_stop: Callable[[], bool]) -> None:
    @transaction.atomic
    def keep(chunk: Chunk, symptom: str, suspects: list[Suspect]) -> None:
        if ReadChunk.objects.get_or_create(namespace=namespace, digest=chunk.digest)[1] and suspects:
            _draft(chunk, symptom, suspects, BY_MODEL, done)

    async with Chat(namespace=namespace, purpose="templates") as chat:
        for chunk in chunks:
            if should_stop():
                return
            try:
                await in_database(keep, chunk, *await prose.suspects_in(chat, heading=chunk.title, text=chunk.text))
                done.unread -= 1
            except ModelUnavailable:
                raise
            except ModelError as error:
                done.problems.append(f"{chunk.chunk_id}: {error}")


@transaction.atomic
def _draft(chunk: Chunk, symptom: str, suspects: list[Suspect], origin: str, done: Extracted) -> None:
    try:
        tree = chain(symptom, suspects, source=f"{chunk.document.doc_id}: {chunk.title}")
    except Refused as refusal:
        done.problems.append(f"{chunk.chunk_id}: {refusal}")
        return
    chunk.namespace.lock()
    for name in _names(tree, chunk):
        versions = list(TemplateVersion.objects.filter(template__name__iexact=name).select_related("chunk"))
        own = [one for one in versions if one.origin == origin and one.tree.source == tree.source]
        # Whatever a person has done with it since, this was put before them once.
        if any(one.tree.nodes == tree.nodes for one in own):
            return
        is_sibling = any(one.chunk and one.chunk.revision_id == chunk.revision_id for one in own)
        if not versions or (own and not is_sibling):
            tree = tree.model_copy(update={"name": name})
            saved = save(
                namespace=chunk.namespace, tree=tree, actor="extraction", origin=origin, draft=True, chunk=chunk
            )
            done.drafts.append(saved)
            return


def _names(tree: Tree, chunk: Chunk) -> Iterator[str]:
    """Another document or section may treat the same symptom, and its template is not ours to replace."""
    document = one_line(chunk.document.doc_id, 80)
    yield tree.name
    yield f"{tree.name} ({document})"
    yield from (f"{tree.name} ({document}, {number})" for number in count(2))


@transaction.atomic
def request_extraction(*, namespace: Namespace, actor: str) -> None:
    Extraction.objects.filter(revision__in=revisions_in_search(), lease=None).delete()
    audit.record(namespace=namespace, actor=actor, action="templates.requested", summary="From all documents")
    work.enqueue(JOB)


def extract_due() -> None:
    with across_namespaces():
        due = Document.objects.filter(current__isnull=False, current__extraction=None)
        Extraction.objects.bulk_create(
            (Extraction(namespace_id=one.namespace_id, revision_id=one.current_id) for one in due),
            ignore_conflicts=True,
        )
    work_through(JOB, Extraction, _take_turn)


def _take_turn(row: Extraction) -> None:
    if row.revision.document.current_id != row.revision_id:
        return
    deadline = time.monotonic() + TURN_S

    def is_over() -> bool:
        return work.stopping() or time.monotonic() > deadline

    try:
        done = extract(revision=row.revision, should_stop=is_over)
    except ModelUnavailable as error:
        row.fail(str(error))
        return
    if done.problems:
        row.fail(" ".join(done.problems[:5]), permanent=not done.unread)
    elif done.unread and has_chat_model():
        row.hand_back()
