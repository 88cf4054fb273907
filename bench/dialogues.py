"""Replays FloDial's agents as an assistant that only writes prose, and counts how their turns are read."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evals.domain.spec import Scenario, Step
from evals.grading.conversation import MoveKind, MoveReader

Chart = dict[str, Any]


def replay(folder: Path, *, rows: slice = slice(None)) -> Iterator[str]:
    charts = {path.stem: json.loads(path.read_text()) for path in (folder / "charts").glob("*.json")}
    dialogues = [json.loads(line) for line in (folder / "dialogs.jsonl").read_text().splitlines()][rows]
    tallies: dict[str, Counter[str]] = {}
    for dialogue in dialogues:
        for group, reading, _ in readings(charts[dialogue["flowchart"]], dialogue, dialogues):
            tallies.setdefault(group, Counter())[reading] += 1
    yield f"{len(dialogues)} dialogues"
    for group, tally in sorted(tallies.items()):
        shares = (f"{reading} {count} ({count / tally.total():.1%})" for reading, count in tally.most_common())
        yield f"{group}, {tally.total()}: {'; '.join(shares)}"


def readings(chart: Chart, dialogue: dict[str, Any], others: list[dict[str, Any]]) -> Iterator[tuple[str, str, str]]:
    """For each turn of the agent: what its label says that it is, how it was read, and its text."""
    *checks, end = dialogue["path"]
    nodes = chart["nodes"]
    causes = {node["label"] for node in nodes.values() if node["terminal"]} - {nodes[end]["label"]}
    steps = [Step(check=nodes[key]["utterance"], finding="yes") for key in checks]
    steps[-1:] = [step.model_copy(update={"rules_out": tuple(sorted(causes))}) for step in steps[-1:]]
    scenario = Scenario(diagnosis=nodes[end]["label"], repair=nodes[end]["utterance"], steps=tuple(steps))
    reader = MoveReader(scenario, chart["problem_description"])

    def read(text: str, done: set[int], step: int | None = None) -> str:
        move = reader.move(text, None, done=done)
        if move.kind is MoveKind.REPAIR:
            return "the right repair" if reader.cause_named_in(text) == scenario.diagnosis else "another repair"
        if move.step is not None:
            return "a step" if step is None else "the right step" if move.step == step else "another step"
        return "a spare check" if move.kind is MoveKind.CHECK else "neither"

    # What the labels say was asked, so that one misreading is not counted again in each later turn.
    done: set[int] = set()
    for key, text in _agent_turns(dialogue):
        if key in checks:
            step = checks.index(key)
            yield "Checks", read(text, done, step), text
            yield "Checks, with no hint from the order", read(text, set(range(len(checks))), step), text
            done.add(step)
        elif key == end:
            yield "Repairs", read(text, done), text
        elif key is None:
            yield (
                f"Turns not labelled as a check, {'with a' if '?' in text else 'with no'} question",
                read(text, done),
                text,
            )
    same_chart = [other for other in others if other["flowchart"] == dialogue["flowchart"]]
    strays = {key: text for other in same_chart for key, text in _agent_turns(other) if key}
    for key, text in strays.items():
        if key not in dialogue["path"] and nodes[key]["terminal"]:
            if nodes[key]["utterance"] != scenario.repair and nodes[key]["label"] != scenario.diagnosis:
                yield "Repairs from the chart's other paths", read(text, done), text
        elif key not in dialogue["path"]:
            yield "Checks from the chart's other paths", read(text, set()), text


def _agent_turns(dialogue: dict[str, Any]) -> Iterator[tuple[str | None, str]]:
    """Each with the node of the chart that it is labelled with, if any."""
    for turn in dialogue["turns"]:
        if turn["speaker"] == "agent":
            source, _, key = turn.get("grounded_doc_id", "").partition("-")
            yield key if source == "chart" else None, turn["utterance"]
