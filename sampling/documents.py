"""Samples documents: drafts pending queries from what is new in a revision, or from one section.

A worker samples each new revision, and `sample_queries` does it at once. The chat model drafts if there is one, and
rules otherwise. Drafts are checked against their chunk, and the best few are kept.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from core.errors import Refused
from core.text import counted, one_line, storable
from evals.domain.spec import normalise
from evals.models import Query
from facts.languages import ENGLISH, guess_language
from integrations.chat import has_chat_model
from integrations.provider import ModelError
from jobs.leases import claim, renewing, work_through
from jobs.queue import Job
from knowledge.fact_locations import states, terms
from knowledge.models import Chunk, Document, DocumentRevision
from sampling.candidates import propose
from sampling.draft_rules import draft_by_rule
from sampling.drafts import DraftQuery, QueryType, draft_by_model, fit_to_ask, with_stated_facts
from sampling.english import QUALIFIERS, words
from sampling.fact_locations import ChunkIndex, expectations
from sampling.models import Candidate, Origin, Sample
from sampling.subjects import nouns_in, product_name
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

CHUNKS_READ_FOR_NAME = 300

PREFERRED_KINDS = (QueryType.SPECIFICATION, QueryType.SAFETY, QueryType.PROCEDURE, QueryType.TROUBLESHOOTING)
MOST_DOUBTS = 1
MOST_ALIKE = 3
NEARLY_THE_SAME = 0.75
# How much each chosen draft counts against one that is like it in this way.
SAME_SECTION, SAME_FACTS, SAME_WORDING, SAME_RULE = 3, 4, 4, 1

FEWEST_QUERIES, MOST_QUERIES = 5, 10
MOST_FOR_A_SECTION, MOST_ON_REQUEST = 3, 100
# A longer document is read at this many evenly spaced chunks.
MOST_CHUNKS_READ = 1000
FEWEST_TERMS = 4

JOB = Job("document sampling", lanes=4)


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


@dataclass(frozen=True)
class _SourcedDraft:
    draft: DraftQuery
    chunk: Chunk

    @property
    def chapter(self) -> tuple[str, ...]:
        return tuple(self.chunk.title.split(" > ")[:-1])

    @cached_property
    def wording(self) -> frozenset[str]:
        """The same for one measure of several models, and for the least and the most of one measure."""
        asked = re.split(" (?:of|for) ", self.draft.question)[0]
        return frozenset(word for word in words(asked) if not word.isdigit()) - QUALIFIERS

    @cached_property
    def asked(self) -> frozenset[str]:
        return frozenset(words(self.draft.question))

    def repeats(self, other: "_SourcedDraft") -> bool:
        """Whether both ask the same, or for the same words of one passage. Rows of a table may share a value."""
        if self.draft.rule == other.draft.rule in ("table", "symptom", "meaning"):
            return self.asked == other.asked
        # Manuals repeat a warning in other sections, in nearly the same words.
        if self.draft.rule == other.draft.rule == "prohibition":
            ours, theirs = terms(self.draft.facts[0]), terms(other.draft.facts[0])
            return len(ours & theirs) > NEARLY_THE_SAME * min(len(ours), len(theirs))
        pairs = [(terms(ours), terms(theirs)) for ours in self.draft.facts for theirs in other.draft.facts]
        return self.chunk == other.chunk and any(ours <= theirs or theirs <= ours for ours, theirs in pairs)


def sample_due() -> None:
    with across_namespaces():
        due = list(_unsampled().select_related("namespace"))
    for document in due:
        with within(document.namespace):
            _sample_of(document)
    work_through(JOB, Sample, _sample_queued)


def sample_now(
    *, namespace: Namespace, doc_id: str = "", most: int = MOST_QUERIES
) -> Iterator[tuple[Document, SampleCounts | str]]:
    """Each document with what was added or, if it was not sampled now, why not."""
    if not 1 <= most <= MOST_ON_REQUEST:
        raise Refused(
            f"A document can give 1 to {MOST_ON_REQUEST} queries, not {most}. Ask for a number in that range."
        )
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
            yield document, _draw_held(held[0], most)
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


def _sample_queued(sample: Sample) -> None:
    if sample.revision.document.current_id == sample.revision_id:
        _draw(sample)
    else:
        # A newer revision has replaced it, and that one's sample covers the same new text.
        sample.delete()


def _draw_held(sample: Sample, most: int) -> SampleCounts:
    try:
        with renewing(sample):
            return _draw(sample, most)
    finally:
        # After Ctrl-C or a crash. It does nothing once the sample is done.
        sample.hand_back()


def _draw(sample: Sample, most: int = MOST_QUERIES) -> SampleCounts:
    """Drafts and chooses the queries, then saves them and the sample's summary in one transaction."""
    counts, (chunks, earlier) = SampleCounts(), _new_and_gone(sample)
    most, fewest = (most, min(most, FEWEST_QUERIES)) if sample.section is None else (MOST_FOR_A_SECTION, 1)
    draft_filter = _DraftFilter(chunks, earlier, counts)
    product = _product_name(sample.revision)
    nouns = nouns_in(sample.revision.chunks.values_list("text", flat=True)[:MOST_CHUNKS_READ])
    by_rule = {one: draft_by_rule(title=one.title, text=one.text, product=product, nouns=nouns) for one in chunks}
    chosen = (
        _choose_varied(draft_filter.keep(_by_model(sample, by_rule, most, counts)), most) if has_chat_model() else []
    )
    if len(chosen) < fewest:
        drafts = draft_filter.keep((chunk, draft) for chunk, drafts in by_rule.items() for draft in drafts)
        more = _choose_varied([one for one in drafts if not any(map(one.repeats, chosen))], most - len(chosen))
        counts.notes += [f"The model gave too few, so rules wrote {len(more)}."] if more and has_chat_model() else []
        chosen += more
    with transaction.atomic():
        # Without the lease, another worker has taken over, and will add its own.
        if not sample.renew():
            return SampleCounts()
        for one in chosen:
            query, is_new = propose(
                namespace=sample.namespace, spec=one.draft.spec, origin=Origin.DOCUMENT, source=one.chunk
            )
            counts.added += [query] if is_new else []
        if len(counts.added) < fewest:
            counts.notes.append(_why_so_few(chunks, counts))
        Sample.objects.filter(pk=sample.pk).update(summary=str(counts))
        sample.succeed()
    return counts


def _new_and_gone(sample: Sample) -> tuple[list[Chunk], list[Chunk]]:
    """The chunks to draft from, and the chunks that they replaced in the last sampled revision."""
    chunks = sample.revision.chunks.all()
    if sample.section is not None:
        return _evenly_spaced(list(chunks.filter(title=sample.section)), MOST_CHUNKS_READ), []
    sampled = Sample.objects.filter(revision__document=sample.revision.document, section=None, state=Sample.State.DONE)
    seen = Chunk.objects.filter(revision__in=sampled.values("revision"))
    gone = Chunk.objects.filter(revision__in=sampled.values("revision")[:1]).exclude(digest__in=chunks.values("digest"))
    is_only_cut_again = sampled.filter(revision__digest=sample.revision.digest).exists()
    new = [] if is_only_cut_again else list(chunks.exclude(digest__in=seen.values("digest")))
    return _evenly_spaced(new, MOST_CHUNKS_READ), list(gone)


def _by_model(
    sample: Sample, by_rule: dict[Chunk, list[DraftQuery]], most: int, counts: SampleCounts
) -> Iterator[tuple[Chunk, DraftQuery]]:
    # Prefer chunks that the rules can ask about: they hold specifications, procedures or warnings.
    rich = _choose_varied([_SourcedDraft(drafts[0], chunk) for chunk, drafts in by_rule.items() if drafts], most)
    others = [chunk for chunk, drafts in by_rule.items() if not drafts and len(terms(chunk.text)) >= FEWEST_TERMS]
    if not (chunks := [*(one.chunk for one in rich), *_evenly_spaced(others, most - len(rich))]):
        return
    replies = draft_by_model(sample.namespace, chunks, each=min(max(most // len(chunks), 2), FEWEST_QUERIES))
    if errors := [reply for reply in replies if isinstance(reply, ModelError)]:
        counts.notes.append(f"The model gave no usable reply for {counted(len(errors), 'chunk')}: {errors[0]}")
    for chunk, reply in zip(chunks, replies, strict=True):
        yield from ((chunk, draft) for draft in ([] if isinstance(reply, ModelError) else reply))


class _DraftFilter:
    """Drops drafts that their chunk doesn't support, that are ambiguous, or that another query already tests."""

    def __init__(self, chunks: list[Chunk], earlier: list[Chunk], counts: SampleCounts) -> None:
        self.counts, self.earlier = counts, ChunkIndex(earlier)
        self.asked = {*Query.objects.values_list("match_key", flat=True)}
        self.asked |= {*Candidate.objects.values_list("match_key", flat=True)}
        # Retired queries count too, so that a rejected query doesn't come back in other words.
        self.tested: defaultdict[Chunk, list[tuple[str, str]]] = defaultdict(list)
        index = ChunkIndex(chunks)
        for query in Query.objects.all() if chunks else ():
            for _, fact in expectations(query.spec):
                if place := index.locate(query.full_question, fact):
                    self.tested[place.chunk].append((place.statement.text, fact if isinstance(fact, str) else fact[0]))

    def keep(self, drafts: Iterable[tuple[Chunk, DraftQuery]]) -> list[_SourcedDraft]:
        kept: dict[str, _SourcedDraft] = {}
        answers: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
        for chunk, draft in drafts:
            stated = with_stated_facts(draft, heading=chunk.title, text=chunk.text)
            self.counts.facts_checked += len(set(draft.facts))
            self.counts.facts_dropped += len(set(draft.facts)) - len(stated.facts)
            if not (fit := fit_to_ask(stated)) or all(self.earlier.locate(fit.question, fact) for fact in fit.facts):
                continue
            answers[normalise(fit.question)].add(fit.facts)
            if fit.spec.match_key in self.asked or self._is_tested(chunk, fit):
                self.counts.asked_already += 1
            else:
                kept.setdefault(normalise(fit.question), _SourcedDraft(fit, chunk))
        # A question that two passages answer differently is ambiguous.
        return _with_rivals_doubted([one for question, one in kept.items() if len(answers[question]) == 1])

    def _is_tested(self, chunk: Chunk, draft: DraftQuery) -> bool:
        places = (
            [ChunkIndex([chunk]).locate(draft.question, fact) for fact in draft.facts] if self.tested[chunk] else []
        )
        return any(
            place and place.statement.text == statement and (states(theirs, ours, "") or states(ours, theirs, ""))
            for place, ours in zip(places, draft.facts, strict=False)
            for statement, theirs in self.tested[chunk]
        )


def _with_rivals_doubted(drafts: Sequence[_SourcedDraft]) -> list[_SourcedDraft]:
    """“What is the run time?” has several right answers if the same thing also has a standby run time."""
    by_owner: defaultdict[str, list[_SourcedDraft]] = defaultdict(list)
    for one in drafts:
        by_owner[one.draft.question.partition(" of the ")[2]].append(one)

    def has_rival(one: _SourcedDraft) -> bool:
        owner = one.draft.question.partition(" of the ")[2]
        return bool(owner) and any(one.asked < it.asked and one.draft.facts != it.draft.facts for it in by_owner[owner])

    return [replace(one, draft=replace(one.draft, doubts=one.draft.doubts + has_rival(one))) for one in drafts]


def _choose_varied(drafts: Sequence[_SourcedDraft], most: int) -> list[_SourcedDraft]:
    """The best drafts, best first. Each choice counts against the drafts that are like it."""
    used: Counter[object] = Counter()

    def marks(one: _SourcedDraft) -> dict[object, int]:
        return {
            ("section", one.chunk.title): SAME_SECTION,
            ("facts", one.draft.facts): SAME_FACTS,
            one.wording: SAME_WORDING,
            ("rule", one.draft.rule): SAME_RULE,
        }

    def rank(one: _SourcedDraft) -> tuple[int, ...]:
        against = sum(used[mark] * weight for mark, weight in marks(one).items())
        return one.draft.doubts, against, used[one.chapter], (*PREFERRED_KINDS, QueryType.GENERAL).index(one.draft.kind)

    left, chosen = [one for one in drafts if one.draft.doubts <= MOST_DOUBTS], list[_SourcedDraft]()
    while left and len(chosen) < most:
        chosen.append(best := min(left, key=rank))
        used.update([*marks(best), best.chapter])
        left = [one for one in left if one is not best and not one.repeats(best) and used[one.wording] < MOST_ALIKE]
    return chosen


def _product_name(revision: DocumentRevision) -> str:
    own = list(revision.chunks.values_list("title", "text")[:CHUNKS_READ_FOR_NAME])
    path = PurePosixPath(revision.document.doc_id)
    prefix = f"{path.parent}/" if path.parent.name else ""
    near = Chunk.objects.filter(is_current=True, document__doc_id__startswith=prefix)
    pages: defaultdict[object, str] = defaultdict(str)
    for page, text in near.values_list("document", "text")[:CHUNKS_READ_FOR_NAME]:
        pages[page] += f" {text}"
    return product_name([revision.title, path.name], own, list(pages.values()))


def _evenly_spaced(chunks: Sequence[Chunk], most: int) -> list[Chunk]:
    """Up to `most` chunks, evenly spaced."""
    count = min(most, len(chunks))
    return [chunks[at * len(chunks) // count] for at in range(count)]


def _why_so_few(chunks: list[Chunk], counts: SampleCounts) -> str:
    if not chunks:
        return "Its text was all in a revision that has been sampled."
    if counts.asked_already:
        return f"Left out {counted(counts.asked_already, 'question')} that other queries test already."
    size = counted(len({chunk.title for chunk in chunks}), "section")
    if has_chat_model():
        return f"No more could be asked of its {size} with a fact that the text states."
    if guess_language(" ".join(chunk.text[:500] for chunk in chunks[:20])) is not ENGLISH:
        return "The rules read English only. Set a chat model for other languages."
    return (
        f"The rules found no {'more ' * bool(counts.added)}table values, quantities, steps or warnings to ask about in "
        f"its {size}. A chat model can also ask about prose."
    )
