"""Judges two runs case by case. The report's keys, their order and its fixed sentences are an interface."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from evals.evidence.gate.cases import Case
from evals.evidence.gate.digests import criteria_digest, review_digest
from evals.evidence.gate.drafts import Findings, Flawed, check_references, read_draft
from evals.rules.terms import ExitCode

LABELS = ("baseline_fixture", "candidate_claimed_cheaper_faster")


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    NEEDS_REVIEW = "needs_review"


class Gate(StrEnum):
    """From worst to best."""

    FAIL = "fail"
    PENDING = "pending"
    PASS = "pass"

    @classmethod
    def worst(cls, gates: Iterable["Gate"]) -> "Gate":
        return min(gates, key=list(cls).index)

    @property
    def status(self) -> str:
        """There is no status that approves."""
        return "blocked" if self is Gate.FAIL else "needs_human_review"

    @property
    def exit_code(self) -> ExitCode:
        return {Gate.FAIL: ExitCode.WORSE, Gate.PENDING: ExitCode.COULD_NOT_TELL, Gate.PASS: ExitCode.OK}[self]


@dataclass(frozen=True, kw_only=True)
class CaseReport:
    case_id: str
    mechanical: Verdict = Verdict.FAIL
    human: Verdict = Verdict.NEEDS_REVIEW
    mechanical_reason: str
    human_reason: str = "A current human verdict is required."
    rubric: str

    @property
    def gate(self) -> Gate:
        if Verdict.FAIL in (self.mechanical, self.human):
            return Gate.FAIL
        return Gate.PASS if self.human is Verdict.PASS else Gate.PENDING


@dataclass(frozen=True)
class RunReport:
    label: str
    coverage: Verdict
    cases: list[CaseReport]


@dataclass(frozen=True)
class Report:
    runs: list[RunReport]

    @property
    def gate(self) -> Gate:
        if any(run.coverage is Verdict.FAIL for run in self.runs):
            return Gate.FAIL
        return Gate.worst(case.gate for run in self.runs for case in run.cases)

    def as_json(self) -> str:
        head = {"mode": "offline_fixture", "status": self.gate.status, "fixture_quality_gate": self.gate}
        return json.dumps(head | asdict(self), ensure_ascii=False, indent=2)


def compare_runs(cases: Mapping[str, Case], baseline: Any, candidate: Any, labels: Iterable[str] = LABELS) -> Report:
    return Report([_judge_run(cases, rows, label) for rows, label in zip((baseline, candidate), labels, strict=True)])


def case_id_of(row: Any) -> str | None:
    return row["case_id"] if isinstance(row, dict) and isinstance(row.get("case_id"), str) else None


def recorded_verdict(review: Any, case: Case, draft: Findings) -> tuple[Verdict, str] | None:
    """None for a review that is missing, invalid or stale. The second digest counts where a review carries it."""
    match review:
        case {"verdict": "pass" | "fail" | "needs_review" as verdict, "reason": str(reason), "sha256": sha256}:
            same_criteria = review.get("criteria_sha256") in (None, criteria_digest(case))
            if reason.strip() and same_criteria and sha256 == review_digest(case, draft):
                return Verdict(verdict), reason
    return None


def _judge_run(cases: Mapping[str, Case], rows: Any, label: str) -> RunReport:
    by_case = defaultdict(list)
    for row in rows if isinstance(rows, list) else ():
        by_case[case_id_of(row)].append(row)
    covered = by_case.keys() == cases.keys() and all(len(found) == 1 for found in by_case.values())
    reports = [_judge_case(key, case, by_case[key]) for key, case in cases.items()]
    return RunReport(label, Verdict.PASS if covered else Verdict.FAIL, reports)


def _judge_case(key: str, case: Case, rows: list[dict[str, Any]]) -> CaseReport:
    try:
        if len(rows) != 1:
            raise Flawed("Case is missing or duplicated.")
        draft = read_draft(rows[0].get("response"))
        check_references(draft, case)
    except Flawed as flaw:
        return CaseReport(case_id=key, mechanical_reason=str(flaw), rubric=case.rubric)
    human, reason = recorded_verdict(rows[0].get("human_review"), case, draft) or (
        CaseReport.human,
        CaseReport.human_reason,
    )
    return CaseReport(
        case_id=key,
        mechanical=Verdict.PASS,
        mechanical_reason="Schema, quotes and expected references match.",
        human=human,
        human_reason=reason,
        rubric=case.rubric,
    )
