"""What people need to decide on queries: the inbox of pending ones, and the track records of those on trial."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from uuid import UUID

from django.contrib.postgres.aggregates import ArrayAgg
from django.db import transaction
from django.db.models import BooleanField, Count, ExpressionWrapper, F, Q, QuerySet, Window
from django.db.models.functions import Left, RowNumber

from evals.domain.attempts import Check, Dimension
from evals.domain.outcomes import PASSES_TO_PROMOTE, Outcome
from evals.domain.spec import LABELS, QUESTION, Status, as_line
from evals.highlights import Piece, marked
from evals.models import Query, Result, Run
from evals.queries.store import objection_to, set_status
from facts import check_fact, check_forbidden, read
from sampling.models import Candidate, Complaint, Feedback
from sampling.paraphrases import grouped, reports
from tenants.models import Namespace

LATEST_REPORTS = 3
SHOWN_CHARS = 5000

RESULTS_SHOWN = 30
STEADY_PASS_RATE = 0.9


@dataclass
class Card:
    """A pending query, with its source passage and its feedback."""

    query: Query
    candidate: Candidate | None = None
    complaint: Complaint | None = None
    reports: int = 0
    latest: list[Feedback] = field(default_factory=list)
    paraphrases: list[Complaint] = field(default_factory=list)

    @property
    def source(self) -> str:
        return self.candidate.text if self.candidate else ""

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
        return [fact for fact in (self.complaint.suggestions if self.complaint else ()) if fact not in taken]

    @property
    def passage(self) -> list[Piece]:
        """The source, with the words that state an expected or suggested fact marked."""
        return marked(self.source, [check for check in self._checks(self.source, *self.suggestions) if check.passed])

    @property
    def not_in_source(self) -> list[str]:
        return [check.expected for check in self._checks(self.source) if not check.passed] if self.source else []

    @property
    def rejected_answer_passes(self) -> bool:
        """If so, these facts wouldn't catch what the technician saw."""
        answer = next((report.shown for report in self.latest if report.shown), "")  # type: ignore[attr-defined]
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
    """The pending queries, most-reported first. Ties go oldest first, which keeps a document's candidates together."""
    pending = Query.objects.filter(status=Status.PENDING)
    counts = _report_counts(pending.values("pk"))
    ids = (pending.filter(origin=origin) if origin else pending).values_list("pk", flat=True)
    return sorted(ids, key=lambda pk: -counts.get(pk, 0))


def origins() -> list[tuple[str, int]]:
    return list(
        Query.objects.filter(status=Status.PENDING).values_list("origin").annotate(Count("pk")).order_by("origin")
    )


def cards(ids: Sequence[UUID]) -> list[Card]:
    counts = _report_counts(ids)
    made = {pk: Card(query, reports=counts.get(pk, 0)) for pk, query in Query.objects.in_bulk(ids).items()}
    for candidate in Candidate.objects.filter(query__in=ids).select_related("document"):
        made[candidate.query_id].candidate = candidate
    for complaint in Complaint.objects.filter(query__in=ids).defer("vector"):
        made[complaint.query_id].complaint = complaint
    for paraphrase in grouped().filter(grouped_with__in=ids).order_by("pk"):
        made[paraphrase.grouped_with_id].paraphrases.append(paraphrase)
    told = reports().filter(counts_for__in=ids).exclude(rejected_answer="", comment="")
    # A comment says what was wrong, so reports that have one come first.
    order = [ExpressionWrapper(Q(comment=""), BooleanField()).asc(), F("id").desc()]
    ranked = told.annotate(rank=Window(RowNumber(), partition_by=F("counts_for"), order_by=order))
    shortened = ranked.annotate(shown=Left("rejected_answer", SHOWN_CHARS)).defer("rejected_answer")
    for report in shortened.filter(rank__lte=LATEST_REPORTS).order_by("rank"):
        made[report.counts_for].latest.append(report)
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


def _report_counts(ids: object) -> dict[UUID, int]:
    return dict(reports().filter(counts_for__in=ids).values_list("counts_for").annotate(Count("pk")).order_by())
