"""A comparison case by case, for its page and for the shell."""

from collections import Counter
from dataclasses import dataclass

from evals.evidence.comparisons import message_for
from evals.evidence.gate.report import CaseReport, Gate, Verdict
from evals.evidence.standing import Standing, standing_of
from evals.models.evidence import Comparison, Side, Trial
from tenants.text import counted, one_line


@dataclass(frozen=True)
class Cell:
    repeat: int
    report: CaseReport
    trial: Trial | None

    @property
    def reason(self) -> str:
        if self.report.mechanical is Verdict.PASS:
            return self.report.human_reason
        return (self.trial and self.trial.error) or self.report.mechanical_reason


@dataclass(frozen=True)
class Line:
    key: str
    # The baseline's cells and the candidate's, one for each repeat.
    sides: list[list[Cell]]
    # Whether its records or task were edited after the trials were asked for.
    is_edited: bool
    # Reasons quote the case, so those of a held-out one are shown only where that is logged.
    is_held_out: bool

    @property
    def gate(self) -> Gate:
        return Gate.worst(cell.report.gate for cells in self.sides for cell in cells)

    @property
    def is_open(self) -> bool:
        return any(cell.report.gate is Gate.PENDING for cells in self.sides for cell in cells)


def lines_of(comparison: Comparison, standing: Standing) -> list[Line]:
    """The worst cases first."""
    trials = {(trial.key, trial.side, trial.repeat): trial for trial in standing.trials if not trial.was_retried}
    held_out = set(comparison.cases().filter(held_out=True).values_list("key", flat=True))
    lines = []
    for row, (key, case) in enumerate(standing.cases.items()):
        sides = [
            [
                Cell(repeat, report.runs[column].cases[row], trials.get((key, side, repeat)))
                for repeat, report in enumerate(standing.reports, 1)
            ]
            for column, side in enumerate(Side.values)
        ]
        lines.append(Line(key, sides, message_for(case) != comparison.inputs[key], key in held_out))
    return sorted(lines, key=lambda line: list(Gate).index(line.gate))


def coverage_faults(standing: Standing) -> list[str]:
    faults = []
    for repeat, pair in enumerate(standing.runs, 1):
        for side, rows in pair.items():
            found = Counter(row["case_id"] for row in rows)
            kinds = {
                "missing": [key for key in standing.cases if key not in found],
                "more than once": [key for key in standing.cases if found[key] > 1],
                "unknown": [key or "(no id)" for key in found if key not in standing.cases],
            }
            if said := [f"{kind}: {one_line(', '.join(keys), 120)}" for kind, keys in kinds.items() if keys]:
                faults.append(f"{side.capitalize()}, repeat {repeat}. Cases {'; '.join(said)}")
    return faults


def sample_of(standing: Standing) -> str:
    failed = sum(bool(trial.error) for trial in standing.trials)
    retries = sum(bool(trial.retry_asked_by) for trial in standing.trials)
    return (
        f"{counted(len(standing.cases), 'case')}, {counted(len(standing.runs), 'repeat')} a side: "
        f"{counted(len(standing.trials), 'request')}, {failed} with no reply, {counted(retries, 'retry', 'retries')}."
    )


def cell_of(comparison: Comparison, trial: Trial) -> Cell | None:
    """None for a trial that the gate doesn't read."""
    lines = lines_of(comparison, standing_of(comparison))
    return next((cell for line in lines for cells in line.sides for cell in cells if cell.trial == trial), None)
