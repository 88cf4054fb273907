"""What people need to decide on queries: the inbox of pending ones, and the track records of those on trial."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.contrib.postgres.aggregates import ArrayAgg
from django.db import transaction
from django.db.models import BooleanField, Count, Exists, ExpressionWrapper, F, OuterRef, Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from evals.domain.attempts import Check, Dimension
from evals.domain.outcomes import PASSES_TO_PROMOTE, Outcome
from evals.domain.spec import LABELS, QUESTION, RUNS_NIGHTLY, Status, as_line
from evals.highlights import marked
from evals.models import Query, Result, Run
from evals.queries.store import objection_to, set_status
from facts import check_fact, check_forbidden, read
from facts.layout import Piece
from knowledge.models import Chunk
from sampling.excerpts import readable
from sampling.models import ASKER, Candidate, Complaint, Feedback, Turn
from sampling.paraphrases import flagged_turns, grouped, reports
from sampling.suggestions import manuals_stamp
from tenants.models import Namespace

LATEST_REPORTS = 3
SHOWN_CHARS = 5000
RECENT = timedelta(days=30)
TESTED_SHOWN = 10

RESULTS_SHOWN = 30
STEADY_PASS_RATE = 0.9


@dataclass(frozen=True)
class Reach:
    """How many met a bad answer to a query: by their thumbs-down, and by the flags on their turns."""

    reports: int = 0
    people: int = 0

    @property
    def total(self) -> int:
        """A rating names no person, so each counts as one."""
        return self.reports + self.people


@dataclass(frozen=True)
class Report:
    feedback: Feedback

    @property
    def answer(self) -> str:
        return _shown(self.feedback.rejected_answer)


@dataclass(frozen=True)
class Sighting:
    turn: Turn

    @property
    def answer(self) -> str:
        return _shown(self.turn.earlier_answer or self.turn.answer)


@dataclass
class Card:
    """A pending query, with its source passage, its feedback and its flagged turns."""

    query: Query
    candidate: Candidate | None = None
    complaint: Complaint | None = None
    # The manuals have changed since its facts were suggested, so those and their passage are not shown.
    is_outdated: bool = False
    from_ocr: bool = False
    reach: Reach = Reach()
    latest: list[Report] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    paraphrases: list[Complaint] = field(default_factory=list)

    @property
    def source(self) -> str:
        return self.candidate.text if self.candidate and not self.is_outdated else ""

    @property
    def place(self) -> str:
        """The source's document and section. A section's path often starts with the document's title."""
        document = self.candidate.document.title if self.candidate and self.candidate.document else ""
        section = self.candidate.title if self.candidate else ""
        return " > ".join(filter(None, dict.fromkeys([document, *section.split(" > ")])))

    @property
    def other_checks(self) -> list[str]:
        """The names of the checks that can be edited only on the query's own page."""
        names = self.query.content.keys() - LABELS - QUESTION - {"expected_facts", "forbidden_facts"}
        return sorted(name.replace("_", " ") for name in names)

    @property
    def suggestions(self) -> list[str]:
        taken = set(map(as_line, self.query.spec.expected_facts))
        suggested = self.complaint.suggestions if self.complaint and not self.is_outdated else ()
        return [fact for fact in suggested if fact not in taken]

    @property
    def passage(self) -> list[Piece]:
        """The source, with the words that state an expected or suggested fact marked."""
        text = readable(self.source)
        return marked(text, [check for check in self._checks(text, *self.suggestions) if check.passed])

    @property
    def not_in_source(self) -> list[str]:
        return [check.expected for check in self._checks(self.source) if not check.passed] if self.source else []

    @property
    def rejected_answer_passes(self) -> bool:
        """If so, these facts wouldn't catch what the technician saw."""
        rejected = [report.feedback.rejected_answer for report in self.latest]
        flagged = [one.turn.earlier_answer or one.turn.answer for one in self.sightings]
        answer = next(filter(None, rejected + flagged), "")[:SHOWN_CHARS]
        spec, checks = self.query.spec, self._checks(answer)
        if not answer or not (checks or spec.forbidden_facts):
            return False
        is_forbidden = any(check_forbidden(fact, read(answer)).met for fact in spec.forbidden_facts)
        return all(check.passed for check in checks) and not is_forbidden

    def _checks(self, text: str, *more: str) -> list[Check]:
        reading = read(text)
        facts = (*self.query.spec.expected_facts, *more)
        verdicts = [(fact, check_fact(fact, reading, query=self.query.full_question)) for fact in facts]
        return [
            Check("fact", Dimension.FACTS, as_line(fact), verdict.met, verdict.reason, verdict.span)
            for fact, verdict in verdicts
        ]


@dataclass(frozen=True)
class TrackRecord:
    """All the results of a query that might be promoted, since a streak alone can be luck."""

    query: Query
    # Each result's id and outcome, oldest first, since the question or its checks last changed.
    results: list[tuple[int, str]]

    @property
    def passed(self) -> int:
        return sum(outcome == Outcome.PASSED for _, outcome in self.results)

    @property
    def total(self) -> int:
        """Errors are left out: they say nothing about the query."""
        return sum(outcome != Outcome.ERROR for _, outcome in self.results)

    @property
    def is_unsteady(self) -> bool:
        return self.passed < STEADY_PASS_RATE * self.total

    @property
    def strip(self) -> list[tuple[int, str]]:
        return self.results[-RESULTS_SHOWN:]

    @property
    def facts(self) -> str:
        return "; ".join(map(as_line, self.query.spec.expected_facts))


@dataclass(frozen=True)
class Moved:
    count: int
    objections: list[str]


def waiting(origin: str = "") -> list[UUID]:
    """The pending queries, by how many met a bad answer. Ties go oldest first, which keeps a document's together."""
    pending = Query.objects.filter(status=Status.PENDING)
    reach = reach_of(pending.values("pk"))
    ids = (pending.filter(origin=origin) if origin else pending).values_list("pk", flat=True)
    return sorted(ids, key=lambda pk: -reach.get(pk, Reach()).total)


def tested_and_reported() -> list[tuple[Query, Reach]]:
    """The running queries to which users have lately met a bad answer. They have no card to show that on."""
    reach = reach_of(Query.objects.filter(status__in=RUNS_NIGHTLY).values("pk"), since=timezone.now() - RECENT)
    ids = sorted(reach, key=lambda pk: (-reach[pk].total, pk))[:TESTED_SHOWN]
    queries = Query.objects.in_bulk(ids)
    return [(queries[pk], reach[pk]) for pk in ids]


def origins() -> list[tuple[str, int]]:
    return list(
        Query.objects.filter(status=Status.PENDING).values_list("origin").annotate(Count("pk")).order_by("origin")
    )


def cards(ids: Sequence[UUID]) -> list[Card]:
    reach, stamp = reach_of(ids), manuals_stamp()
    made = {pk: Card(query, reach=reach.get(pk, Reach())) for pk, query in Query.objects.in_bulk(ids).items()}
    source = Chunk.objects.filter(document=OuterRef("document"), chunk_id=OuterRef("chunk_id"))
    scanned = Exists(source.filter(digest=OuterRef("chunk_digest"), from_ocr=True))
    for candidate in Candidate.objects.filter(query__in=ids).select_related("document").annotate(from_ocr=scanned):
        made[candidate.query_id].candidate, made[candidate.query_id].from_ocr = candidate, candidate.from_ocr
    for complaint in Complaint.objects.filter(query__in=ids):
        made[complaint.query_id].complaint = complaint
        made[complaint.query_id].is_outdated = complaint.stamp not in (None, stamp)
    for paraphrase in grouped().filter(grouped_with__in=ids).order_by("pk"):
        made[paraphrase.grouped_with_id].paraphrases.append(paraphrase)
    told = reports().filter(counts_for__in=ids).exclude(rejected_answer="", comment="")
    # A comment says what was wrong, so reports that have one come first.
    for report in _latest(told, ExpressionWrapper(Q(comment=""), BooleanField()).asc()):
        made[report.counts_for].latest.append(Report(report))
    for turn in _latest(flagged_turns().filter(counts_for__in=ids).defer("sources", "history"), F("is_firm").desc()):
        made[turn.counts_for].sightings.append(Sighting(turn))
    return [made[pk] for pk in ids]


def ready() -> QuerySet[Query]:
    return Query.objects.filter(status=Status.TRIAL, streak__gte=PASSES_TO_PROMOTE)


def records(queries: Sequence[Query]) -> list[TrackRecord]:
    counted = Result.objects.filter(
        query__in=queries,
        run__state=Run.State.COMPLETE,
        run__staging=False,
        carried=False,
        revision__fingerprint=F("query__fingerprint"),
    )
    rows = counted.values_list("query").annotate(
        ids=ArrayAgg("id", order_by="id"), outcomes=ArrayAgg("outcome", order_by="id")
    )
    results = {pk: list(zip(ids, outcomes, strict=True)) for pk, ids, outcomes in rows.order_by()}
    return [TrackRecord(query, results.get(query.pk, [])) for query in queries]


@transaction.atomic
def move(*, namespace: Namespace, queries: QuerySet[Query], status: Status, actor: str) -> Moved:
    """Gives the queries a new status. Those that may not have it stay as they are, and the reasons are returned."""
    namespace.lock()
    asked = [
        (query, objection_to(query, query.spec.changed(status=status))) for query in queries.exclude(status=status)
    ]
    free = [query for query, why in asked if not why]
    set_status(namespace=namespace, queries=free, status=status, actor=actor)
    return Moved(len(free), [why for _, why in asked if why])


def reach_of(ids: Any, *, since: datetime | None = None) -> dict[UUID, Reach]:
    """Leaves out the queries that nobody met a bad answer to. Turns count only while they are stored."""
    recent = Q(at__gte=since) if since else Q()
    told, flagged = (
        dict(rows.filter(recent, counts_for__in=ids).values_list("counts_for").annotate(count=count).order_by())
        for rows, count in ((reports(), Count("pk")), (flagged_turns(), Count(ASKER, distinct=True)))
    )
    return {pk: Reach(told.get(pk, 0), flagged.get(pk, 0)) for pk in told.keys() | flagged.keys()}


def _latest(rows: QuerySet[Any], first: Any) -> QuerySet[Any]:
    """A few rows for each query: the latest, after those that `first` puts first."""
    ranked = rows.annotate(rank=Window(RowNumber(), partition_by=F("counts_for"), order_by=[first, F("id").desc()]))
    return ranked.filter(rank__lte=LATEST_REPORTS).order_by("rank")


def _shown(answer: str) -> str:
    return readable(answer)[:SHOWN_CHARS]
