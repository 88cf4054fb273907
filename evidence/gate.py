"""The offline gate, which judges two runs case by case, and its command `compare_runs`.

Other programs read the report, so its keys, their order and its fixed sentences must not change. This module must not
import Django: the command starts before the settings load, because loading them writes secrets to disk.
"""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from core.errors import ExitCode
from core.parsing import read_file
from core.text import one_line
from evidence.cases import (
    Case,
    DraftFindings,
    FlawedDraft,
    check_references,
    criteria_digest,
    read_cases,
    read_draft,
    read_run,
    review_digest,
)

LABELS = ("baseline_fixture", "candidate_claimed_cheaper_faster")

HEADINGS = ("Run", "Case", "Mechanical check", "Recorded human verdict")
COVERAGE = "a case is missing, stands twice or is unknown. Each must stand exactly once."

EXAMPLES = Path(__file__).with_name("examples")
HELP = "Check two recorded runs of the same evidence cases, offline. Exit 3: blocked; 4: a verdict is pending."
ILLUSTRATIVE = "Illustrative: these drafts and verdicts were made up to show the gate. They measure no model."
FILES = {"cases": "the cases, as JSON or YAML", "baseline": "a run, as JSON", "candidate": "a run, as JSON"}


class CaseStatus(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    NEEDS_REVIEW = "needs_review"


class Gate(StrEnum):
    """From worst to best."""

    # Only a stored comparison can be, and it stays so until it is retried.
    CANCELLED = "cancelled"
    FAIL = "fail"
    PENDING = "pending"
    PASS = "pass"

    @classmethod
    def worst(cls, gates: Iterable["Gate"]) -> "Gate":
        return min(gates, key=list(cls).index)

    @property
    def status(self) -> str:
        """No status means “approved”: the gate never authorises anything."""
        return "blocked" if self in (Gate.CANCELLED, Gate.FAIL) else "needs_human_review"

    @property
    def exit_code(self) -> ExitCode:
        return {Gate.PENDING: ExitCode.COULD_NOT_TELL, Gate.PASS: ExitCode.OK}.get(self, ExitCode.WORSE)


@dataclass(frozen=True, kw_only=True)
class CaseReport:
    case_id: str
    mechanical: CaseStatus = CaseStatus.FAIL
    human: CaseStatus = CaseStatus.NEEDS_REVIEW
    mechanical_reason: str
    human_reason: str = "A current human verdict is required."
    rubric: str

    @property
    def gate(self) -> Gate:
        if CaseStatus.FAIL in (self.mechanical, self.human):
            return Gate.FAIL
        return Gate.PASS if self.human is CaseStatus.PASS else Gate.PENDING


@dataclass(frozen=True)
class RunReport:
    label: str
    coverage: CaseStatus
    cases: list[CaseReport]


@dataclass(frozen=True)
class GateReport:
    runs: list[RunReport]

    @property
    def gate(self) -> Gate:
        if any(run.coverage is CaseStatus.FAIL for run in self.runs):
            return Gate.FAIL
        return Gate.worst(case.gate for run in self.runs for case in run.cases)

    def as_json(self) -> str:
        head = {"mode": "offline_fixture", "status": self.gate.status, "fixture_quality_gate": self.gate}
        return json.dumps(head | asdict(self), ensure_ascii=False, indent=2)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="planara-eval compare_runs", description=HELP)
    add_arguments(parser)
    return run(parser, vars(parser.parse_intermixed_args(arguments)))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, meaning in FILES.items():
        parser.add_argument(name, nargs="?", type=Path, metavar=name.upper(), help=meaning)
    parser.add_argument("--table", action="store_true", help="print a table in place of JSON")
    parser.add_argument("--labels", nargs=2, default=LABELS, metavar="NAME", help="what to call the two runs")
    parser.add_argument("--example", action="store_true", help="compare the illustrative files that are shipped")


def run(parser: argparse.ArgumentParser, options: dict[str, Any]) -> int:
    paths = [options[name] for name in FILES if options[name]]
    if len(paths) != (0 if options["example"] else len(FILES)):
        parser.error("give CASES, BASELINE and CANDIDATE, or else --example")
    first, *others = paths or [EXAMPLES / f"{name}.json" for name in FILES]
    cases = read_cases(read_file(first), filename=first.name)
    baseline, candidate = (read_run(read_file(path), filename=path.name) for path in others)
    report = compare_runs(cases, baseline, candidate, options["labels"])
    if any(path.resolve().parent == EXAMPLES.resolve() for path in others):
        print(ILLUSTRATIVE, file=sys.stdout if options["table"] else sys.stderr, flush=True)
    text = "\n".join([*_table_lines(report), conclusion(report.gate)]) if options["table"] else report.as_json()
    # The same bytes in every locale.
    sys.stdout.buffer.write(f"{text}\n".encode(errors="backslashreplace"))
    return int(report.gate.exit_code)


def compare_runs(
    cases: Mapping[str, Case], baseline: Any, candidate: Any, labels: Iterable[str] = LABELS
) -> GateReport:
    return GateReport(
        [_judge_run(cases, rows, label) for rows, label in zip((baseline, candidate), labels, strict=True)]
    )


def recorded_verdict(review: Any, case: Case, draft: DraftFindings) -> tuple[CaseStatus, str] | None:
    """None if the review is missing, invalid or stale. The criteria digest is checked only if the review has one."""
    match review:
        case {"verdict": "pass" | "fail" | "needs_review" as verdict, "reason": str(reason), "sha256": sha256}:
            same_criteria = review.get("criteria_sha256") in (None, criteria_digest(case))
            if reason.strip() and same_criteria and sha256 == review_digest(case, draft):
                return CaseStatus(verdict), reason
    return None


def case_id_of(row: Any) -> str | None:
    return row["case_id"] if isinstance(row, dict) and isinstance(row.get("case_id"), str) else None


def conclusion(gate: Gate) -> str:
    return f"Quality gate: {gate}. Status: {gate.status}. No status authorises a deployment or any other action."


def _judge_run(cases: Mapping[str, Case], rows: Any, label: str) -> RunReport:
    by_case = defaultdict(list)
    for row in rows if isinstance(rows, list) else ():
        by_case[case_id_of(row)].append(row)
    covered = by_case.keys() == cases.keys() and all(len(found) == 1 for found in by_case.values())
    reports = [_judge_case(key, case, by_case[key]) for key, case in cases.items()]
    return RunReport(label, CaseStatus.PASS if covered else CaseStatus.FAIL, reports)


def _judge_case(key: str, case: Case, rows: list[dict[str, Any]]) -> CaseReport:
    try:
        if len(rows) != 1:
            raise FlawedDraft("Case is missing or duplicated.")
        draft = read_draft(rows[0].get("response"))
        check_references(draft, case)
    except FlawedDraft as flaw:
        return CaseReport(case_id=key, mechanical_reason=str(flaw), rubric=case.rubric)
    recorded = recorded_verdict(rows[0].get("human_review"), case, draft)
    human, reason = recorded or (CaseReport.human, CaseReport.human_reason)
    return CaseReport(
        case_id=key,
        mechanical=CaseStatus.PASS,
        mechanical_reason="Schema, quotes and expected references match.",
        human=human,
        human_reason=reason,
        rubric=case.rubric,
    )


def _table_lines(report: GateReport) -> list[str]:
    """The report for people: a table, then the reason for everything that is not a pass."""
    rows: list[tuple[str, ...]] = [HEADINGS]
    reasons = []
    for run in report.runs:
        label = one_line(run.label, 60)
        if run.coverage is CaseStatus.FAIL:
            reasons.append(f"- {label}: {COVERAGE}")
        for case in run.cases:
            rows.append((label, one_line(case.case_id, 60), case.mechanical, case.human))
            if case.gate is not Gate.PASS:
                reason = case.human_reason if case.mechanical is CaseStatus.PASS else case.mechanical_reason
                reasons.append(f"- {label}, {one_line(case.case_id, 60)}: {one_line(reason, 400)}")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return [*lines, "", *reasons, ""] if reasons else [*lines, ""]
