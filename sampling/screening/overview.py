"""What the Traffic page shows. It reads the stored totals and topics, so its time doesn't depend on the turns."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Q, Sum

from evals.domain.spec import Status
from sampling.models import Flag, Screening, Topic
from sampling.screening.totals import DayTotal, daily

TOPICS_SHOWN = 10

_IS_COVERED = Q(golden__status=Status.GOLDEN) | Q(query__status=Status.GOLDEN)


@dataclass(frozen=True)
class Overview:
    days: list[DayTotal]
    screening: Screening | None
    # Of the screened turns that are still stored: all of them, and those with a golden query near.
    in_topics: int
    covered: int
    top: list[Topic]
    most_flagged: list[Topic]
    uncovered: list[Topic]

    @property
    def turns(self) -> int:
        return sum(day.turns for day in self.days)

    @property
    def screened(self) -> int:
        return sum(day.screened for day in self.days)

    @property
    def flags(self) -> list[tuple[str, int]]:
        counts = sum((Counter(day.flags) for day in self.days), Counter[str]())
        return [(flag.label, counts[flag.value]) for flag in Flag]

    @property
    def flagged(self) -> int:
        return sum(count for _, count in self.flags)

    @property
    def screened_share(self) -> float | None:
        return self.screened / self.turns if self.turns else None

    @property
    def flagged_share(self) -> float | None:
        return self.flagged / self.screened if self.screened else None

    @property
    def covered_share(self) -> float | None:
        return self.covered / self.in_topics if self.in_topics else None


def overview() -> Overview:
    sums = Topic.objects.aggregate(all=Sum("turns", default=0), covered=Sum("turns", filter=_IS_COVERED, default=0))
    topics = Topic.objects.filter(turns__gt=0).prefetch_related("query", "golden").order_by("-turns", "pk")
    return Overview(
        days=daily(),
        screening=Screening.objects.first(),
        in_topics=sums["all"],
        covered=sums["covered"],
        top=list(topics[:TOPICS_SHOWN]),
        most_flagged=list(topics.filter(flagged__gt=0).order_by("-flagged", "pk")[:TOPICS_SHOWN]),
        uncovered=list(topics.exclude(_IS_COVERED)[:TOPICS_SHOWN]),
    )
