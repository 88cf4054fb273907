"""The two digests that bind a verdict to what its reviewer read. They detect change; they authenticate nobody."""

import hashlib
import json
from typing import Any

from evals.evidence.gate.cases import Case
from evals.evidence.gate.drafts import Findings


def review_digest(case: Case, draft: Findings) -> str:
    """Other programs compute this too, so its bytes are fixed."""
    return sha256_of({"records": [record.model_dump() for record in case.records], "draft": draft.model_dump()})


def criteria_digest(case: Case) -> str:
    return sha256_of({"rubric": case.rubric, "expected": sorted(set(case.expected)), "task": case.task})


def sha256_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, ensure_ascii=False).encode()).hexdigest()
