"""The model-labelled cases: no wrong answer passes, and every right one does but for the known misses."""

import json
from pathlib import Path

import pytest
import yaml

from facts import check_fact, read

HERE = Path(__file__).parent
# Right answers that the rules don't pass.
KNOWN_MISSES = {
    "The fault is SPN 110, FMI 3.",
    "2.400 rpm",
    "Cylinder 1: 140 psi, cylinder 2: 150 psi",
    "Remove the spark plug and measure the electrode gap; it should be 0.9 mm.",
    "It is a non-serviceable pump.",
}


def groups():
    for row in map(json.loads, (HERE / "cases.jsonl").read_text(encoding="utf-8").splitlines()):
        yield row["kind"], {"fact": row["fact"], "met" if row["met"] else "unmet": [row["answer"]]}
    for path in sorted((HERE / "wordings").glob("*.yaml")):
        for kind, entries in yaml.safe_load(path.read_text(encoding="utf-8")).items():
            yield from ((kind, entry) for entry in entries)


@pytest.mark.parametrize("group", [pytest.param(group, id=f"{kind}: {group['fact']}") for kind, group in groups()])
def test_verdicts_agree_with_the_labels(group):
    answers = group.get("met", []) + group.get("unmet", [])
    passed = [a for a in answers if check_fact(group["fact"], read(a), query=group.get("query", "")).met]
    assert passed == [answer for answer in group.get("met", []) if answer not in KNOWN_MISSES]
