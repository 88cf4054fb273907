"""A tree as an indented outline, for people to read and edit."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from knowledge.diagnostics.tree import MAX_NODES, Node, Tree
from tenants.errors import Refused

_LINE = re.compile(r"(check|if|cause|repair|go to) *(?:\[([^\]]+)\])? *:(.*)", re.IGNORECASE)


@dataclass
class Unfolded:
    """A node where it stands in the drawing. A shared one has a `label`, and is written out only the first time."""

    node: Node
    label: str
    is_repeat: bool
    branches: list[tuple[str, "Unfolded"]] = field(default_factory=list)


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
