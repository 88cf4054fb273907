"""Turns promptfoo's tests into our fields, and says which of their assertions we can't express."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import facts
from core.errors import Refused
from evals.domain.patterns import compile_pattern
from evals.domain.spec import MAX_FACT_CHARS
from evals.queries.formats import columns
from evals.queries.formats.base import MAX_ROWS, BadValue, Notes, RawRow, UnreadableCell, listed, quoted

# An assertion's type, and the field that takes its value. Case is ignored here in any event.
FIELDS = {
    "contains": "expected_facts",
    "contains-all": "expected_facts",
    "contains-any": "expected_facts",
    "not-contains": "forbidden_facts",
    "not-contains-any": "forbidden_facts",
    "equals": columns.EXPECTED,
    "factuality": "reference_answer",
    "model-graded-factuality": "reference_answer",
    "similar": "reference_answer",
    "grade": "rubric",
    "llm-rubric": "rubric",
    "g-eval": "rubric",
    "model-graded-closedqa": "rubric",
}
ASSERTED = frozenset({*FIELDS.values(), "max_latency_ms", "must_abstain", "must_match", "must_not_match"}) - {
    columns.EXPECTED
}
# Those that become patterns: what stands around their value, and whether that is a pattern already.
PATTERNS = {"regex": ("{}", True), "starts-with": ("^{}", False), "not-equals": ("^{}$", False)}
# In a cell, text that starts with none of promptfoo's types is the expected answer itself.
_TYPES = (
    r"i?contains(?:-[a-z]+)?|is-[a-z-]+|(?:context|model-graded|trace|trajectory|tool-call|rouge)[-:][a-z0-9-]+|equals"
    r"|similar(?::(?:cosine|dot|euclidean))?|grade|llm-rubric|g-eval|factuality|regex|starts-with|javascript|fn|eval"
    r"|python|ruby|file|webhook|latency|cost|levenshtein|perplexity(?:-score)?|bleu|gleu|meteor|classifier|moderation"
    r"|answer-relevance|conversation-relevance|search-rubric|select-best|max-score|finish-reason|word-count|guardrails"
)
_IN_CELL = re.compile(rf"((?:not-)?(?:{_TYPES}))(?:\(([\d.]+)\))?(?::(.*))?", re.DOTALL)
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
_COMMA = re.compile(r"(?<!\\),")
_ITEM = re.compile(r'\s*(?:"((?:[^"\\]|\\.)*)"\s*(?=,|$)|([^,]+))')
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


@lru_cache(maxsize=256)
def is_test(names: tuple[str, ...]) -> bool:
    if any(name == "assert" or name.lower().startswith("__expected") for name in names):
        return True
    return "vars" in names and not {"query", "expected_facts"} & set(columns.roles(names))


def tests_of(config: dict[Any, Any], filename: str, notes: Notes) -> list[Any]:
    """The tests of a promptfooconfig.yaml, each with what `defaultTest` adds."""
    tests, default = config["tests"], config.get("defaultTest") or {}
    if not isinstance(tests, list) or any(isinstance(test, str) for test in tests):
        raise Refused(f"{filename} keeps its tests in other files, which are not followed. Import those files.")
    if not isinstance(default, dict):
        raise Refused(f"{filename} keeps its defaultTest in another file, which is not followed. Write it in place.")
    if others := [str(key) for key in config if key not in ("tests", "defaultTest")]:
        notes.add(f"Ignored what stands beside the tests: {listed(others)}")
    if not default:
        return tests
    try:
        if len(tests) * sum(len(default.get(key) or ()) for key in ("vars", "assert")) > 10 * MAX_ROWS:
            raise Refused(f"{filename} is too large with defaultTest added to each test. Split it.")
        return [
            default
            | test
            | {"vars": {**(default.get("vars") or {}), **(test.get("vars") or {})}}
            | {"assert": [*_inherited(test, default), *(test.get("assert") or [])]}
            for test in tests
        ]
    except (TypeError, AttributeError) as error:
        raise Refused(f"{filename}: each test needs “vars” as a mapping and “assert” as a list.") from error


def _inherited(test: dict[Any, Any], default: dict[Any, Any]) -> Any:
    options = test.get("options")
    is_disabled = isinstance(options, dict) and str(options.get("disableDefaultAsserts")).lower() == "true"
    return [] if is_disabled else default.get("assert") or []


def translate(record: RawRow, notes: Notes) -> Iterator[RawRow]:
    """One record in our own names for each question of the test."""
    variables: dict[str, Any] = {}
    assertions: list[Any] = []
    fields: list[tuple[str, Any]] = []
    scoring: dict[str, Any] = {}
    is_flat = "vars" not in record.names and "assert" not in record.names
    for name, value in zip(record.names, record.values, strict=False):
        if isinstance(value, UnreadableCell):
            raise BadValue(name, value.reason)
        if not name or value is None or value == "":
            continue
        if name.lower().startswith("__expected"):
            assertions.append(_from_cell(str(value)))
        elif name == "assert":
            assertions += value if isinstance(value, list) else [value]
        elif name == "__threshold" or (not is_flat and name in ("threshold", "assertScoringFunction")):
            scoring[name.lstrip("_")] = value
        elif name == "vars":
            if not isinstance(value, dict):
                raise BadValue(name, "must be a mapping written in place. Other files are not followed.")
            variables |= {str(key): inner for key, inner in value.items()}
        elif name == "metadata" and isinstance(value, dict):
            fields += [_from_metadata(str(key), inner) for key, inner in value.items()]
        elif name.startswith("__metadata:"):
            key = name.removeprefix("__metadata:")
            items = [item.replace("\\,", ",") for item in _COMMA.split(str(value)) if item.strip()]
            fields.append(_from_metadata(key.removesuffix("[]"), items if key.endswith("[]") else value))
        elif is_flat and not name.startswith("__"):
            variables[name] = value
        else:
            fields.append((name, value))
    named = tuple(name for name in record.names if name and name[:2] != "__") if is_flat else tuple(variables)
    if "query" in columns.roles(tuple(name for name, _ in fields)):
        questions: list[list[tuple[str, Any]]] = [[]]
        others = variables
    else:
        asked = _question_among(named)
        others = {name: value for name, value in variables.items() if name != asked}
        question = variables.get(asked)
        if str(question).startswith("file://"):
            raise BadValue(asked, "other files are not followed. Write the question in place.")
        questions = [
            [("query", text)] for text in (question if isinstance(question, list) and question else [question])
        ]
    if "history" in columns.roles(tuple(others)):
        notes.add(
            "A history among the variables stays a variable. For a follow-up, put “history” beside “vars”", record.place
        )
    for name, value in others.items():
        if isinstance(value, str) and value.startswith("file://"):
            notes.add(f"The variable {quoted(name)} names a file, which was not read", record.place)
    checks: dict[str, list[Any]] = {}
    held = ""
    if assertions and not _needs_all(assertions, scoring):
        setting = "assertScoringFunction" if "assertScoringFunction" in scoring else "threshold"
        assertions, held = [], f"its {setting} lets the test pass while an assertion fails, and here every check counts"
        notes.add(f"Left out the assertions of a test with a {quoted(setting)} that we can't express", record.place)
    for assertion in _flattened(assertions):
        if check := _as_check(assertion, variables):
            checks.setdefault(check[0], []).extend(check[1])
        else:
            kind = assertion.get("type", assertion) if isinstance(assertion, dict) else assertion
            notes.add(f"Left out the assertion {quoted(str(kind))}, which no check here expresses", record.place)
    fields += [("vars", others), *((name, _COMBINED.get(name, list)(values)) for name, values in checks.items())]
    asserts = any(name == "assert" or name.lower().startswith("__expected") for name in record.names)
    for first in questions:
        names, values = zip(*first, *fields, strict=True)
        yield RawRow(record.place, names, values, ASSERTED if asserts else frozenset(), held)


_COMBINED: dict[str, Any] = {
    "rubric": "\n".join,
    "reference_answer": "\n".join,
    "max_latency_ms": min,
    "must_abstain": any,
}


def _question_among(names: tuple[str, ...]) -> str:
    if "query" in (roles := columns.roles(names)):
        return names[roles.index("query")]
    if len(names) == 1:
        return names[0]
    raise BadValue("", f"no variable could be the query. Found: {listed(names)}. Name one “query” or “question”.")


def _from_metadata(key: str, value: Any) -> tuple[str, Any]:
    return (key if key in ("tags", "category") else f"metadata.{key}"), value


def _from_cell(text: str) -> dict[str, Any]:
    found = _IN_CELL.fullmatch(text)
    # A lone word, such as "cost", is more likely an answer than an assertion with nothing to compare.
    if not found or (text.isalpha() and text != "moderation"):
        return {"type": "equals", "value": text}
    kind, threshold, value = found.groups()
    return {"type": kind, "threshold": threshold or value, "value": (value or "").strip()}


def _flattened(assertions: list[Any]) -> Iterator[Any]:
    for assertion in assertions:
        is_set = isinstance(assertion, dict) and assertion.get("type") == "assert-set"
        if is_set and isinstance(assertion.get("assert"), list) and _needs_all(assertion["assert"], assertion):
            yield from _flattened(assertion["assert"])
        else:
            yield assertion


def _needs_all(assertions: list[Any], scoring: dict[str, Any]) -> bool:
    """Whether one failed assertion fails the whole. With a threshold, promptfoo asks only for that weighted share."""
    if "assertScoringFunction" in scoring:
        return False
    if scoring.get("threshold") is None:
        return True
    try:
        weights = [float(one.get("weight", 1)) if isinstance(one, dict) else 1.0 for one in assertions]
        lightest = min(weight for weight in weights if weight > 0)
        return float(str(scoring["threshold"]).replace(",", ".")) > (sum(weights) - lightest) / sum(weights)
    except (TypeError, ValueError, ZeroDivisionError):
        return False


def _as_check(assertion: Any, variables: dict[str, Any]) -> tuple[str, list[Any]] | None:
    if not isinstance(assertion, dict) or "transform" in assertion or assertion.get("weight") in ("0", "0.0"):
        return None
    kind, value = str(assertion.get("type")).replace("icontains", "contains"), assertion.get("value")
    if kind == "is-refusal":
        return "must_abstain", [True]
    if kind == "is-json":
        # With a value it is a JSON Schema, and leaving that out would pass answers that promptfoo fails.
        return None if value else ("python_checks", ["is_json"])
    if kind in PATTERNS or kind.removeprefix("not-") in PATTERNS:
        return _as_pattern(kind, _filled_in(value, variables, strip=False))
    if kind == "latency":
        limit = str(assertion.get("threshold")).strip()
        return ("max_latency_ms", [int(limit)]) if re.fullmatch(r"[1-9]\d{0,8}", limit) else None
    if isinstance(value, str) and kind.endswith(("-all", "-any")):
        # Variables go in first, since one of them may hold the whole list.
        items = _ITEM.findall(_filled_in(value, variables)[:20_000])
        value = [in_quotes.replace('\\"', '"') or bare.strip() for in_quotes, bare in items]
    texts = [_filled_in(text, variables) for text in (value if isinstance(value, list) else [value])]
    field = FIELDS.get(kind)
    if not field or not texts or not all(texts):
        return None
    if field.endswith("_facts") and not all(map(facts.is_checkable, texts)):
        return None
    return field, [texts] if kind == "contains-any" else texts


def _as_pattern(kind: str, text: str) -> tuple[str, list[Any]] | None:
    """None for what only JavaScript's engine has, such as lookaround."""
    around, is_pattern = PATTERNS.get(kind) or PATTERNS[kind.removeprefix("not-")]
    pattern = around.format(text if is_pattern else _SPECIAL.sub(r"\\\g<0>", text))
    try:
        compile_pattern(pattern)
    except ValueError:
        return None
    field = "must_not_match" if kind.startswith("not-") else "must_match"
    return (field, [pattern]) if text.strip() and len(pattern) <= MAX_FACT_CHARS else None


def _filled_in(text: Any, variables: dict[str, Any], *, strip: bool = True) -> str:
    """The text with its {{variables}} put in, or nothing if it takes more than that to know it."""

    def value(found: re.Match[str]) -> str:
        given = variables.get(found[1])
        return given if isinstance(given, str) and len(given) <= 20_000 else found[0]

    filled = _PLACEHOLDER.sub(value, text, count=20) if isinstance(text, str) else ""
    filled = filled.strip() if strip else filled
    return "" if "{{" in filled or "{%" in filled or filled.startswith(("file://", "package:")) else filled
