"""Finds where the manuals state a fact, give another value for it, or have it only across two chunks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_

from django.db.models import Q, QuerySet

import facts
from diagnosis.findings import FoundChunk, OtherValue
from diagnosis.manuals import READ, Manuals, whole
from evals.domain.spec import QuerySpec, alternatives, normalise
from facts import Finding, Verdict
from knowledge.fact_locations import find_fact, quantities, read, states, subject_terms, terms
from knowledge.models import Chunk
from knowledge.search.corpus import IndexedChunk
from knowledge.search.ranking import SearchResults

MOST_PLACES = 20
# A value is for the thing that the query asks about if this share of the query's terms is near it.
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
        """The fact rules are lenient, so in a whole manual they often find a fact's words scattered by chance."""
        return not self.is_plain and self.nearness < SAME_THING


class FactLocations:
    """What the manuals say about one fact, for one query."""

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
        self.locations = sorted(map(self._check, chunks), key=lambda location: -location.nearness)
        self.is_bare = any(quantities(wording) and not subject_terms(wording) for wording in wordings)

    def _check(self, chunk: IndexedChunk, *, strictly: bool = False) -> FactLocation:
        # An answer may leave out the query's words, but a manual must name its subject itself.
        match = find_fact(self.wordings, chunk.text, heading=chunk.title)
        if not strictly and match.verdict.finding in (Finding.MISSING, Finding.UNSURE) and self._names_subject(chunk):
            lenient = find_fact(self.wordings, chunk.text, heading=chunk.title, query=self.spec.full_question)
            match = lenient if lenient.verdict.met else match
        verdict, quote = match.verdict, match.quote
        # A table row's header counts too, even if it is in an earlier chunk.
        head = self.manuals.lost_head(chunk, quote)
        near = self.manuals.held(self.asked, f"{chunk.title} {head.words if head else ''} {quote}") if quote else []
        is_verbatim = verdict.met and self.stands_in(chunk.text)
        is_plain = is_verbatim or (verdict.met and any(_is_plain(wording, match.words) for wording in self.wordings))
        return FactLocation(chunk, verdict, quote, len(near) / (len(self.asked) or 1), is_plain, is_verbatim)

    def stands_in(self, text: str) -> bool:
        """Whether the text holds the fact word for word."""
        return any(normalise(wording) in normalise(text) for wording in self.wordings)

    def _names_subject(self, chunk: IndexedChunk) -> bool:
        """Whether the chunk holds the fact word for word or, anywhere, the words that it shares with the query."""
        if self.stands_in(chunk.text):
            return True
        shared = self.manuals.held(self.asked, " ".join(self.wordings))
        return bool(shared) and self.manuals.held(shared, f"{chunk.document_title} {whole(chunk)}") == shared

    @cached_property
    def stating(self) -> list[FactLocation]:
        met = [location for location in self.locations if location.verdict.met]
        if self.is_bare and self._rivals:
            met = [
                location
                for location in met
                if location.nearness >= self._rivals[0].nearness or location.nearness >= SAME_THING
            ]
        if met and not any(location.is_verbatim for location in met):
            met = [location for location in met if not self._is_by_the_cut(location.chunk)]
        if (
            met
            and not any(location.is_plain for location in met)
            and any(location.is_plain for _, _, location in self._joined)
        ):
            return []
        sure = [location for location in met if not location.may_be_chance]
        return sure if sure or self.removed else met

    def _is_by_the_cut(self, chunk: IndexedChunk) -> bool:
        """Whether the chunk's section has the fact cut in two. Its heading may then supply the missing words."""
        cuts = [(first, second) for first, second, location in self._joined if location.is_verbatim]
        return any(chunk in cut or (chunk.title and chunk.title == cut[0].title) for cut in cuts)

    @cached_property
    def removed(self) -> tuple[FactLocation, str] | None:
        """A chunk that stated it, and that a later revision has changed or dropped, with its name."""
        cues = [Q(text__icontains=max(re.findall(r"\w+", wording), key=len, default="")) for wording in self.wordings]
        for old in self.lost.filter(reduce(or_, cues)).select_related("revision", "document")[:READ]:
            location = self._check(IndexedChunk(old.chunk_id, old.document.doc_id, old.title, old.page, old.text))
            if location.verdict.met and (location.nearness >= SAME_THING or (location.is_plain and not self.is_bare)):
                return (
                    location,
                    f"“{old.title or old.chunk_id}” in revision {old.revision.number} of {old.document.doc_id}",
                )
        return None

    @cached_property
    def _rivals(self) -> list[FactLocation]:
        against = [location for location in self.locations if location.verdict.finding is Finding.CONTRADICTED]
        return [location for location in against if not self.is_bare or location.nearness >= SAME_THING]

    def homes(self) -> list[FactLocation]:
        """The locations that state most of the query's facts. Elsewhere this fact's words may occur by chance."""
        wanted = [alternatives(fact) for fact in (*self.spec.expected_facts, *self.spec.required_warnings)]
        counts = [sum(states(fact, whole(location.chunk)) for fact in wanted) for location in self.stating]
        return [location for location, count in zip(self.stating, counts, strict=True) if count == max(counts)][
            :MOST_PLACES
        ]

    def other_values(self, answer: str) -> tuple[OtherValue, ...]:
        others = []
        # A value that replaced the old one must fit the query at least as well as the old one did.
        least = self.removed[0].nearness if self.removed else 0
        for location in [location for location in self._rivals if location.nearness >= least][:MOST_PLACES]:
            reading = read(whole(location.chunk))
            words = reading.quote(location.verdict.span or (0, 0))
            mended = (fact for fact in self._with_values(location) if states(fact, reading.text))
            as_fact = next(mended, words)
            agrees = states(as_fact, answer, self.spec.full_question) or self._quotes(answer, words)
            others.append(OtherValue(place=self.place(location), words=words, as_fact=as_fact, answer_agrees=agrees))
        return tuple(sorted(others, key=lambda other: not other.answer_agrees)[:3])

    def _quotes(self, answer: str, words: str) -> bool:
        """Whether the answer contradicts the fact in the same words as the manual does."""
        verdict = facts.check_fact(self.wordings, read(answer), query=self.spec.full_question)
        return verdict.finding is Finding.CONTRADICTED and read(answer).quote(verdict.span or (0, 0)) == words

    def _with_values(self, location: FactLocation) -> Iterator[str]:
        """The fact, with one of its values exchanged for one that the chunk has in its place."""
        text, (start, end) = whole(location.chunk), location.verdict.span or (0, 0)
        given = [one for one in quantities(text) if start < one.span[1] and one.span[0] < end]
        for wording in self.wordings:
            for old in quantities(wording):
                for new in (one for one in given if one.dimension == old.dimension):
                    yield wording[: old.span[0]] + text[slice(*new.span)] + wording[old.span[1] :]

    @cached_property
    def _joined(self) -> list[tuple[IndexedChunk, IndexedChunk, FactLocation]]:
        """Pairs of adjacent chunks that state the fact better together than either does alone."""
        near = [*self.worded, *self.manuals.chunks(hit.chunk_id for hit in self.found.hits[:5])]
        pairs = [(self.manuals.beside(one, -1), one) for one in near]
        sides = dict.fromkeys([*pairs, *((one, self.manuals.beside(one, 1)) for one in near)])
        found = []
        for first, second in ((first, second) for first, second in sides if first and second):
            # The cut may have run through a table or a sentence, or under a heading.
            for joint in ("\n", " ", ":\n"):
                text = f"{first.text.rstrip()}{joint}{second.text.lstrip()}"
                location = self._check(replace(first, text=text), strictly=True)
                if not location.may_be_chance and location.strength > max(
                    self._check(one).strength for one in (first, second)
                ):
                    found.append((first, second, location))
        return sorted(found, key=lambda joined: -joined[2].strength)

    def split(self) -> tuple[FoundChunk, ...]:
        if not self._joined:
            return ()
        first, second, location = self._joined[0]
        return tuple(self.manuals.place(one, self.found, quote=location.quote) for one in (first, second))

    def parted(self, location: FactLocation) -> tuple[FoundChunk, ...]:
        """The chunk and an earlier one, if that kept the heading or the table's header which the query names."""
        chunk, before = location.chunk, self.manuals.beside(location.chunk, -1)
        if before is None or not before.text.strip():
            return ()
        last = before.text.strip().splitlines()[-1]
        if head := self.manuals.lost_head(chunk, location.quote):
            before, heading = head.chunk, head.words
        elif not chunk.title and (before.title or last.startswith("#") or last.endswith(":") or last[-1].isalnum()):
            heading = f"{before.title} {last}"
        else:
            return ()
        own = self.manuals.held(self.asked, whole(chunk))
        if all(term in own for term in self.manuals.held(self.asked, heading)):
            return ()
        return self.manuals.place(before, self.found, quote=heading), self.place(location)

    def doubtful(self) -> tuple[FoundChunk, ...]:
        if self.removed:
            return ()
        unsure = [location for location in self.locations if location.verdict.finding is Finding.UNSURE]
        return tuple(self.place(location) for location in unsure if self._has_every_word(location))[:3]

    def _has_every_word(self, location: FactLocation) -> bool:
        wanted = map(self.manuals.terms, self.wordings)
        return any(
            len(self.manuals.held(own, f"{location.chunk.title} {location.quote}")) == len(own) for own in wanted
        )

    def place(self, location: FactLocation) -> FoundChunk:
        return self.manuals.place(location.chunk, self.found, quote=location.quote)


def _is_plain(fact: str, words: str) -> bool:
    return len(terms(fact) ^ terms(words)) <= len(terms(fact)) // 3
