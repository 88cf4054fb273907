"""A met or firm verdict is final, so a right answer is never firm and a wrong one is never met."""

from pathlib import Path

import pytest
import yaml

from facts import check_fact, read

KINDS = yaml.safe_load(Path(__file__).with_name("firmness.yaml").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "group", [pytest.param(group, id=f"{kind}: {group['fact']}") for kind in KINDS for group in KINDS[kind]]
)
def test_the_rules_settle_only_what_is_plain(group):
    labels = {answer: label for label in ("met", "firm", "open") for answer in group.get(label, ())}
    found = {}
    for answer in labels:
        verdict = check_fact(group["fact"], read(answer), query=group.get("query", ""), beside=group.get("beside", ()))
        found[answer] = "met" if verdict.met else "firm" if verdict.firm else "open"
    assert found == labels
