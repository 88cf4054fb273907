"""The probes: experiments on one failed result, whose findings `classify` turns into a root cause.

`probe` needs only the manuals and the stored answers. `ask_again` is the only probe that calls the target.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property

from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet

import facts
from core.errors import Refused
from core.text import one_line
from diagnosis.classify import SHARES, STATED
from diagnosis.fact_locations import MOST_PLACES, FactLocation, FactLocations
from diagnosis.findings import Findings, FoundChunk, MissedCheck, Reworded, short_title
from diagnosis.manuals import Manuals, SourceIndex, runs, stray_rows, was_returned
from evals.domain.attempts import Attempt, Check
from evals.domain.outcomes import NONE_PASSED, Outcome, best_answer
from evals.domain.replies import Reply, Source
from evals.domain.spec import MAX_QUERY_CHARS, QuerySpec, alternatives, as_line, normalise
from evals.models import Entry, Result, Run, Target
from evals.runs.answers import Examiner, ask_each
from evals.targets.store import AnyTarget, resolve_target
from knowledge.fact_locations import headed, read, states
from knowledge.models import Chunk, Document, DocumentRevision, TuningVersion
from knowledge.search.corpus import IndexedChunk
from knowledge.search.keywords import code_key, spaced_codes
from knowledge.search.ranking import COMMON_CHUNKS, Hit, SearchResults

MOST_NAMED = 3

ADDED_WORDS = 8
_FAULT_WORD = r"(?:code|error|fault|alarm|flash|blink|dtc|spn|fehler)"
_NUMBERED_FAULT = re.compile(rf"\b{_FAULT_WORD} #?\d+\b(?![.,-]\d)", re.IGNORECASE)
_USUAL_CODE = re.compile(r"(?:e|f|err|[pbcu](?=\d{4}))\d+[a-z]?")

MOST_MISSES = 20
# An answer copies a chunk if they share this many word sequences, and this share of the answer's.
ECHOED_RUNS, ECHOED_SHARE = 8, 0.5

# A reply's sources: the name of each, by its identity.
_Sources = dict[tuple[object, ...], str]


def probe(result: Result, manuals: Manuals, source_index: SourceIndex) -> Findings:
    before, query = _LastGood(result), result.revision.spec.query
    if result.outcome == Outcome.ERROR:
        error = next((attempt.reply.error for attempt in reversed(result.history) if attempt.reply.error), "")
        return Findings(query=query, error=error, ungraded="" if error else result.error, changes=before.changes([]))
    return _Probes(result, manuals, source_index, before).findings()


class _Probes:
    def __init__(self, result: Result, manuals: Manuals, source_index: SourceIndex, before: "_LastGood") -> None:
        self.manuals, self.source_index, self.before = manuals, source_index, before
        self.spec, self.reply = result.revision.spec, result.typical.reply
        # An unsure check may well be met, so there is no cause to look for.
        self.checks = [check for check in result.typical.misses if not check.unsure][:MOST_MISSES]
        self.found = manuals.search(self.spec.full_question)
        self.matches = source_index.match_all(self.reply.sources)
        self.earlier = reply.sources if (reply := before.passing_reply) else ()

    def findings(self) -> Findings:
        misses = tuple(map(self._miss, self.checks))
        best = self.manuals.chunks(hit.chunk_id for hit in self.found.hits[:1] if hit.why.words)
        places: list[FoundChunk | Hit | Source] = [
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
            foreign_sources=bool(self.matches) and all(one.source.text and not one.chunks for one in self.matches),
            same_sources=bool(ids) and "" not in ids and ids == {source.chunk_id for source in self.earlier},
            documents=self.manuals.documents,
            missing_terms=self.manuals.missing_terms(self.spec.full_question) if self.manuals.documents else (),
            nearest=self.manuals.place(best[0], self.found) if best else None,
            top_k=self.manuals.tuning.retrieval.top_k,
            tuning_version=self.manuals.tuning_version,
            changes=self.before.changes(place.document_id for place in places),
        )

    def _miss(self, check: Check) -> MissedCheck:
        miss = MissedCheck(kind=check.kind, expected=check.expected, reason=check.reason)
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

    def _source(self, miss: MissedCheck) -> MissedCheck:
        named = [self.source_index.match(Source(title=name)) for name in self._wordings(miss.expected)]
        ranks = {hit.chunk_id: hit.rank for hit in self.found.hits}
        chunks = sorted((one for match in named for one in match.chunks), key=lambda c: ranks.get(c.chunk_id, 1000))
        in_time = self.matches[: self.spec.max_source_rank]
        places = [
            self.manuals.place(chunk, self.found).model_copy(update={"returned": was_returned(chunk, in_time)})
            for chunk in chunks[:MOST_PLACES]
        ]
        return miss.model_copy(update={"stated_in": tuple(places)})

    def _fact(self, miss: MissedCheck) -> MissedCheck:
        wordings = self._wordings(miss.expected)
        returned = [chunk for match in self.matches if not match.is_vague for chunk in match.chunks[:MOST_PLACES]]
        statements = FactLocations(self.manuals, self.spec, self.found, wordings, returned, self.before.lost_chunks)
        homes = statements.homes()
        places = [self._with_return(statements.place(said), said.chunk, wordings) for said in homes]
        found: dict[str, object] = {"stated_in": tuple(places), "held_by": self._stating_source(statements, wordings)}
        if homes:
            ours, answered = runs(homes[0].chunk.text), runs(self.reply.answer)
            found["echoed"] = len(ours & answered) >= max(ECHOED_RUNS, ECHOED_SHARE * len(answered))
            found["returned_before"] = self._returned_before(homes[0].chunk)
            if conflict := statements.conflict(homes[0], self.reply.answer):
                found["conflict"] = conflict
            elif outdated := self._outdated(homes[0].chunk, wordings):
                found |= {"outdated_source": outdated, "copy_was_ours": self._was_ours(homes[0].chunk, outdated)}
            if parted := statements.parted(homes[0]):
                found |= {"split_across": parted, "row_told_nothing": self._row_alone(statements, homes, places)}
        elif split := statements.split():
            found["split_across"] = split
        else:
            found |= {"other_values": statements.other_values(self.reply.answer), "doubtful": statements.doubtful()}
            found["removed_from"] = statements.removed[1] if statements.removed else ""
            stating = (one for one in self.earlier if one.text and states(wordings, one.text, heading=one.title))
            found["held_before"] = next(map(_source_name, stating), "")
        return miss.model_copy(update=found)

    def _returned_before(self, chunk: IndexedChunk) -> int:
        """How many sources the target had when it last passed, if this chunk, as it is now, was one of them."""
        matches = self.source_index.match_all(self.earlier)
        if not any(chunk in match.chunks and not match.is_vague for match in matches):
            return 0
        older = Q(chunk_id=chunk.chunk_id) | Q(title=chunk.title) | Q(text=chunk.text)
        return 0 if self.before.lost_chunks.filter(older).exists() else len(matches)

    def _was_ours(self, chunk: IndexedChunk, words: str) -> bool:
        """Whether an earlier revision of the chunk's section had these words."""
        old = Chunk.objects.filter(is_current=False, document__doc_id=chunk.document_id, title=chunk.title)
        return any(normalise(words) in normalise(text) for text in old.values_list("text", flat=True).distinct())

    def _row_alone(self, statements: FactLocations, homes: Sequence[FactLocation], places: Sequence[FoundChunk]) -> str:
        """The evidence, if any, that the target had a table row without its header, and that this was not enough."""
        row = homes[0]
        had = [said for said, place in zip(homes, places, strict=True) if place.returned]
        best = [row, *(said for said in had if said.nearness >= row.nearness)]
        texts = [source.text for source in self.reply.sources if normalise(row.quote) in normalise(source.text)]
        if not all(self.manuals.lost_head(said.chunk, said.quote) for said in best) or not all(map(stray_rows, texts)):
            return ""
        if self.before.passing_reply and statements.removed and not stray_rows(statements.removed[0].chunk.text):
            return f"The query passed while the row had its header, in {statements.removed[1]}."
        if (share := places[0].coverage) < SHARES:
            return f"Without its header the row has {share:.0%} of the query's terms, weighted by rarity."
        return ""

    def _with_return(self, place: FoundChunk, chunk: IndexedChunk, wordings: Sequence[str]) -> FoundChunk:
        returned = was_returned(chunk, self.matches)
        # If the target gave sources before and gives none now, its search found nothing.
        if self._outdated(chunk, wordings) or (self.earlier and not self.matches):
            returned = False
        return place.model_copy(update={"returned": returned})

    def _outdated(self, chunk: IndexedChunk, wordings: Sequence[str]) -> str:
        # A source that is word for word a chunk of ours is no other copy of anything.
        copies = [
            match.source
            for match in self.matches
            if chunk in match.chunks and not any(runs(match.source.text) <= runs(one.text) for one in match.chunks)
        ]
        for source in (source for source in copies if source.text):
            reading = read(headed(source.title, source.text))
            verdict = facts.check_fact(wordings, reading)
            if verdict.finding is facts.Finding.CONTRADICTED and verdict.span:
                return reading.quote(verdict.span)
        return ""

    def _stating_source(self, statements: FactLocations, wordings: Sequence[str]) -> str:
        """The name of a source that states the fact. A chunk that has the fact's words only by chance doesn't count."""
        homes = {said.chunk for said in statements.homes()}
        stating = {said.chunk for said in statements.stating}
        by_chance = {said.chunk for said in statements.locations if said.verdict.met} - homes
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
                return _source_name(source)
        return ""


class _LastGood:
    """The last good state of a query: its baseline entry or, if that never passed or is missing, its last pass."""

    def __init__(self, result: Result) -> None:
        self.result, run = result, result.run
        locked = Entry.objects.filter(baseline=run.baseline_id, query=result.query_id) if run.baseline_id else None
        entry = locked.select_related("baseline__run", "revision").first() if locked is not None else None
        self.then: Entry | Result | None = entry
        self.run = entry.baseline.run if entry and entry.baseline else None
        self.since = "Since the baseline"
        if entry is None or entry.outcome in NONE_PASSED:
            passes = Result.objects.filter(query=result.query_id, outcome=Outcome.PASSED, run__staging=False)
            earlier = passes.filter(run__created_at__lt=run.created_at).order_by("-run__created_at")
            if last := earlier.select_related("run", "revision").first():
                self.then, self.run, self.since = last, last.run, "Since it last passed"

    @property
    def passing_reply(self) -> Reply | None:
        """The reply that passed then, if the question and its checks are unchanged."""
        if self.then is None or self.then.revision.fingerprint != self.result.revision.fingerprint:
            return None
        attempt = best_answer(self.then.history)
        return attempt.reply if attempt.passed else None

    @cached_property
    def lost_chunks(self) -> QuerySet[Chunk]:
        """The chunks that the documents had then, and no longer have."""
        if self.run is None:
            return Chunk.objects.none()
        then = DocumentRevision.objects.filter(created_at__lte=began(self.run)).distinct("document_id")
        kept = Chunk.objects.filter(is_current=True, digest=OuterRef("digest"))
        return Chunk.objects.filter(
            ~Exists(kept), is_current=False, revision__in=then.order_by("document_id", "-number")
        )

    def changes(self, documents: Iterable[str]) -> tuple[str, ...]:
        """What has changed since then, as sentences. Changes to `documents` are listed before those to others."""
        if self.then is None or self.run is None:
            return ()
        found = [*self._query(self.then), *self._sources(self.then), *self._environment(self.run, set(documents))]
        nothing = "the query, the documents here, the tuning and the target's settings here are unchanged"
        return tuple(f"{self.since}, {change}." for change in found or [nothing])

    def _query(self, then: Entry | Result) -> Iterator[str]:
        old, new = then.revision, self.result.revision
        if old.fingerprint != new.fingerprint:
            fields = sorted(
                name for name in {*old.content, *new.content} if old.content.get(name) != new.content.get(name)
            )
            yield f"the query was edited ({', '.join(fields)}), last by {new.actor}"

    def _sources(self, then: Entry | Result) -> Iterator[str]:
        """Only what holds for every answer on both sides: a source that comes and goes by chance is no change."""
        if then.revision.spec.full_question != self.result.revision.spec.full_question:
            return
        before, now = (
            [
                {_source_identity(one): _source_name(one) for one in reply.sources}
                for reply in replies
                if not reply.error
            ]
            for replies in ([attempt.reply for attempt in side.history] for side in (then, self.result))
        )
        if not before or not now:
            return
        gone, come = _always_and_never(before, now), _always_and_never(now, before)
        old_names, new_names = ({name for one in side for name in one.values()} for side in (before, now))
        for verb, names in (
            ("no longer returns", [name for name in gone if name not in new_names]),
            ("newly returns", [name for name in come if name not in old_names]),
            ("returns other text under", [name for name in gone if name in come]),
        ):
            if names:
                yield f"the target {verb} {_listed(names)}"

    def _environment(self, then: Run, named: set[str]) -> Iterator[str]:
        start, end = began(then), began(self.result.run)
        made = DocumentRevision.objects.filter(created_at__range=(start, end)).order_by("document__doc_id")
        revised = {
            doc_id: f"{doc_id} was added" if first == 1 else f"{doc_id} went from revision {first - 1} to {last}"
            for doc_id, first, last in made.values_list("document__doc_id").annotate(Min("number"), Max("number"))
        }
        removed = Document.objects.filter(current=None, changed_at__range=(start, end))
        revised |= {doc_id: f"{doc_id} was removed" for doc_id in removed.values_list("doc_id", flat=True)}
        if revised:
            ordered = [revised[doc_id] for doc_id in sorted(revised, key=lambda doc_id: doc_id not in named)]
            more = f", and {len(ordered) - MOST_NAMED} more documents changed" if len(ordered) > MOST_NAMED else ""
            yield ", ".join(ordered[:MOST_NAMED]) + more
        if (old := tuning_version_at(start)) != (new := tuning_version_at(end)):
            yield f"the tuning went from version {old} to {new}"
        if then.target != self.result.run.target:
            yield "the target's settings changed"


def unmapped_code(manuals: Manuals, found: SearchResults, place: FoundChunk) -> str:
    """The query's fault code, if the tuning doesn't map it to this chunk. Model names and bolt sizes don't count."""
    query, corpus = found.query, manuals.corpus
    mapped = {key for entry in found.fault_codes if entry.section for key in corpus.section(entry.section)}
    if any(chunk.pk in mapped for chunk in manuals.chunks([place.chunk_id])):
        return ""
    spaced = [code for code in spaced_codes(query) if _USUAL_CODE.fullmatch(code)]
    for code in (*found.codes, *spaced):
        key = code_key(code)
        holders = corpus.holders([key])
        is_called_one = re.search(
            rf"\b{_FAULT_WORD}\W+{re.escape(code)}|{re.escape(code)}\W+{_FAULT_WORD}", query, re.IGNORECASE
        )
        is_name = key in corpus.model_names or holders > COMMON_CHUNKS
        if is_called_one or (not is_name and (_USUAL_CODE.fullmatch(key) or key not in corpus)):
            spelled = re.search(r"\W?".join(map(re.escape, key)), query, re.IGNORECASE)
            return spelled[0] if spelled else code
    numbered = _NUMBERED_FAULT.search(query)
    return numbered[0] if numbered else ""


def in_manuals_words(manuals: Manuals, spec: QuerySpec, missing_terms: tuple[str, ...], place: FoundChunk) -> str:
    """Rewords the query: drops terms that no manual has, and adds the chunk's words, but never the expected facts."""
    query = spec.full_question
    for term in missing_terms:
        query = re.sub(rf"(?<!\w){re.escape(term)}(?!\w)", "", query, flags=re.IGNORECASE)
    heading = place.title.replace(" > ", ", ")
    expected = " ".join(as_line(fact) for fact in (*spec.expected_facts, *spec.required_warnings))
    terms = [term for term in manuals.terms(place.quote) if term.word.isalpha() and len(term.word) > 1]
    taken = manuals.held(terms, f"{expected} {query} {heading}")
    added = " ".join([term.word for term in terms if term not in taken][:ADDED_WORDS])
    subject = ", ".join(filter(None, [heading, added]))
    return " ".join(f"{subject}: {query}".split()).lstrip(": ")[:MAX_QUERY_CHARS] or spec.query


def ask_again(run: Run, asks: Sequence[tuple[QuerySpec, MissedCheck]]) -> list[Reworded]:
    """Asks reworded queries. The answers count toward no score or baseline."""
    if not asks:
        return []
    specs = [spec for spec, _ in asks]
    attempts = ask_each(namespace=run.namespace, target=target_of(run), items=specs, ask=Examiner.attempt)
    return [_reworded_result(spec, miss, one) for (spec, miss), one in zip(asks, attempts, strict=True)]


def target_of(run: Run) -> AnyTarget | Refused:
    """The target that the run asked, if it is still stored. Another target's answers would prove nothing."""
    try:
        target = resolve_target(name=run.request.get("target", Target.DEFAULT))
    except Refused as refusal:
        return refusal
    return target if target.snapshot == run.target else Refused("the target of this run is not the one stored now")


def tuning_version_at(moment: datetime) -> int:
    return TuningVersion.objects.filter(created_at__lte=moment).aggregate(last=Max("number"))["last"] or 0


def began(run: Run) -> datetime:
    return run.started_at or run.created_at


def _source_identity(source: Source) -> tuple[object, ...]:
    """An id counts last, since some targets make new ones whenever they index, or for each request."""
    if source.text:
        return (source.title, normalise(source.text))
    return (source.document_id, source.title, source.page) if source.title else (source.document_id, source.chunk_id)


def _source_name(source: Source) -> str:
    return one_line(short_title(source.title) or source.document_id or source.text or source.chunk_id, 100)


def _always_and_never(these: Sequence[_Sources], those: Sequence[_Sources]) -> list[str]:
    """The names of the sources that all of these replies have, and none of those."""
    return [
        name
        for key, name in these[0].items()
        if all(key in one for one in these) and not any(key in one for one in those)
    ]


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(f"“{name}”" for name in names[:MOST_NAMED]) + more


def _reworded_result(spec: QuerySpec, miss: MissedCheck, attempt: Attempt) -> Reworded:
    same = next((check for check in attempt.checks if (check.kind, check.expected) == (miss.kind, miss.expected)), None)
    if same and same.unsure:
        return Reworded(query=spec.query, passed=None, error="The grader could not settle its answer.")
    passed = same.passed if same else None
    return Reworded(query=spec.query, passed=passed, error=attempt.error if passed is None else "")
