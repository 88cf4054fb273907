"""Finds the revisions that nobody has sampled, and samples them: in a worker, or here and now."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from core.errors import Refused
from core.text import counted, one_line, storable
from evals.models import Query
from evals.queries.spec import normalise
from facts.languages import ENGLISH, guess_language
from integrations.chat import has_chat_model
from integrations.provider import ModelError
from jobs.leases import claim, renewing, work_through
from jobs.queue import Job
from knowledge.fact_locations import states, terms
from knowledge.models import Chunk, Document
from sampling.candidates import propose
from sampling.draft_rules import draft_by_rule
from sampling.drafts import DraftQuery, QueryType, draft_by_model, fit_to_ask, with_stated_facts
from sampling.english import names_in
from sampling.fact_locations import ChunkIndex, expectations
from sampling.models import Candidate, Origin, Sample
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

# PART What a manual calls its equipment.

CHUNKS_READ = 300
FEWEST_MENTIONS = 3


def product_name(document: Document) -> str:
    """The name that it keeps using, or that most pages of its folder do. Empty if there is none."""
    chunks = Chunk.objects.filter(is_current=True)
    own = Counter(names_in(" ".join(chunks.filter(document=document).values_list("text", flat=True)[:CHUNKS_READ])))
    folder = PurePosixPath(document.doc_id).parent
    near = chunks.filter(document__doc_id__startswith=f"{folder}/" if folder.name else "")
    pages = list(near.values_list("document", "text")[:CHUNKS_READ])
    users = Counter(name for _, name in {(page, name) for page, text in pages for name in names_in(text)})
    count = len({page for page, _ in pages})
    names = [name for name, mentions in own.most_common(1) if mentions >= FEWEST_MENTIONS]
    names += [name for name, used in users.most_common(1) if used >= FEWEST_MENTIONS and used * 2 > count]
    return names[0] if names else ""


# PART Picks the few drafts that together cover the most.

FIRST = (QueryType.SPECIFICATION, QueryType.SAFETY, QueryType.PROCEDURE)


@dataclass(frozen=True)
class Sourced:
    draft: DraftQuery
    chunk: Chunk

    @property
    def chapter(self) -> tuple[str, ...]:
        return tuple(self.chunk.title.split(" > ")[:-1])

    def repeats(self, other: "Sourced") -> bool:
        """Whether both ask for the same words of one passage. Rows of a table may share a value."""
        if self.draft.rule == other.draft.rule in ("table", "pair", "symptom"):
            return False
        pairs = [(terms(ours), terms(theirs)) for ours in self.draft.facts for theirs in other.draft.facts]
        return self.chunk == other.chunk and any(ours <= theirs or theirs <= ours for ours, theirs in pairs)


def choose(drafts: Sequence[Sourced], most: int) -> list[Sourced]:
    """Each section gets one before any gets a second. Then come the kind, and what has been asked least."""
    used: Counter[object] = Counter()

    def marks(one: Sourced) -> tuple[object, ...]:
        return one.chunk.title, one.chapter, one.draft.kind, ("rule", one.draft.rule), one.draft.facts

    def rank(one: Sourced) -> tuple[int, ...]:
        section, *others = (used[mark] for mark in marks(one))
        is_first = one.draft.kind in FIRST
        return section, not is_first, sum(others), -len(one.draft.facts), FIRST.index(one.draft.kind) if is_first else 0

    left, chosen = list(drafts), list[Sourced]()
    while left and len(chosen) < most:
        chosen.append(best := min(left, key=rank))
        used.update(marks(best))
        left = [one for one in left if one is not best and not one.repeats(best)]
    return sorted(chosen, key=lambda one: one.chunk.position)


def spread(chunks: Sequence[Chunk], most: int) -> list[Chunk]:
    """At even steps from the first to the last."""
    count = min(most, len(chunks))
    return [chunks[at * len(chunks) // count] for at in range(count)]


# PART Draws pending queries from what is new in a revision, or from one of its sections.

FEWEST, MOST = 5, 10
MOST_FOR_A_SECTION = 3
# Of a longer document, this many chunks are read, at even steps.
MOST_READ = 400
FEWEST_TERMS = 4


@dataclass
class SampleCounts:
    added: list[Query] = field(default_factory=list)
    facts_checked: int = 0
    facts_dropped: int = 0
    asked_already: int = 0
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        checked = f"The check dropped {self.facts_dropped} of {counted(self.facts_checked, 'drafted fact')}."
        added = f"Added {counted(len(self.added), 'pending query', 'pending queries')}."
        return " ".join([added, *([checked] if self.facts_checked else []), *self.notes])


def draw(sample: Sample) -> SampleCounts:
    """Saves the queries and the sample's summary together."""
    tally, (chunks, earlier) = SampleCounts(), _new_and_gone(sample)
    most, fewest = (MOST, FEWEST) if sample.section is None else (MOST_FOR_A_SECTION, 1)
    sieve = _Sieve(chunks, earlier, tally)
    product = product_name(sample.revision.document)
    by_rule = {chunk: draft_by_rule(title=chunk.title, text=chunk.text, product=product) for chunk in chunks}
    chosen = choose(sieve.sift(_by_model(sample, by_rule, most, tally)), most) if has_chat_model() else []
    if len(chosen) < fewest:
        drafts = sieve.sift((chunk, draft) for chunk, drafts in by_rule.items() for draft in drafts)
        more = choose([one for one in drafts if not any(map(one.repeats, chosen))], most - len(chosen))
        tally.notes += [f"The model gave too few, so rules wrote {len(more)}."] if more and has_chat_model() else []
        chosen += more
    with transaction.atomic():
        # Without the lease, another worker has taken over, and will add its own.
        if not sample.renew():
            return SampleCounts()
        for one in chosen:
            query, is_new = propose(
                namespace=sample.namespace, spec=one.draft.spec, origin=Origin.DOCUMENT, source=one.chunk
            )
            tally.added += [query] if is_new else []
        if len(tally.added) < fewest:
            tally.notes.append(_why_so_few(chunks, tally))
        Sample.objects.filter(pk=sample.pk).update(summary=str(tally))
        sample.succeed()
    return tally


def _new_and_gone(sample: Sample) -> tuple[list[Chunk], list[Chunk]]:
    """The chunks to draw from, and those of the revision sampled before that they took the place of."""
    chunks = sample.revision.chunks.all()
    if sample.section is not None:
        return spread(list(chunks.filter(title=sample.section)), MOST_READ), []
    sampled = Sample.objects.filter(revision__document=sample.revision.document, section=None, state=Sample.State.DONE)
    seen = Chunk.objects.filter(revision__in=sampled.values("revision"))
    gone = Chunk.objects.filter(revision__in=sampled.values("revision")[:1]).exclude(digest__in=chunks.values("digest"))
    is_only_cut_again = sampled.filter(revision__digest=sample.revision.digest).exists()
    new = [] if is_only_cut_again else list(chunks.exclude(digest__in=seen.values("digest")))
    return spread(new, MOST_READ), list(gone)


def _by_model(
    sample: Sample, by_rule: dict[Chunk, list[DraftQuery]], most: int, tally: SampleCounts
) -> Iterator[tuple[Chunk, DraftQuery]]:
    # What the rules can ask about holds specifications, procedures or warnings.
    rich = choose([Sourced(drafts[0], chunk) for chunk, drafts in by_rule.items() if drafts], most)
    others = [chunk for chunk, drafts in by_rule.items() if not drafts and len(terms(chunk.text)) >= FEWEST_TERMS]
    if not (chunks := [*(one.chunk for one in rich), *spread(others, most - len(rich))]):
        return
    replies = draft_by_model(sample.namespace, chunks, each=min(max(most // len(chunks), 2), FEWEST))
    if errors := [reply for reply in replies if isinstance(reply, ModelError)]:
        tally.notes.append(f"The model gave no usable reply for {counted(len(errors), 'chunk')}: {errors[0]}")
    for chunk, reply in zip(chunks, replies, strict=True):
        yield from ((chunk, draft) for draft in ([] if isinstance(reply, ModelError) else reply))


class _Sieve:
    def __init__(self, chunks: list[Chunk], earlier: list[Chunk], tally: SampleCounts) -> None:
        self.tally, self.earlier = tally, ChunkIndex(earlier)
        self.asked = {*Query.objects.values_list("match_key", flat=True)}
        self.asked |= {*Candidate.objects.values_list("match_key", flat=True)}
        # Retired queries count too: what a person turned down isn't to come back in other words.
        self.tested: defaultdict[Chunk, list[tuple[str, str]]] = defaultdict(list)
        shelf = ChunkIndex(chunks)
        for query in Query.objects.all() if chunks else ():
            for _, fact in expectations(query.spec):
                if place := shelf.locate(query.text, fact):
                    self.tested[place.chunk].append((place.statement.text, fact if isinstance(fact, str) else fact[0]))

    def sift(self, drafts: Iterable[tuple[Chunk, DraftQuery]]) -> list[Sourced]:
        kept: dict[str, Sourced] = {}
        answers: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
        for chunk, draft in drafts:
            stated = with_stated_facts(draft, heading=chunk.title, text=chunk.text)
            self.tally.facts_checked += len(set(draft.facts))
            self.tally.facts_dropped += len(set(draft.facts)) - len(stated.facts)
            if not (fit := fit_to_ask(stated)) or all(self.earlier.locate(fit.question, fact) for fact in fit.facts):
                continue
            answers[normalise(fit.question)].add(fit.facts)
            if fit.spec.match_key in self.asked or self._is_tested(chunk, fit):
                self.tally.asked_already += 1
            else:
                kept.setdefault(normalise(fit.question), Sourced(fit, chunk))
        # A question that two passages answer differently doesn't say which it means.
        return [one for question, one in kept.items() if len(answers[question]) == 1]

    def _is_tested(self, chunk: Chunk, draft: DraftQuery) -> bool:
        places = (
            [ChunkIndex([chunk]).locate(draft.question, fact) for fact in draft.facts] if self.tested[chunk] else []
        )
        return any(
            place and place.statement.text == statement and (states(theirs, ours, "") or states(ours, theirs, ""))
            for place, ours in zip(places, draft.facts, strict=False)
            for statement, theirs in self.tested[chunk]
        )


def _why_so_few(chunks: list[Chunk], tally: SampleCounts) -> str:
    if not chunks:
        return "Its text was all in a revision that has been sampled."
    if tally.asked_already:
        return f"Left out {counted(tally.asked_already, 'question')} that other queries test already."
    size = counted(len({chunk.title for chunk in chunks}), "section")
    if has_chat_model():
        return f"No more could be asked of its {size} with a fact that the text states."
    if guess_language(" ".join(chunk.text[:500] for chunk in chunks[:20])) is not ENGLISH:
        return "The rules read English only. Set a chat model for other languages."
    return (
        f"The rules found no {'more ' * bool(tally.added)}table values, quantities, steps or warnings to ask about in "
        f"its {size}. A chat model can also ask about prose."
    )


# PART Finds the revisions that nobody has sampled, and samples them: in a worker, or here and now.

JOB = Job("document sampling")


def sample_due() -> None:
    with across_namespaces():
        due = list(_unsampled().select_related("namespace"))
    for document in due:
        with within(document.namespace):
            _sample_of(document)
    work_through(JOB, Sample, _take_turn)


def sample_now(*, namespace: Namespace, doc_id: str = "") -> Iterator[tuple[Document, SampleCounts | str]]:
    """Each document with what was added or, if it was not sampled now, why not."""
    documents = Document.objects.exclude(current=None)
    if not (chosen := list(documents.filter(doc_id=storable(doc_id)) if doc_id else documents)):
        if known := ", ".join(documents.values_list("doc_id", flat=True)[:20]):
            raise Refused(f"There is no document “{one_line(doc_id, 60)}” in search. These are: {known}.")
        raise Refused(f"{namespace.slug} has no documents in search. Upload one, or run `planara-eval ingest`.")
    for document in chosen:
        sample = _sample_of(document)
        given_up = Sample.objects.filter(pk=sample.pk, lease=None).exclude(state=Sample.State.DONE)
        given_up.update(state=Sample.State.WAITING, attempts=0, due_at=Now())
        if sample.state == Sample.State.DONE:
            yield document, f"Nothing new. When it was sampled: {sample.summary}"
        elif held := claim(Sample, Q(pk=sample.pk)):
            yield document, _draw_held(held[0])
        else:
            yield document, "It is being sampled elsewhere just now."


@transaction.atomic
def request_section(*, chunk: Chunk, actor: str) -> Sample:
    """Have a worker sample the section that this chunk is in."""
    if not chunk.is_current:
        raise Refused("The document has changed since that page was opened. Choose the section again.")
    chunk.namespace.lock()
    sample, _ = Sample.objects.get_or_create(
        namespace=chunk.namespace, revision=chunk.revision, section=chunk.title, state=Sample.State.WAITING
    )
    audit.record(namespace=chunk.namespace, actor=actor, action="section.sampled", summary=str(sample))
    JOB.enqueue()
    return sample


def _unsampled() -> QuerySet[Document]:
    sampled = Sample.objects.filter(section=None).values("revision")
    return Document.objects.exclude(current=None).exclude(current__in=sampled)


def _sample_of(document: Document) -> Sample:
    return Sample.objects.get_or_create(namespace=document.namespace, revision_id=document.current_id, section=None)[0]


def _take_turn(sample: Sample) -> None:
    if sample.revision.document.current_id == sample.revision_id:
        draw(sample)
    else:
        # What was new in it is new in the revision that took its place.
        sample.delete()


def _draw_held(sample: Sample) -> SampleCounts:
    try:
        with renewing(sample):
            return draw(sample)
    finally:
        # After Ctrl-C or a crash. It does nothing once the sample is done.
        sample.hand_back()
