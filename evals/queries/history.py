"""What each edit of a query changed, in a person's terms."""

import json
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from evals.models import Query, Revision
from evals.queries.spec import QuerySpec, as_line

SHOWN = 50


@dataclass(frozen=True)
class Difference:
    field: str
    removed: list[str]
    added: list[str]


@dataclass(frozen=True)
class Edit:
    revision: Revision
    # Empty for the first version.
    differences: list[Difference]


def edits_of(query: Query) -> list[Edit]:
    """The latest first."""
    revisions = list(query.revisions.all()[: SHOWN + 1])
    return [
        Edit(revision, differences(before.content, revision.content) if before else [])
        for revision, before in zip_longest(revisions[:SHOWN], revisions[1:])
    ]


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[Difference]:
    found = []
    for name in QuerySpec.model_fields:
        if before.get(name) != after.get(name):
            old, new = _lines(before.get(name), name), _lines(after.get(name), name)
            removed, added = [line for line in old if line not in new], [line for line in new if line not in old]
            found.append(Difference(name.replace("_", " "), removed, added))
    return found


def _lines(value: Any, name: str = "") -> list[str]:
    if isinstance(value, list):
        return [as_line(item) for item in value]
    if isinstance(value, dict) and name == "scenario":
        steps = [
            f"{as_line(step['check'])} → {step['finding']}" + "".join(f"; not {cause}" for cause in step["rules_out"])
            for step in value["steps"]
        ]
        return _lines({key: inner for key, inner in value.items() if key != "steps"}) + steps
    if isinstance(value, dict):
        return [f"{key}: {json.dumps(inner, ensure_ascii=False)}" for key, inner in value.items()]
    return [] if value is None else ["yes" if value is True else str(value)]
