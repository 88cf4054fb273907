"""Finds where the manuals state a fact, give another value for it, or have it only across two chunks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_

from django.db.models import Q, QuerySet

import facts
from diagnosis.findings import FoundChunk, OtherValue, short_title
from diagnosis.manuals import READ, Manuals, whole
from diagnosis.mentions import is_same_statement, mentions, respelled, rows_like
from evals.domain.spec import QuerySpec, alternatives, normalise
from facts import Finding, Quantity, Verdict
from facts.quantities import agrees
from facts.verdicts import Span
from knowledge.fact_locations import find_fact, quantities, read, states, subject_terms, terms
from knowledge.models import Chunk
from knowledge.search.corpus import IndexedChunk
from knowledge.search.ranking import SearchResults

MOST_PLACES = 20
# A value is for the thing that the query asks about if this share of the query's terms is near it.
SAME_THING = 0.5
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")


@dataclass(frozen=True)
class FactLocation:
    """A chunk's verdict on a fact."""

    chunk: IndexedChunk
    verdict: Verdict
    quote: str
    nearness: float  # the share of the query's terms in the quote and the headings
    is_plain: bool  # the fact's words stand close together
    is_verbatim: bool  # in the chunk's own text, with no help from its heading
    label: str = ""  # for a value in a table, its row's first cell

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
        fact = " ".join([*wordings, *map(respelled, wordings)])
        self.is_bare = any(quantities(wording) and not subject_terms(wording) for wording in wordings)
        self.value = _only_value(wordings)
        ranked = manuals.chunks(hit.chunk_id for hit in found.hits[:READ])
        self.worded = manuals.with_words_of(fact)
        chunks = [*ranked, *self.worded, *manuals.with_words_of(f"{fact} {found.query}"), *also]
        self.chunks = list(dict.fromkeys(chunks))
        self.locations = _nearest_first(location for chunk in self.chunks for location in self._locate(chunk))

    def _locate(self, chunk: IndexedChunk) -> list[FactLocation]:
        """The fact rules give one verdict on a text. Each cell, and each bare value, needs its own."""
        location = self._check(chunk)
        if not (each := (self.is_bare and self._values_in(chunk)) or self._rows_in(chunk)):
            return [location]
        # An alternative wording may be met where the value is not.
        return [location, *each] if location.verdict.met and not any(one.verdict.met for one in each) else each

    def _values_in(self, chunk: IndexedChunk) -> list[FactLocation]:
        """Each value of the same dimension as the fact's, whatever it is for."""
        if not (value := self.value):
            return []
        found = list(mentions(whole(chunk), value.dimension))
        equal = [one for one in found if agrees(value, one.value)]
        # In “28 psi (172 kPa)”, the value in the fact's own unit decides.
        in_its_unit = {one.quote for one in found if one.value.unit == value.unit}
        equal = [one for one in equal if one.value.unit == value.unit or one.quote not in in_its_unit]
        # Beside the fact's value, “27 Nm (20 ft-lb)”, one in another unit is no rival.
        given = {one.quote for one in equal}
        others = [one for one in found if one not in equal and (one.quote not in given or one.value.unit == value.unit)]
        others.sort(key=lambda one: one.value.unit != value.unit)
        return [
            self._at(chunk, one.value.span, one.quote, one.about, one.label, is_met=one in equal)
            for one in (*equal, *others)
        ]

    def _rows_in(self, chunk: IndexedChunk) -> list[FactLocation]:
        text, locations = whole(chunk), []
        for wording in self.wordings:
            for span, row, label in rows_like(text, wording):
                is_met = normalise(text[slice(*span)]) == normalise(wording)
                locations.append(self._at(chunk, span, row, row, label, is_met=is_met))
        return locations

    def _at(self, chunk: IndexedChunk, span: Span, quote: str, about: str, label: str, *, is_met: bool) -> FactLocation:
        head = self.manuals.lost_head(chunk, quote)
        nearness = self.manuals.share(self.asked, f"{chunk.title} {head.words if head else ''} {about}")
        verdict = Verdict(Finding.MET if is_met else Finding.CONTRADICTED, "", span)
        return FactLocation(chunk, verdict, quote, nearness, is_met, is_met, label)

    @cached_property
    def _values(self) -> list[FactLocation]:
        return _nearest_first(location for chunk in self.chunks for location in self._values_in(chunk))

    def _is_asked_for(self, location: FactLocation) -> bool:
        """False for a table row that the query doesn't name. The table's heading fits all of its rows alike."""
        label = self.manuals.terms(re.sub(r"\(.*?\)", "", location.label))
        asked = self.manuals.held(label, " ".join([self.found.query, *self.wordings]))
        return not label or 2 * len(asked) > len(label)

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
        met = [one for one in met if not ((self.is_bare or one.label) and self._is_for_another_thing(one))]
        if met and not any(location.is_verbatim for location in met):
            if self.removed and self.removed[0].is_verbatim:
                # What is left of it may be a heading, or words scattered in a passage that was there all along.
                met = [
                    one
                    for one in met
                    if one.quote != one.chunk.title
                    and ((one.is_plain and one.nearness >= SAME_THING) or self._is_revised(one.chunk))
                ]
            met = [location for location in met if not self._is_by_the_cut(location.chunk)]
        if (
            met
            and not any(location.is_plain for location in met)
            and any(location.is_plain for _, _, location in self._joined)
        ):
            return []
        sure = [location for location in met if not location.may_be_chance]
        best: dict[IndexedChunk, FactLocation] = {}
        for location in sure if sure or self.removed else met:
            best.setdefault(location.chunk, location)
        return list(best.values())

    def _is_for_another_thing(self, location: FactLocation) -> bool:
        """Whether a cell or a bare value that equals the fact's seems to do so by chance."""
        if self.removed:
            old = self.removed[0]
            is_reworded = not self._replacements and is_same_statement(old.quote, location.quote)
            if is_reworded or normalise(location.quote) in normalise(old.quote):
                return False
            if self._replacements or location.nearness < old.nearness:
                return True
        nearer = [rival for rival in self._rivals if rival.nearness > location.nearness]
        if any(is_same_statement(rival.quote, location.quote) and rival.chunk != location.chunk for rival in nearer):
            return False
        return bool(nearer) and (location.nearness < SAME_THING or not self._is_asked_for(location))

    def _is_by_the_cut(self, chunk: IndexedChunk) -> bool:
        """Whether the chunk's section has the fact cut in two. Its heading may then supply the missing words."""
        cuts = [(first, second) for first, second, location in self._joined if location.is_verbatim]
        return any(chunk in cut or (chunk.title and chunk.title == cut[0].title) for cut in cuts)

    @cached_property
    def removed(self) -> tuple[FactLocation, str] | None:
        """A chunk that stated it, and that a later revision has changed or dropped, with its name."""
        cues = [Q(text__icontains=max(re.findall(r"\w+", wording), key=len, default="")) for wording in self.wordings]
        names = {}
        for old in self.lost.filter(reduce(or_, cues)).select_related("revision", "document")[:READ]:
            chunk = IndexedChunk(old.chunk_id, old.document.doc_id, old.title, old.page, old.text)
            section = short_title(old.title) or old.chunk_id
            names[chunk] = f"“{section}” in revision {old.revision.number} of {old.document.doc_id}"
        met = _nearest_first(one for chunk in names for one in self._locate(chunk) if one.verdict.met)
        # A value that no document has any more can't have been there by chance.
        is_gone = not any(location.verdict.met for location in self.locations)
        for location in met:
            if location.nearness >= SAME_THING or (location.is_plain and (is_gone or not self.is_bare)):
                return location, names[location.chunk]
        return None

    @cached_property
    def _against(self) -> list[FactLocation]:
        return [location for location in self.locations if location.verdict.finding is Finding.CONTRADICTED]

    @cached_property
    def _rivals(self) -> list[FactLocation]:
        """Other values for what the query asks about. Of bare values, only those that fit it best."""
        if not self.is_bare:
            return [one for one in self._against if self._is_asked_for(one)]
        fitting = [one for one in self._against if one.nearness >= SAME_THING and self._is_asked_for(one)]
        return [one for one in fitting if one.nearness == fitting[0].nearness]

    def _restated(self, stated: FactLocation) -> list[FactLocation]:
        """The same sentence or row under the same heading, with another value in the place of the fact's."""
        heading = stated.chunk.title.rpartition(" > ")[2]
        kept = set(_FIGURE.findall(stated.quote))
        return [
            one
            for one in (self._values if self.value else self._against)
            if not one.verdict.met
            and one.chunk.title.rpartition(" > ")[2] == heading
            and is_same_statement(stated.quote, one.quote)
            and not set(_FIGURE.findall(self._words(one))) <= kept
        ]

    @cached_property
    def _replacements(self) -> list[FactLocation]:
        """What a revision has put in the place of the fact. A row that stood beside it all along is not that."""
        if not self.removed:
            return []
        old = self.removed[0]
        return [
            one
            for one in self._restated(old)
            if one.chunk.document_id == old.chunk.document_id
            and one.quote not in old.chunk.text
            and self._is_revised(one.chunk)
        ]

    def _is_revised(self, chunk: IndexedChunk) -> bool:
        """Whether the chunk is new since the query last passed."""
        then = self.lost.values("revision")
        return not Chunk.objects.filter(revision__in=then, digest=Chunk.digest_of(chunk.title, chunk.text)).exists()

    def conflict(self, home: FactLocation, answer: str) -> OtherValue | None:
        """The same statement in another document, with another value, unless the query says which document it means."""
        ours = self.manuals.held(self.asked, _named(home.chunk))
        others = [
            self._other_value(one, answer)
            for one in self._restated(home)[:MOST_PLACES]
            if one.chunk.document_id != home.chunk.document_id and self.manuals.held(ours, _named(one.chunk)) == ours
        ]
        return max(others, key=lambda other: other.answer_agrees, default=None)

    def homes(self) -> list[FactLocation]:
        """The locations that state most of the query's facts. Elsewhere this fact's words may occur by chance."""
        wanted = [alternatives(fact) for fact in (*self.spec.expected_facts, *self.spec.required_warnings)]
        counts = [sum(states(fact, whole(location.chunk)) for fact in wanted) for location in self.stating]
        return [location for location, count in zip(self.stating, counts, strict=True) if count == max(counts)][
            :MOST_PLACES
        ]

    def other_values(self, answer: str) -> tuple[OtherValue, ...]:
        # A value that replaced the old one must fit the query at least as well as the old one did.
        least = self.removed[0].nearness if self.removed else 0
        rivals = self._replacements or [one for one in self._rivals if one.nearness >= least and self._is_new(one)]
        others = [self._other_value(location, answer) for location in rivals[:MOST_PLACES]]
        return tuple(sorted(others, key=lambda other: not other.answer_agrees)[:3])

    def _is_new(self, location: FactLocation) -> bool:
        """False for a value that the manual had beside the expected one, and so gives for something else."""
        return not self.removed or (
            location.quote not in self.removed[0].chunk.text and self._is_revised(location.chunk)
        )

    def _words(self, location: FactLocation) -> str:
        return read(whole(location.chunk)).quote(location.verdict.span or (0, 0))

    def _other_value(self, location: FactLocation, answer: str) -> OtherValue:
        words, text = self._words(location), whole(location.chunk)
        is_replacement = location in self._replacements
        mended = (fact for fact in self._with_values(location) if is_replacement or states(fact, text))
        as_fact = next(mended, words)
        return OtherValue(
            place=self.place(location),
            words=as_fact if self.is_bare or "|" in words else words,
            as_fact=as_fact,
            answer_agrees=states(as_fact, answer, self.spec.full_question) or self._quotes(answer, words),
            is_replacement=is_replacement,
        )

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
                    written = text[slice(*new.span)]
                    # A table may give the unit in its header only.
                    unit = f" {new.unit.symbol}" if new.unit and written[-1].isdigit() else ""
                    yield wording[: old.span[0]] + written + unit + wording[old.span[1] :]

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
        # If a revision took the fact out, two chunks that it left alone have its words by chance.
        if self.removed and not (location.is_verbatim or self._is_revised(first) or self._is_revised(second)):
            return ()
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
        """Passages that have the fact's value or all its words. While there is one, the fact is not surely missing."""
        if self.removed:
            return ()
        unsure = [location for location in self.locations if location.verdict.finding is Finding.UNSURE]
        # Where the query names another row, the value is plainly for something else.
        has_row = any(rival.label for rival in self._rivals)
        equal = [one for one in self._values if one.verdict.met and not (has_row and not self._is_asked_for(one))]
        return tuple(map(self.place, [*equal, *filter(self._has_every_word, unsure)][:3]))

    def _has_every_word(self, location: FactLocation) -> bool:
        wanted = map(self.manuals.terms, self.wordings)
        return any(
            len(self.manuals.held(own, f"{location.chunk.title} {location.quote}")) == len(own) for own in wanted
        )

    def place(self, location: FactLocation) -> FoundChunk:
        return self.manuals.place(location.chunk, self.found, quote=location.quote)


def _nearest_first(locations: Iterable[FactLocation]) -> list[FactLocation]:
    return sorted(locations, key=lambda location: -location.nearness)


def _only_value(wordings: Sequence[str]) -> Quantity | None:
    """The value of the first wording that has just one, with a unit."""
    return next((values[0] for values in map(quantities, wordings) if len(values) == 1 and values[0].unit), None)


def _named(chunk: IndexedChunk) -> str:
    return f"{chunk.document_id} {chunk.document_title} {whole(chunk)}"


def _is_plain(fact: str, words: str) -> bool:
    return len(terms(fact) ^ terms(words)) <= len(terms(fact)) // 3
