"""A run for people to read: its headline, and its results worst first under a filter."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import Case, Count, Exists, F, Func, JSONField, OuterRef, Q, QuerySet, Value, When
from django.db.models.fields.json import KeyTextTransform

from core.text import counted, storable
from evals.domain.outcomes import FALLEN, AlertType, Change, Outcome
from evals.domain.rates import RateState
from evals.domain.spec import RUNS_NIGHTLY, Status, title_of
from evals.models import Alert, Baseline, Entry, Result, Run

FAILED = Q(outcome=Outcome.FAILED)
# A query that passes less often than it did may have passed once tonight.
TO_SORT = FAILED | Q(change=Change.REGRESSION)
# For a night's coloured cell: such a query's first answer passed, but later ones did not.
SHOWN = Case(When(outcome=Outcome.PASSED, change__in=FALLEN, then=Value(Outcome.FLAKY.value)), default=F("outcome"))
VIEWS = {
    "all": ("All", Q(pk__isnull=False)),
    "unsorted": ("To sort", TO_SORT & Q(settled="")),
    "regression": ("Regressions", Q(change=Change.REGRESSION)),
    "failed": ("Failed", FAILED),
    "unsure": ("Unsure", Q(outcome=Outcome.UNSURE)),
    "needs_review": ("Need review", Q(change=Change.NEEDS_REVIEW)),
    "unsupported_claims": ("Unsupported", Q(unsupported__gt=0)),
    "flaky": ("Flaky", Q(outcome=Outcome.FLAKY)),
    "error": ("Errors", Q(outcome=Outcome.ERROR)),
    "confidence_drop": ("Less confident", Q(change=Change.CONFIDENCE_DROP)),
    "improvement": ("Improved", Q(change=Change.IMPROVEMENT)),
    "passed": ("Passed", Q(outcome=Outcome.PASSED)),
    "testing": ("Being tested", Q(tested__state=RateState.TESTING)),
    "unguarded": ("Not guarded", ~Q(unguarded="")),
    "trial": ("On trial", Q(status=Status.TRIAL)),
}
WORST_FIRST = (
    Q(change=Change.REGRESSION),
    Q(change=Change.NEW_FAILURE),
    Q(change=Change.NEEDS_REVIEW),
    FAILED & ~Q(status=Status.TRIAL),
    FAILED,
    Q(outcome=Outcome.UNSURE),
    Q(outcome=Outcome.ERROR),
    Q(change=Change.CONFIDENCE_DROP),
    Q(outcome=Outcome.FLAKY),
    Q(change=Change.IMPROVEMENT),
)


class FirstMiss(Func):
    """A log's failing review, else its first failed or unsure check. Picked in the database, so no answer travels."""

    template = """COALESCE(
        jsonb_path_query_first(%(expressions)s, '$[*].review ? (@.passed == false)'),
        jsonb_path_query_first(
            %(expressions)s, '$[*] ? (!exists(@.review)).checks[*] ? (@.passed == false && !exists(@.unsure))'
        ),
        jsonb_path_query_first(%(expressions)s, '$[*] ? (!exists(@.review)).checks[*] ? (@.passed == false)')
    )"""
    output_field = JSONField()


@dataclass(frozen=True)
class ResultSelection:
    show: str = "all"
    q: str = ""
    type: str = ""
    tag: str = ""

    @classmethod
    def read(cls, parameters: Mapping[str, str]) -> Self:
        show, *rest = (storable(parameters.get(name, "")).strip() for name in ("show", "q", "type", "tag"))
        return cls(show if show in VIEWS else "all", *rest)

    @property
    def query_string(self) -> str:
        return urlencode({name: value for name, value in asdict(self).items() if value})


@dataclass(frozen=True)
class ListPosition:
    """Where a result stands in a filtered list. Its number is None once it has left the list."""

    number: int | None
    count: int
    previous: int | None
    next: int | None


def with_tag(tag: str | None) -> Q:
    """For results. With no tag, all of them."""
    return Q(revision__content__tags__contains=[tag]) if tag else Q()


def with_standing(results: QuerySet[Result]) -> QuerySet[Result]:
    """Adds `rank`, and `settled`: what a person has done about a failure, if anything."""
    known = Entry.objects.filter(
        Q(outcome=Outcome.FAILED) | Q(log=OuterRef("log")),
        baseline=Baseline.objects.values("pk")[:1],
        query=OuterRef("query"),
        revision__fingerprint=OuterRef("revision__fingerprint"),
    )
    # An acceptance from before the query earned a reference, or before its entry came to pass, settles no regression.
    still_guarded = Q(entry=F("query__earned")) | Q(Exists(known.filter(log=OuterRef("entry__log"))))
    # Nor does accepting an older failure, while the alert of this one is open.
    alerts = Alert.objects.filter(resolved_at=None, type=AlertType.REGRESSION, run=OuterRef("run"))
    still_guarded |= Q(Exists(alerts.filter(query_ids__contains=[OuterRef("query")])))
    return results.annotate(
        rank=Case(*(When(kind, then=rank) for rank, kind in enumerate(WORST_FIRST)), default=len(WORST_FIRST)),
        settled=Case(
            When(~TO_SORT, then=Value("")),
            When(~Q(query__status__in=RUNS_NIGHTLY), then=F("query__status")),
            When(~Q(revision__fingerprint=F("query__fingerprint")), then=Value("edited")),
            When(Q(change=Change.REGRESSION) & still_guarded, then=Value("")),
            When(Exists(known), then=Value("accepted")),
            default=Value(""),
        ),
    )


def counts(run: Run, chosen: ResultSelection) -> dict[str, int]:
    """How many results each view holds, under the rest of the filter."""
    tallies = _searched(run.pk, chosen).aggregate(
        **{f"in_{name}": Count("pk", filter=kind) for name, (_, kind) in VIEWS.items()}
    )
    return {name: tallies[f"in_{name}"] for name in VIEWS}


def listed(run: Run, chosen: ResultSelection) -> QuerySet[Result]:
    return _searched(run.pk, chosen).filter(VIEWS[chosen.show][1]).order_by(F("rank"), "revision_id")


def rows(result_ids: Sequence[int]) -> list[Result]:
    """These results in this order, each with its `text` and first `miss` and without its answers."""
    results = with_standing(Result.objects.filter(pk__in=result_ids)).defer("log")
    asked: dict[str, Any] = {
        "text": KeyTextTransform("query", "revision__content"),
        "earlier": F("revision__content__history"),
    }
    found: dict[int, Any] = results.annotate(**asked, miss=FirstMiss("log")).in_bulk()
    for result in found.values():
        result.text = title_of(result.text, result.earlier)
    return [found[pk] for pk in result_ids if pk in found]


def place_of(result: Result, chosen: ResultSelection) -> ListPosition:
    members = list(listed(result.run, chosen).values_list("pk", flat=True))
    # Walked in the whole run's order, since settling a result takes it out of the list that it was reached from.
    everyone, inside = list(listed(result.run, ResultSelection()).values_list("pk", flat=True)), set(members)
    at = everyone.index(result.pk) if result.outcome else len(everyone)
    return ListPosition(
        number=members.index(result.pk) + 1 if result.pk in inside else None,
        count=len(members),
        previous=next((pk for pk in reversed(everyone[:at]) if pk in inside), None),
        next=next((pk for pk in everyone[at + 1 :] if pk in inside), None),
    )


class Headline(NamedTuple):
    tone: str
    text: str


def headline(run: Run) -> Headline:
    if run.state != Run.State.COMPLETE:
        return Headline("info" if run.state in Run.UNFINISHED else "warn", run.get_state_display())
    summary, raised = run.summary, {alert.type for alert in run.alerts}
    if AlertType.REGRESSION in raised:
        return Headline("bad", counted(summary.changes[Change.REGRESSION], "regression"))
    if AlertType.UNSUPPORTED_CLAIMS in raised:
        return Headline("bad", "More unsupported claims")
    if AlertType.NEW_FAILURE in raised:
        return Headline("bad", counted(summary.changes[Change.NEW_FAILURE], "new failure"))
    if AlertType.PASS_RATE_DROP in raised:
        return Headline("bad", "The pass rate fell")
    if not summary.everything.total:
        return Headline("warn", "Nothing to run")
    if AlertType.RUN_FAILED in raised:
        return Headline("warn", f"{counted(summary.everything.errors, 'query', 'queries')} ended in error")
    if AlertType.NEEDS_REVIEW in raised:
        count = summary.changes.get(Change.NEEDS_REVIEW) or summary.approved_change.unsure
        return Headline("warn", f"{counted(count, 'query needs', 'queries need')} review")
    if AlertType.STALE_QUERIES in raised:
        return Headline("warn", counted(len(summary.stale_query_ids), "stale query", "stale queries"))
    if AlertType.CONFIDENCE_DROP in raised:
        return Headline("warn", counted(summary.changes[Change.CONFIDENCE_DROP], "confidence drop"))
    if run.has_locked:
        return Headline("info", "Locked as the baseline")
    if summary.golden.total == summary.changes.get(Change.NEW, 0):
        return Headline("info", "Nothing to compare with yet")
    return Headline("good", "Nothing got worse")


def _searched(run_id: UUID, chosen: ResultSelection) -> QuerySet[Result]:
    results = with_standing(Result.objects.filter(with_tag(chosen.tag), run=run_id).exclude(outcome=""))
    for word in chosen.q.split()[:10]:
        results = results.filter(
            Q(revision__content__query__icontains=word)
            | Q(revision__content__history__icontains=word)
            | Q(revision__content__id__icontains=word)
            | Q(query__id__iexact=word)
        )
    return results.filter(type=chosen.type) if chosen.type else results
