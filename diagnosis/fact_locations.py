"""Finds where the manuals state a fact, give another value for it, or have it only across two chunks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_

from django.db.models import Q, QuerySet

import facts
from diagnosis.findings import OtherValue, Place
from diagnosis.manuals import READ, Manuals, around, read, whole
from evals.queries.spec import QuerySpec, alternatives, normalise
from facts import Finding, Verdict
from knowledge.models import Chunk
from knowledge.search.corpus import IndexedChunk
from knowledge.search.ranking import SearchResults

MOST_PLACES = 20
# The share of the query's terms that must stand by a value for it to be a value of the thing asked about.
SAME_THING = 0.5


@dataclass(frozen=True)
class FactLocation:
    """A chunk's verdict on a fact."""

    chunk: IndexedChunk
    verdict: Verdict
    quote: str
    nearness: float  # the share of the query's terms in the quote and the headings
    is_plain: bool  # the fact's words stand close together
    is_verbatim: bool  # in the chunk's own text, with no help from its heading

    @property
    def strength(self) -> int:
        return self.verdict.met + self.is_plain + self.is_verbatim

    @property
    def may_be_chance(self) -> bool:
        """The grader is lenient with an answer, and in a whole manual it finds a fact's words strewn somewhere."""
        return not self.is_plain and self.nearness < SAME_THING


class FactLocations:
    """Of one fact, for one query."""

    def __init__(
        self,
        manuals: Manuals,
        spec: QuerySpec,
        found: SearchResults,
        wordings: Sequence[str],
        also: Sequence[IndexedChunk] = (),
        lost: QuerySet[Chunk] | None = None,
    ) -> None:
        self.manuals, self.spec, self.found, self.wordings = manuals, spec, found, wordings
        self.lost = Chunk.objects.none() if lost is None else lost
        self.asked = manuals.subject(found.query)
        fact = " ".join(wordings)
        ranked = manuals.chunks(hit.chunk_id for hit in found.hits[:READ])
        self.worded = manuals.with_words_of(fact)
        chunks = dict.fromkeys([*ranked, *self.worded, *manuals.with_words_of(f"{fact} {found.query}"), *also])
        self.said = sorted(map(self._hear, chunks), key=lambda said: -said.nearness)
        # “27 Nm” says nothing of what it measures, so only the query can tell which 27 Nm is meant.
        self.is_bare = any(_is_bare(wording) for wording in wordings)

    def _hear(self, chunk: IndexedChunk, *, strictly: bool = False) -> FactLocation:
        reading = read(whole(chunk))
        # An answer needn't repeat the query's words, but a manual wasn't asked: it must name its subject itself.
        verdict = facts.check_fact(self.wordings, reading)
        if not strictly and verdict.finding in (Finding.MISSING, Finding.UNSURE) and self._names_subject(chunk):
            lenient = facts.check_fact(self.wordings, reading, query=self.spec.query)
            verdict = lenient if lenient.met else verdict
        quote = around(reading, verdict.span)
        # A row is about what its header names, in whichever chunk that stands.
        head = self.manuals.lost_head(chunk, quote)
        near = self.manuals.held(self.asked, f"{chunk.title} {head.words if head else ''} {quote}") if quote else []
        spanned = reading.text[slice(*verdict.span)] if verdict.span else ""
        is_verbatim = verdict.met and self.stands_in(chunk.text)
        is_plain = is_verbatim or (verdict.met and any(_is_plain(wording, spanned) for wording in self.wordings))
        return FactLocation(chunk, verdict, quote, len(near) / (len(self.asked) or 1), is_plain, is_verbatim)

    def stands_in(self, text: str) -> bool:
        """Word for word."""
        return any(normalise(wording) in normalise(text) for wording in self.wordings)

    def _names_subject(self, chunk: IndexedChunk) -> bool:
        """Whether the chunk holds the fact word for word or, anywhere, the words that it shares with the query."""
        if self.stands_in(chunk.text):
            return True
        shared = self.manuals.held(self.asked, " ".join(self.wordings))
        return bool(shared) and self.manuals.held(shared, f"{chunk.document_title} {whole(chunk)}") == shared

    @cached_property
    def stating(self) -> list[FactLocation]:
        met = [said for said in self.said if said.verdict.met]
        if self.is_bare and self._rivals:
            met = [said for said in met if said.nearness >= self._rivals[0].nearness or said.nearness >= SAME_THING]
        if met and not any(said.is_verbatim for said in met):
            met = [said for said in met if not self._is_by_the_cut(said.chunk)]
        if met and not any(said.is_plain for said in met) and any(said.is_plain for _, _, said in self._joined):
            return []
        sure = [said for said in met if not said.may_be_chance]
        return sure if sure or self.removed else met

    def _is_by_the_cut(self, chunk: IndexedChunk) -> bool:
        """Whether it is of a section in which the fact is cut in two. Its heading may lend it the rest of the words."""
        cuts = [(first, second) for first, second, said in self._joined if said.is_verbatim]
        return any(chunk in cut or (chunk.title and chunk.title == cut[0].title) for cut in cuts)

    @cached_property
    def removed(self) -> tuple[FactLocation, str] | None:
        """A chunk that stated it, and that a later revision has changed or dropped, with its name."""
        cues = [Q(text__icontains=max(re.findall(r"\w+", wording), key=len, default="")) for wording in self.wordings]
        for old in self.lost.filter(reduce(or_, cues)).select_related("revision", "document")[:READ]:
            said = self._hear(IndexedChunk(old.chunk_id, old.document.doc_id, old.title, old.page, old.text))
            if said.verdict.met and (said.nearness >= SAME_THING or (said.is_plain and not self.is_bare)):
                return said, f"“{old.title or old.chunk_id}” in revision {old.revision.number} of {old.document.doc_id}"
        return None

    @cached_property
    def _rivals(self) -> list[FactLocation]:
        against = [said for said in self.said if said.verdict.finding is Finding.CONTRADICTED]
        return [said for said in against if not self.is_bare or said.nearness >= SAME_THING]

    def homes(self) -> list[FactLocation]:
        """Those that state most of the query's other facts too. In the rest, its words may stand by chance."""
        wanted = [alternatives(fact) for fact in (*self.spec.expected_facts, *self.spec.required_warnings)]
        counts = [sum(facts.check_fact(fact, read(whole(said.chunk))).met for fact in wanted) for said in self.stating]
        return [said for said, count in zip(self.stating, counts, strict=True) if count == max(counts)][:MOST_PLACES]

    def other_values(self, answer: str) -> tuple[OtherValue, ...]:
        others = []
        # A value that took the old one's place stands as near to the query as that did.
        least = self.removed[0].nearness if self.removed else 0
        for said in [said for said in self._rivals if said.nearness >= least][:MOST_PLACES]:
            reading = read(whole(said.chunk))
            words = reading.quote(said.verdict.span or (0, 0))
            mended = (fact for fact in self._with_values(said) if facts.check_fact(fact, reading).met)
            as_fact = next(mended, words)
            agrees = facts.check_fact(as_fact, read(answer), query=self.spec.query).met or self._quotes(answer, words)
            others.append(OtherValue(place=self.place(said), words=words, as_fact=as_fact, answer_agrees=agrees))
        return tuple(sorted(others, key=lambda other: not other.answer_agrees)[:3])

    def _quotes(self, answer: str, words: str) -> bool:
        """Whether the answer is wrong in the very words in which the manual differs."""
        verdict = facts.check_fact(self.wordings, read(answer), query=self.spec.query)
        return verdict.finding is Finding.CONTRADICTED and read(answer).quote(verdict.span or (0, 0)) == words

    def _with_values(self, said: FactLocation) -> Iterator[str]:
        """The fact, with one of its values exchanged for one that the chunk has in its place."""
        text, (start, end) = whole(said.chunk), said.verdict.span or (0, 0)
        given = [one for one in facts.quantities(read(text)) if start < one.span[1] and one.span[0] < end]
        for wording in self.wordings:
            for old in facts.quantities(read(wording)):
                for new in (one for one in given if one.dimension == old.dimension):
                    yield wording[: old.span[0]] + text[slice(*new.span)] + wording[old.span[1] :]

    @cached_property
    def _joined(self) -> list[tuple[IndexedChunk, IndexedChunk, FactLocation]]:
        """Neighbours that state it together, and more plainly than either does alone."""
        near = [*self.worded, *self.manuals.chunks(hit.chunk_id for hit in self.found.hits[:5])]
        pairs = [(self.manuals.beside(one, -1), one) for one in near]
        sides = dict.fromkeys([*pairs, *((one, self.manuals.beside(one, 1)) for one in near)])
        found = []
        for first, second in ((first, second) for first, second in sides if first and second):
            # The cut may have run through a table or a sentence, or under a heading.
            for joint in ("\n", " ", ":\n"):
                text = f"{first.text.rstrip()}{joint}{second.text.lstrip()}"
                said = self._hear(replace(first, text=text), strictly=True)
                if not said.may_be_chance and said.strength > max(self._hear(one).strength for one in (first, second)):
                    found.append((first, second, said))
        return sorted(found, key=lambda joined: -joined[2].strength)

    def split(self) -> tuple[Place, ...]:
        if not self._joined:
            return ()
        first, second, said = self._joined[0]
        return tuple(self.manuals.place(one, self.found, quote=said.quote) for one in (first, second))

    def parted(self, said: FactLocation) -> tuple[Place, ...]:
        """The chunk and an earlier one, if that kept the heading or the table's header which the query names."""
        chunk, before = said.chunk, self.manuals.beside(said.chunk, -1)
        if before is None or not before.text.strip():
            return ()
        last = before.text.strip().splitlines()[-1]
        if head := self.manuals.lost_head(chunk, said.quote):
            before, heading = head.chunk, head.words
        elif not chunk.title and (before.title or last.startswith("#") or last.endswith(":") or last[-1].isalnum()):
            heading = f"{before.title} {last}"
        else:
            return ()
        own = self.manuals.held(self.asked, whole(chunk))
        if all(term in own for term in self.manuals.held(self.asked, heading)):
            return ()
        return self.manuals.place(before, self.found, quote=heading), self.place(said)

    def doubtful(self) -> tuple[Place, ...]:
        if self.removed:
            return ()
        unsure = [said for said in self.said if said.verdict.finding is Finding.UNSURE]
        return tuple(self.place(said) for said in unsure if self._has_every_word(said))[:3]

    def _has_every_word(self, said: FactLocation) -> bool:
        wanted = map(self.manuals.terms, self.wordings)
        return any(len(self.manuals.held(terms, f"{said.chunk.title} {said.quote}")) == len(terms) for terms in wanted)

    def place(self, said: FactLocation) -> Place:
        return self.manuals.place(said.chunk, self.found, quote=said.quote)


def _is_plain(fact: str, spanned: str) -> bool:
    wanted = set(facts.terms(fact))
    return len(wanted ^ set(facts.terms(spanned))) <= len(wanted) // 3


def _is_bare(fact: str) -> bool:
    values = facts.quantities(read(fact))
    for value in values:
        fact = fact[: value.span[0]] + " " * (value.span[1] - value.span[0]) + fact[value.span[1] :]
    return bool(values) and not facts.terms(fact)
