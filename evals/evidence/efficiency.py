"""Latency, usage and estimated money. They exist only for a comparison whose quality has passed."""

import math
from dataclasses import dataclass
from decimal import Decimal

from evals.evidence.gate.report import Gate
from evals.evidence.plans import Plan
from evals.evidence.standing import Standing
from evals.models.evidence import ModelPrice, Side, Trial

PERCENTILES = {"fastest": 0, "p25": 25, "median": 50, "p75": 75, "p95": 95, "slowest": 100}


@dataclass(frozen=True)
class Efficiency:
    """Of one side, over every attempt, failed and retried ones too."""

    side: str
    requests: int
    failed: int
    retries: int
    timed: int
    latency_ms: dict[str, int]
    without_usage: int
    # None where no reply reported any.
    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None
    # By currency. Empty unless every model that reported usage has a price.
    estimate: dict[str, Decimal]
    unpriced: list[str]


def efficiency_of(standing: Standing, plan: Plan) -> list[Efficiency] | None:
    if standing.gate is not Gate.PASS:
        return None
    prices = {price.model: price for price in ModelPrice.objects.all()}
    return [
        _measure(side, [trial for trial in standing.trials if trial.side == side], plan.setup(side).model, prices)
        for side in Side.values
    ]


def percentiles(values: list[int]) -> dict[str, int]:
    """By nearest rank, so that each is a time that was observed."""
    ranked = sorted(values)
    return {
        name: ranked[max(math.ceil(len(ranked) * share / 100) - 1, 0)] for name, share in PERCENTILES.items() if ranked
    }


def _measure(side: str, trials: list[Trial], asked: str, prices: dict[str, ModelPrice]) -> Efficiency:
    def total(name: str) -> int | None:
        counts = [count for trial in trials if (count := getattr(trial, name)) is not None]
        return sum(counts) if counts else None

    metered = [trial for trial in trials if trial.prompt_tokens is not None and trial.completion_tokens is not None]
    estimate: dict[str, Decimal] = {}
    unpriced = set()
    for trial in metered:
        if price := prices.get(trial.model) or prices.get(asked):
            estimate[price.currency] = estimate.get(price.currency, 0) + _cost(trial, price)
        else:
            unpriced.add(trial.model or asked or "an unnamed model")
    latencies = [trial.latency_ms for trial in trials if trial.latency_ms is not None]
    return Efficiency(
        side=side,
        requests=len(trials),
        failed=sum(bool(trial.error) for trial in trials),
        retries=sum(bool(trial.retry_asked_by) for trial in trials),
        timed=len(latencies),
        latency_ms=percentiles(latencies),
        without_usage=len(trials) - len(metered),
        prompt_tokens=total("prompt_tokens"),
        cached_tokens=total("cached_tokens"),
        completion_tokens=total("completion_tokens"),
        estimate={} if unpriced else estimate,
        unpriced=sorted(unpriced),
    )


def _cost(trial: Trial, price: ModelPrice) -> Decimal:
    sent = trial.prompt_tokens or 0
    cached = min(trial.cached_tokens or 0, sent)
    cached_price = price.input if price.cached_input is None else price.cached_input
    return (
        (sent - cached) * price.input + cached * cached_price + (trial.completion_tokens or 0) * price.output
    ) / 10**6
