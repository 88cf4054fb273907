"""A report as a table, for people."""

from evals.evidence.gate.report import Gate, Report, Verdict
from tenants.text import one_line

HEADINGS = ("Run", "Case", "Mechanical check", "Recorded human verdict")
COVERAGE = "a case is missing, stands twice or is unknown. Each must stand exactly once."


def table(report: Report) -> list[str]:
    """The rows, then the reason for everything that is not a pass."""
    rows: list[tuple[str, ...]] = [HEADINGS]
    reasons = []
    for run in report.runs:
        label = one_line(run.label, 60)
        if run.coverage is Verdict.FAIL:
            reasons.append(f"- {label}: {COVERAGE}")
        for case in run.cases:
            rows.append((label, one_line(case.case_id, 60), case.mechanical, case.human))
            if case.gate is not Gate.PASS:
                reason = case.human_reason if case.mechanical is Verdict.PASS else case.mechanical_reason
                reasons.append(f"- {label}, {one_line(case.case_id, 60)}: {one_line(reason, 400)}")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return [*lines, "", *reasons, ""] if reasons else [*lines, ""]


def conclusion(gate: Gate) -> str:
    return f"Quality gate: {gate}. Status: {gate.status}. No status authorises a deployment or any other action."
