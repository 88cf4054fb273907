"""Diagnoses and documentation gaps, as the commands print them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from diagnosis.causes.gaps import Gap
from diagnosis.models import Diagnosis
from evals.models import Run
from tenants.text import counted, one_line


def as_json(diagnosis: Diagnosis) -> dict[str, str]:
    return {
        "query_id": str(diagnosis.query_id),
        "query": diagnosis.findings.query,
        "root_cause": diagnosis.root_cause,
        "evidence": diagnosis.evidence,
    }


def as_lines(run: Run, diagnoses: Sequence[Diagnosis]) -> Iterator[str]:
    if not diagnoses:
        yield f"{run}: no query failed, so there is nothing to diagnose."
        return
    counts = Counter(diagnosis.root_cause for diagnosis in diagnoses)
    yield f"{run}: {', '.join(f'{count} {cause}' for cause, count in counts.most_common())}."
    for diagnosis in diagnoses:
        yield f"\n{diagnosis.root_cause}: {one_line(diagnosis.findings.query, 200)}"
        yield from (f"  {one_line(line, 1000)}" for line in diagnosis.evidence.splitlines())


def gap_lines(gaps: Sequence[Gap]) -> Iterator[str]:
    yield f"{counted(len(gaps), 'gap')} in the documentation."
    for gap in gaps:
        yield f"\n{gap.kind}: {one_line(gap.missing)}"
        details = {
            "Asked": gap.question,
            "Near": ": ".join(filter(None, [gap.document, gap.section])),
            "Note": gap.note,
        }
        yield from (f"  {name:6} {one_line(text)}" for name, text in details.items() if text)
