"""The formats of a diagnostic template: our JSON or YAML, flowcharts of nodes and edges, and the admin's outline."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from pydantic import ValidationError

from core.errors import Refused, problems
from core.parsing import load_structured
from core.text import one_line
from knowledge.troubleshooting.tree import MAX_NODES, Node, Tree

MAX_TEMPLATES_IN_FILE = 2000


_LINE = re.compile(r"(check|if|cause|repair|go to) *(?:\[([^\]]+)\])? *:(.*)", re.IGNORECASE)


@dataclass
class Unfolded:
    """A node where it stands in the drawing. A shared one has a `label`, and is written out only the first time."""

    node: Node
    label: str
    is_repeat: bool
    branches: list[tuple[str, "Unfolded"]] = field(default_factory=list)


def read_trees(data: bytes, *, filename: str) -> list[Tree]:
    # As typed, or YAML would make booleans of the findings `yes` and `no`.
    content = load_structured(data, filename=filename, as_typed=True)
    if isinstance(content, dict):
        content = _fields(content, filename).get("templates", [content])
    if not isinstance(content, list) or not content:
        raise Refused(f"{filename} holds no template. One has a `name`, `symptoms` and `nodes`.")
    if len(content) > MAX_TEMPLATES_IN_FILE:
        raise Refused(f"{filename} is over the limit of {MAX_TEMPLATES_IN_FILE:,} templates. Split it.")
    trees = []
    for number, entry in enumerate(content, 1):
        place = f"{filename}, template {number}" if len(content) > 1 else filename
        fields = _fields(entry, place)
        if len(content) == 1:
            fields.setdefault("name", PurePath(filename).stem)
        trees.append(build(_from_chart(fields, place) if "edges" in fields else _from_ours(fields, place), place))
    return trees


def build(fields: dict[str, Any], place: str = "") -> Tree:
    try:
        return Tree.model_validate(fields)
    except ValidationError as error:
        # Later problems are mostly echoes of the first.
        where, what = problems(error)[0]
        if error.errors()[0]["type"] == "value_error":
            where = ""
        raise Refused(": ".join(filter(None, [place, where, what]))) from None


def unfold(tree: Tree) -> Unfolded:
    ways_in = Counter(branch.then for node in tree.nodes for branch in node.findings)
    labels: dict[str, str] = {}

    def visit(node: Node) -> Unfolded:
        if node.id in labels:
            return Unfolded(node, labels[node.id], True)
        if ways_in[node.id] > 1:
            labels[node.id] = str(len(labels) + 1)
        branches = [(branch.finding, visit(tree.by_id[branch.then])) for branch in node.findings]
        return Unfolded(node, labels.get(node.id, ""), False, branches)

    return visit(tree.start)


def write_outline(tree: Tree) -> str:
    return "\n".join(_lines(unfold(tree), ""))


def read_outline(text: str) -> list[dict[str, Any]]:
    """Nodes for a `Tree`, which checks them as a whole. One with no label is named for its line."""
    nodes: list[dict[str, Any]] = []
    checks: list[tuple[int, dict[str, Any]]] = []
    # The finding that has yet to be told where it leads.
    finding: dict[str, str] | None = None
    for number, line in enumerate(text.expandtabs(4).split("\n"), 1):
        if not line.strip():
            continue
        if not (parts := _LINE.fullmatch(line.strip())) or not parts[3].strip():
            raise Refused(f"Line {number} must be Check:, If:, Cause:, Repair: or Go to:, and then some text.")
        kind, words, indent = parts[1].lower(), parts[3].strip(), len(line) - len(line.lstrip())
        if finding and kind in ("if", "repair"):
            raise Refused(f"Line {number}: the If: above it leads nowhere. Put a Check:, Cause: or Go to: under it.")
        if kind == "if":
            checks = [(depth, check) for depth, check in checks if depth < indent]
            if not checks:
                raise Refused(f"Line {number}: indent an If: further than the Check: that it belongs to.")
            checks[-1][1]["findings"].append(finding := {"finding": words})
        elif kind == "repair":
            if not nodes or "cause" not in nodes[-1] or "repair" in nodes[-1]:
                raise Refused(f"Line {number}: a Repair: goes right after its Cause:, once.")
            nodes[-1]["repair"] = words
        elif not finding and (nodes or kind == "go to"):
            raise Refused(f"Line {number}: nothing leads here. Put an If: above it.")
        else:
            key = words.strip("[]") if kind == "go to" else parts[2] or f"line {number}"
            if finding:
                finding["then"], finding = key, None
            if kind != "go to":
                nodes.append({"id": key, kind: words, "findings": []})
            if kind == "check":
                checks.append((indent, nodes[-1]))
        if len(nodes) > MAX_NODES:
            raise Refused(f"It is over the limit of {MAX_NODES} checks and causes. Split it by symptom.")
    if finding:
        raise Refused("The last If: leads nowhere. Put a Check:, Cause: or Go to: under it.")
    return nodes


def _from_ours(fields: dict[str, Any], place: str) -> dict[str, Any]:
    nodes = _nodes(fields, place)
    for node in nodes:
        if isinstance(findings := node.get("findings"), dict):
            node["findings"] = [{"finding": finding, "then": then} for finding, then in findings.items()]
    lists = {key: [fields[key]] for key in ("symptoms", "telemetry") if isinstance(fields.get(key), str)}
    return {**fields, **lists, "nodes": _start_first(nodes)}


def _from_chart(fields: dict[str, Any], place: str) -> dict[str, Any]:
    charted = _nodes(fields, place)
    edges = {str(key).strip(): value for key, value in _mapping(fields["edges"], f"{place}: edges").items()}
    nodes = []
    for node in charted:
        label, utterance = node.get("label") or "", node.get("utterance") or ""
        branches = _mapping(edges.pop(str(node.get("id")).strip(), {}), f"{place}: the edges of “{node.get('id')}”")
        ends = getattr(terminal := node.get("terminal", not branches), "value", terminal)
        kind = {"cause": label or utterance, "repair": utterance} if ends else {"check": utterance or label}
        findings = [{"finding": finding, "then": then} for finding, then in branches.items()]
        nodes.append({"id": node.get("id"), "findings": findings, **kind})
    if edges:
        raise Refused(f"{place}: edges leave “{one_line(next(iter(edges)), 60)}”, which is no node. Add it.")
    name = fields.get("name")
    return {"name": name, "symptoms": [fields.get("problem_description") or name], "nodes": _start_first(nodes)}


def _nodes(fields: dict[str, Any], place: str) -> list[dict[str, Any]]:
    nodes = fields.get("nodes")
    if isinstance(nodes, list):
        return [_fields(node, f"{place}: node {number}") for number, node in enumerate(nodes, 1)]
    return [
        {"id": key, **_fields(node, f"{place}: the node “{one_line(str(key), 60)}”")}
        for key, node in _mapping(nodes, f"{place}: nodes").items()
    ]


def _start_first(nodes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The start is the check that nothing leads to, since tools that save JSON may sort its keys."""
    lists = [node["findings"] for node in nodes if isinstance(node.get("findings"), list)]
    led_to = {str(one.get("then")) for findings in lists for one in findings if isinstance(one, dict)}
    starts = [node for node in nodes if str(node.get("id")) not in led_to and node.get("findings")]
    return sorted(nodes, key=lambda node: node is not starts[0]) if starts else nodes


def _fields(value: Any, place: str) -> dict[str, Any]:
    return {str(key).strip().lower(): item for key, item in _mapping(value, place).items() if item is not None}


def _mapping(value: Any, place: str) -> dict[Any, Any]:
    if not isinstance(value, dict):
        raise Refused(
            f"{place} must be a mapping of names to values. docs/reference/troubleshooting.md shows the format."
        )
    return value


def _lines(at: Unfolded, indent: str) -> Iterator[str]:
    label = f" [{at.label}]" if at.label else ""
    if at.is_repeat:
        yield f"{indent}Go to: {at.label}"
    elif at.node.cause:
        yield f"{indent}Cause{label}: {at.node.cause}"
        if at.node.repair:
            yield f"{indent}Repair: {at.node.repair}"
    else:
        yield f"{indent}Check{label}: {at.node.check}"
    for finding, then in at.branches:
        yield f"{indent}  If: {finding}"
        yield from _lines(then, f"{indent}    ")
