"""Chooses the weight of hypothetical questions in search, from the rank of each query's answer under each weight."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from pydantic import BaseModel

from core.text import counted

WEIGHTS = (0.0, 0.25, 0.5, 1.0)
FEWEST_QUERIES = 20

# For each query, the rank of the first chunk that answers it; None if none was returned.
Ranks = Sequence[int | None]


class Recall(BaseModel):
    weight: float
    at_1: float
    at_k: float
    reciprocal_rank: float
    # Queries whose answer ranks higher, and lower, than with no questions.
    better: int
    worse: int


class WeightChoice(BaseModel):
    queries: int
    # Queries whose answer was found under some weight. The others can't tell the weights apart.
    answered: int
    k: int
    recalls: list[Recall]
    # None with too few queries.
    weight: float | None

    @property
    def verdict(self) -> str:
        if self.weight is None:
            return (
                f"Too few queries to choose a weight: search finds the answer to {self.answered} of "
                f"{counted(self.queries, 'query', 'queries')}, and {FEWEST_QUERIES} are needed. The weight was left "
                "as it is. Add queries of your own, with expected facts or sources."
            )
        if not self.weight:
            return f"The questions showed no clear gain on {self.queries} queries, so their weight is 0."
        return f"The questions help on these {self.queries} queries, so their weight is {self.weight:g}."


def choose_weight(ranks: Mapping[float, Ranks], *, k: int) -> WeightChoice:
    """The lowest weight within one standard error of the best, among those that return no fewer answers than 0."""
    scores = {weight: [1 / rank if rank else 0.0 for rank in found] for weight, found in sorted(ranks.items())}
    queries = len(scores[0])
    answered = sum(map(any, zip(*scores.values(), strict=True)))
    recalls = [_recall(weight, own, scores[0]) for weight, own in scores.items()] if queries else []
    chosen = None
    if answered >= FEWEST_QUERIES:
        harmless = [recall for recall in recalls if recall.at_k >= recalls[0].at_k]
        best = max(harmless, key=lambda recall: recall.reciprocal_rank)
        chosen = next(one.weight for one in harmless if _is_as_good(scores[one.weight], scores[best.weight]))
    return WeightChoice(queries=queries, answered=answered, k=k, recalls=recalls, weight=chosen)


def _recall(weight: float, scores: list[float], without: list[float]) -> Recall:
    pairs = list(zip(scores, without, strict=True))
    return Recall(
        weight=weight,
        at_1=fmean(score == 1 for score in scores),
        at_k=fmean(score > 0 for score in scores),
        reciprocal_rank=fmean(scores),
        better=sum(now > before for now, before in pairs),
        worse=sum(now < before for now, before in pairs),
    )


def _is_as_good(scores: list[float], best: list[float]) -> bool:
    gaps = [top - own for own, top in zip(scores, best, strict=True)]
    # A gain on one query alone is exactly one standard error, which rounding must not tip.
    return fmean(gaps) <= stdev(gaps) / len(gaps) ** 0.5 + 1e-9
