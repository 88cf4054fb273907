"""Reads templates from JSON or YAML: our own format, and flowcharts of `nodes` and `edges`."""

from pathlib import PurePath
from typing import Any

from pydantic import ValidationError

from knowledge.diagnostics.tree import Tree
from tenants.errors import Refused, problems
from tenants.structured import load_structured
from tenants.text import one_line

MAX_TEMPLATES_IN_FILE = 2000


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
        raise Refused(f"{place} must be a mapping of names to values. docs/diagnostics.md shows the format.")
    return value
