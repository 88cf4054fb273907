"""A comparison's results for its page and the shell: case by case and, once quality has passed, latency and cost."""

import math
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

from core.text import counted, one_line
from evidence.comparisons import Plan, message_for
from evidence.drafts import GateState, gate_state_of
from evidence.gate import CaseReport, CaseStatus, Gate
from evidence.models import Comparison, ModelPrice, Side, Trial

PERCENTILES = {"fastest": 0, "p25": 25, "median": 50, "p75": 75, "p95": 95, "slowest": 100}


@dataclass(frozen=True)
class TrialCell:
    repeat: int
    report: CaseReport
    trial: Trial | None

    @property
    def reason(self) -> str:
        if self.report.mechanical is CaseStatus.PASS:
            return self.report.human_reason
        return (self.trial and self.trial.error) or self.report.mechanical_reason


@dataclass(frozen=True)
class CaseRow:
    key: str
    # The baseline's cells and the candidate's, one for each repeat.
    sides: list[list[TrialCell]]
    # Whether its records or task were edited after the trials were asked for.
    is_edited: bool
    # Reasons quote the case, so a held-out case's reasons are shown only on pages that log the use.
    is_held_out: bool

    @property
    def gate(self) -> Gate:
        return Gate.worst(cell.report.gate for cells in self.sides for cell in cells)

    @property
    def is_open(self) -> bool:
        return any(cell.report.gate is Gate.PENDING for cells in self.sides for cell in cells)

    @property
    def failures(self) -> list[str]:
        """Why its replies failed, in an order that doesn't tell their sides."""
        return sorted({cell.reason for cells in self.sides for cell in cells if cell.report.gate is Gate.FAIL})


@dataclass(frozen=True)
class Efficiency:
    """The figures of one side, over every attempt, including failed and retried ones."""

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


def case_rows(comparison: Comparison, state: GateState) -> list[CaseRow]:
    """The worst cases first."""
    trials = {(trial.key, trial.side, trial.repeat): trial for trial in state.trials if not trial.was_retried}
    held_out = set(comparison.cases().filter(held_out=True).values_list("key", flat=True))
    rows = []
    for index, (key, case) in enumerate(state.cases.items()):
        sides = [
            [
                TrialCell(repeat, report.runs[column].cases[index], trials.get((key, side, repeat)))
                for repeat, report in enumerate(state.reports, 1)
            ]
            for column, side in enumerate(Side.values)
        ]
        rows.append(CaseRow(key, sides, message_for(case) != comparison.inputs[key], key in held_out))
    return sorted(rows, key=lambda row: list(Gate).index(row.gate))


def cell_of(comparison: Comparison, trial: Trial) -> TrialCell | None:
    """None for a trial that the gate doesn't read."""
    rows = case_rows(comparison, gate_state_of(comparison, key=trial.key))
    return next((cell for row in rows for cells in row.sides for cell in cells if cell.trial == trial), None)


def coverage_faults(state: GateState) -> list[str]:
    faults = []
    for repeat, pair in enumerate(state.runs, 1):
        for side, rows in pair.items():
            found = Counter(row["case_id"] for row in rows)
            kinds = {
                "missing": [key for key in state.cases if key not in found],
                "more than once": [key for key in state.cases if found[key] > 1],
                "unknown": [key or "(no id)" for key in found if key not in state.cases],
            }
            if said := [f"{kind}: {one_line(', '.join(keys), 120)}" for kind, keys in kinds.items() if keys]:
                faults.append(f"{side.capitalize()}, repeat {repeat}. Cases {'; '.join(said)}")
    return faults


def sample_summary(state: GateState) -> str:
    failed = sum(bool(trial.error) for trial in state.trials)
    retries = sum(bool(trial.retry_asked_by) for trial in state.trials)
    return (
        f"{counted(len(state.cases), 'case')}, {counted(len(state.runs), 'repeat')} a side: "
        f"{counted(len(state.trials), 'request')}, {failed} with no reply, {counted(retries, 'retry', 'retries')}."
    )


def efficiency_of(state: GateState, plan: Plan) -> list[Efficiency] | None:
    if state.gate is not Gate.PASS:
        return None
    prices = {price.model: price for price in ModelPrice.objects.all()}
    return [
        _side_efficiency(side, [trial for trial in state.trials if trial.side == side], plan.setup(side).model, prices)
        for side in Side.values
    ]


def percentiles(values: list[int]) -> dict[str, int]:
    """By nearest rank, so that each is a time that was observed."""
    ranked = sorted(values)
    return {
        name: ranked[max(math.ceil(len(ranked) * share / 100) - 1, 0)] for name, share in PERCENTILES.items() if ranked
    }


def _side_efficiency(side: str, trials: list[Trial], asked: str, prices: dict[str, ModelPrice]) -> Efficiency:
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
