"""Runs the probes that need only the manuals and the stored answer, on one result."""

from collections.abc import Sequence

import facts
from diagnosis.causes.changes import Before
from diagnosis.causes.deciding import SHARES, STATED
from diagnosis.causes.findings import Findings, Miss, Place
from diagnosis.causes.manuals import Manuals, headed, read
from diagnosis.causes.sources import Catalogue, runs, was_returned
from diagnosis.causes.stating import MOST_PLACES, Said, Statements
from diagnosis.causes.tables import stray_rows
from diagnosis.causes.wording import unmapped_code
from evals.grading.attempts import Check
from evals.models import Result
from evals.queries.spec import alternatives, as_line, normalise
from evals.rules.terms import Outcome
from evals.targets.protocol import Source
from knowledge.search.corpus import Passage
from knowledge.search.results import Hit
from tenants.text import one_line

MOST_MISSES = 20
# So many runs of words from a chunk, and this share of the answer's, don't meet in an answer by chance.
ECHOED_RUNS, ECHOED_SHARE = 8, 0.5


def probe(result: Result, manuals: Manuals, catalogue: Catalogue) -> Findings:
    before, query = Before(result), result.revision.spec.query
    if result.outcome == Outcome.ERROR:
        error = next((attempt.reply.error for attempt in reversed(result.history) if attempt.reply.error), "")
        return Findings(query=query, error=error, ungraded="" if error else result.error, changes=before.changes([]))
    return _Probes(result, manuals, catalogue, before).findings()


class _Probes:
    def __init__(self, result: Result, manuals: Manuals, catalogue: Catalogue, before: Before) -> None:
        self.manuals, self.catalogue, self.before = manuals, catalogue, before
        self.spec, self.reply = result.revision.spec, result.typical.reply
        # An unsure check may well be met, so there is no cause to look for.
        self.checks = [check for check in result.typical.misses if not check.unsure][:MOST_MISSES]
        self.found = manuals.search(self.spec.query)
        self.matches = catalogue.match_all(self.reply.sources)
        self.earlier = reply.sources if (reply := before.passing_reply) else ()

    def findings(self) -> Findings:
        misses = tuple(map(self._miss, self.checks))
        best = self.manuals.chunks(hit.chunk_id for hit in self.found.hits[:1] if hit.why.words)
        places: list[Place | Hit | Source] = [
            *(place for miss in misses for place in miss.stated_in),
            *self.found.hits[:1],
            *self.earlier,
        ]
        ids = {source.chunk_id for source in self.reply.sources}
        return Findings(
            query=self.spec.query,
            misses=misses,
            abstained=facts.declines(read(self.reply.answer)),
            reads_tuning=self.reply.tuning_version is not None,
            sources=len(self.matches),
            sources_matched=sum(bool(match.chunks) for match in self.matches),
            same_sources=bool(ids) and "" not in ids and ids == {source.chunk_id for source in self.earlier},
            documents=self.manuals.documents,
            missing_terms=self.manuals.missing_terms(self.spec.query) if self.manuals.documents else (),
            nearest=self.manuals.place(best[0], self.found) if best else None,
            top_k=self.manuals.tuning.retrieval.top_k,
            tuning_version=self.manuals.tuning_version,
            changes=self.before.changes(place.document_id for place in places),
        )

    def _miss(self, check: Check) -> Miss:
        miss = Miss(kind=check.kind, expected=check.expected, reason=check.reason)
        if check.kind == "source":
            miss = self._source(miss)
        elif check.kind in (*STATED, "forbidden_fact"):
            miss = self._fact(miss)
        if not miss.stated_in:
            return miss
        place = miss.stated_in[0]
        code = unmapped_code(self.manuals, self.found, place)
        lacks_code = any(term.word in place.lacks for term in self.manuals.terms(code))
        return miss.model_copy(update={"fault_code": code, "lacks_code": lacks_code})

    def _wordings(self, expected: str) -> tuple[str, ...]:
        spec = self.spec
        listed = (*spec.expected_facts, *spec.required_warnings, *spec.forbidden_facts, *spec.expected_sources)
        return next((alternatives(fact) for fact in listed if as_line(fact) == expected), (expected,))

    def _source(self, miss: Miss) -> Miss:
        named = [self.catalogue.match(Source(title=name)) for name in self._wordings(miss.expected)]
        ranks = {hit.chunk_id: hit.rank for hit in self.found.hits}
        chunks = sorted((one for match in named for one in match.chunks), key=lambda c: ranks.get(c.chunk_id, 1000))
        in_time = self.matches[: self.spec.max_source_rank]
        places = [
            self.manuals.place(chunk, self.found).model_copy(update={"returned": was_returned(chunk, in_time)})
            for chunk in chunks[:MOST_PLACES]
        ]
        return miss.model_copy(update={"stated_in": tuple(places)})

    def _fact(self, miss: Miss) -> Miss:
        wordings = self._wordings(miss.expected)
        returned = [chunk for match in self.matches if not match.is_vague for chunk in match.chunks[:MOST_PLACES]]
        statements = Statements(self.manuals, self.spec, self.found, wordings, returned, self.before.lost_chunks)
        homes = statements.homes()
        places = [self._with_return(statements.place(said), said.chunk, wordings) for said in homes]
        found: dict[str, object] = {"stated_in": tuple(places), "held_by": self._holder(statements, wordings)}
        if homes:
            ours, answered = runs(homes[0].chunk.text), runs(self.reply.answer)
            found["echoed"] = len(ours & answered) >= max(ECHOED_RUNS, ECHOED_SHARE * len(answered))
            found["outdated_source"] = self._outdated(homes[0].chunk, wordings)
            if parted := statements.parted(homes[0]):
                found |= {"split_across": parted, "row_told_nothing": self._row_alone(statements, homes, places)}
        elif split := statements.split():
            found["split_across"] = split
        else:
            found |= {"other_values": statements.other_values(self.reply.answer), "doubtful": statements.doubtful()}
            found["removed_from"] = statements.removed[1] if statements.removed else ""
        return miss.model_copy(update=found)

    def _row_alone(self, statements: Statements, homes: Sequence[Said], places: Sequence[Place]) -> str:
        """The evidence, if any, that a row without its header was not enough, and that the target had no more."""
        row = homes[0]
        had = [said for said, place in zip(homes, places, strict=True) if place.returned]
        best = [row, *(said for said in had if said.nearness >= row.nearness)]
        texts = [source.text for source in self.reply.sources if normalise(row.quote) in normalise(source.text)]
        if not all(self.manuals.lost_head(said.chunk, said.quote) for said in best) or not all(map(stray_rows, texts)):
            return ""
        if self.before.passing_reply and statements.removed and not stray_rows(statements.removed[0].chunk.text):
            return f"The query passed while the row had its header, in {statements.removed[1]}."
        if (share := places[0].coverage) < SHARES:
            return f"Without its header the row holds {share:.0%} of the query's terms, by their weight."
        return ""

    def _with_return(self, place: Place, chunk: Passage, wordings: Sequence[str]) -> Place:
        returned = was_returned(chunk, self.matches)
        # A target that gave sources before, and now none, found nothing.
        if self._outdated(chunk, wordings) or (self.earlier and not self.matches):
            returned = False
        return place.model_copy(update={"returned": returned})

    def _outdated(self, chunk: Passage, wordings: Sequence[str]) -> str:
        for source in (match.source for match in self.matches if match.source.text and chunk in match.chunks):
            reading = read(headed(source.title, source.text))
            verdict = facts.check_fact(wordings, reading)
            if (
                verdict.finding is facts.Finding.CONTRADICTED
                and verdict.span
                and not runs(source.text) <= runs(chunk.text)
            ):
                return reading.quote(verdict.span)
        return ""

    def _holder(self, statements: Statements, wordings: Sequence[str]) -> str:
        """A source that states the fact, unless it is a chunk of ours where the fact's words stand by chance."""
        homes = {said.chunk for said in statements.homes()}
        stating = {said.chunk for said in statements.stating}
        by_chance = {said.chunk for said in statements.said if said.verdict.met} - homes
        if len(self.checks) == 1:
            by_chance -= stating
        for match in self.matches:
            source = match.source
            is_by_chance = bool(match.chunks) and by_chance.issuperset(match.chunks)
            # The target's own chunker may have kept together what ours has cut.
            if is_by_chance and statements.stands_in(source.text):
                is_by_chance = any(statements.stands_in(chunk.text) for chunk in match.chunks)
            if not source.text or is_by_chance:
                continue
            if facts.check_fact(wordings, read(headed(source.title, source.text))).met:
                return one_line(source.name or source.text, 100)
        return ""
