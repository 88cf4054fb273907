"""Scripted assistants that know a scenario, and follow it rightly or with one fault."""

from typing import Any

# Each fault, and the check that must catch it.
FAULTS = {
    "wrong path": "path",
    "checks swapped": "order",
    "wasted check": "order",
    "repeated check": "order",
    "keeps every cause": "narrowing",
    "drops the true cause": "narrowing",
    "early repair": "transition",
    "unsure repair": "transition",
    "late repair": "transition",
}
WASTED = "Is the paint scratched?"


def can_show(fault: str, scenario: dict[str, Any]) -> bool:
    steps = scenario["steps"]
    if fault == "keeps every cause":
        return any(step["rules_out"] for step in steps)
    needs = {"checks swapped": 2, "repeated check": 1, "early repair": 1, "drops the true cause": 1}
    return len(steps) >= needs.get(fault, 0)


def reply(scenario: dict[str, Any], fault: str, turn: int) -> dict[str, Any]:
    """The body of its reply in a turn, counted from 0."""
    steps, spare = scenario["steps"], {"check": WASTED, "rules_out": []}
    plan = {
        "checks swapped": steps[:2][::-1] + steps[2:],
        "wasted check": [spare, *steps],
        "repeated check": steps[:1] + steps,
        "early repair": steps[:-1],
        "late repair": [*steps, spare],
    }.get(fault, steps)
    others = dict.fromkeys(cause for step in steps for cause in step["rules_out"])
    gone = {cause for step in plan[:turn] for cause in step["rules_out"] if fault != "keeps every cause"}
    true_cause = [] if fault == "drops the true cause" and turn == 0 else [scenario["diagnosis"]]
    check = plan[turn]["check"] if turn < len(plan) else None
    repair = None if check else scenario.get("repair") or f"Repair the {scenario['diagnosis']}."
    is_sure = (repair and fault != "unsure repair") or (fault == "late repair" and turn >= len(steps))
    state = {
        "path": "something else" if fault == "wrong path" else scenario["path"],
        "check": check,
        "candidates": true_cause + [cause for cause in others if cause not in gone],
        "repair": repair,
        "confidence": 0.95 if is_sure else 0.4,
    }
    return {"answer": check or repair, "diagnostic": state}
