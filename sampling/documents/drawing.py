"""Draws pending queries from what is new in a revision, or from one of its sections."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from django.db import transaction

from evals.models import Query
from evals.queries.spec import normalise
from facts.languages import ENGLISH, guess_language
from integrations.provider.chat import has_chat_model
from integrations.provider.client import ModelError
from knowledge.models import Chunk
from sampling.candidates import propose
from sampling.documents.choosing import Sourced, choose, spread
from sampling.documents.naming import product_name
from sampling.drafting.drafts import Draft, fit_to_ask, with_stated_facts
from sampling.drafting.model import draft_by_model
from sampling.drafting.rules import draft_by_rule
from sampling.locating import Shelf, expectations
from sampling.models import Candidate, Origin, Sample
from sampling.statements import states, terms
from tenants.text import counted

FEWEST, MOST = 5, 10
MOST_FOR_A_SECTION = 3
# Of a longer document, this many chunks are read, at even steps.
MOST_READ = 400
FEWEST_TERMS = 4


@dataclass
class Tally:
    added: list[Query] = field(default_factory=list)
    facts_checked: int = 0
    facts_dropped: int = 0
    asked_already: int = 0
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        checked = f"The check dropped {self.facts_dropped} of {counted(self.facts_checked, 'drafted fact')}."
        added = f"Added {counted(len(self.added), 'pending query', 'pending queries')}."
        return " ".join([added, *([checked] if self.facts_checked else []), *self.notes])


def draw(sample: Sample) -> Tally:
    """Saves the queries and the sample's summary together."""
    tally, (chunks, earlier) = Tally(), _new_and_gone(sample)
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
            return Tally()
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
    sample: Sample, by_rule: dict[Chunk, list[Draft]], most: int, tally: Tally
) -> Iterator[tuple[Chunk, Draft]]:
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
    def __init__(self, chunks: list[Chunk], earlier: list[Chunk], tally: Tally) -> None:
        self.tally, self.earlier = tally, Shelf(earlier)
        self.asked = {*Query.objects.values_list("match_key", flat=True)}
        self.asked |= {*Candidate.objects.values_list("match_key", flat=True)}
        # Retired queries count too: what a person turned down isn't to come back in other words.
        self.tested: defaultdict[Chunk, list[tuple[str, str]]] = defaultdict(list)
        shelf = Shelf(chunks)
        for query in Query.objects.all() if chunks else ():
            for _, fact in expectations(query.spec):
                if place := shelf.locate(query.text, fact):
                    self.tested[place.chunk].append((place.statement.text, fact if isinstance(fact, str) else fact[0]))

    def sift(self, drafts: Iterable[tuple[Chunk, Draft]]) -> list[Sourced]:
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

    def _is_tested(self, chunk: Chunk, draft: Draft) -> bool:
        places = [Shelf([chunk]).locate(draft.question, fact) for fact in draft.facts] if self.tested[chunk] else []
        return any(
            place and place.statement.text == statement and (states(theirs, ours, "") or states(ours, theirs, ""))
            for place, ours in zip(places, draft.facts, strict=False)
            for statement, theirs in self.tested[chunk]
        )


def _why_so_few(chunks: list[Chunk], tally: Tally) -> str:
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
