"""The grader's process. It reads requests and writes results as lines of JSON, and keeps nothing between them."""

import asyncio
import difflib
import json
import math
import os
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from core.errors import Refused, explain
from core.parsing import read_file
from core.text import one_line, storable
from evals.domain.attempts import Attempt, Check
from evals.domain.conditions import evaluate_conditions
from evals.domain.replies import Question, Reply, Source
from evals.domain.spec import CHECKS, QuerySpec
from evals.grading import checks
from evals.queries.formats.base import Notes
from evals.queries.formats.rows import STATED_FIELDS, read_field, read_rows
from evals.reports.answers import answer_line
from evals.runs.asking import ask_query
from evals.targets.functions import arguments_for, reply_from
from evals.targets.sources import read_passages, read_sources
from facts.entailment import Entail

Json = dict[str, Any]

# A scenario is a conversation, so it has no one answer to grade.
KEYWORDS = sorted(QuerySpec.model_fields.keys() - {"scenario"} | {"sources", "context", "latency_ms", "confidence"})
ANSWER_CHARS_SHOWN, SOURCES_SHOWN = 2000, 10


class WrongArgument(Exception):
    """The caller gets it as a TypeError, and `Refused` as a ValueError."""


def grade(fields: Json, given: Json) -> Json:
    spec = _spec(fields)
    latency_ms, confidence = _number(given, "latency_ms", math.inf), _number(given, "confidence", 1)
    reply = Reply(
        answer=storable(given["answer"]),
        sources=_sources(given, "sources", read_sources) or _sources(given, "context", read_passages),
        latency_ms=None if latency_ms is None else round(latency_ms),
        confidence=confidence,
        conditions=evaluate_conditions(spec.reply_conditions, given),
        error="" if given["answer"].strip() else "The answer is blank.",
    )
    return _result(spec, _graded(spec, reply))


def read_queries(path: str) -> Json:
    notes = Notes()
    try:
        rows = read_rows(read_file(Path(path)), filename=Path(path).name, notes=notes)
    except Refused as error:
        raise Refused(str(error).removeprefix("Nothing was imported.\n")) from None
    queries = [
        {"place": row.place, "title": row.spec.title, "fields": row.spec.as_json(), "held": row.held} for row in rows
    ]
    return {"queries": queries, "notes": notes.lines()}


def next_step(fields: Json, held: str, calls: list[Json]) -> Json:
    """Plays a query's conversation with the function's results so far. Gives the next question, or the grade."""
    spec = QuerySpec.model_validate(fields)
    if not fields.keys() & CHECKS:
        why = f"{held}. Remove that setting" if held else "it has no checks. Add expected_facts or a reference_answer"
        return {"grade": _result(spec, Attempt(Reply(error=f"The query can't be graded: {why}.")))}
    try:
        reply = asyncio.run(ask_query(_Replay(calls), spec))
    except _NotAskedYet as waiting:
        return {"ask": waiting.args[0]}
    return {"grade": _result(spec, _graded(spec, reply))}


ACTIONS: dict[str, Callable[..., Json]] = {"grade": grade, "read_queries": read_queries, "next_step": next_step}


def serve() -> None:
    requests, results = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    # What a library or a team's check prints must not be taken for a result.
    os.dup2(2, 1)
    for arguments in map(json.loads, requests):
        message: Json
        try:
            message = {"result": ACTIONS[arguments.pop("action")](**arguments)}
        except (WrongArgument, Refused) as error:
            message = {"kind": "ValueError" if isinstance(error, Refused) else "TypeError", "error": str(error)}
        except Exception:
            message = {"kind": "RuntimeError", "error": f"The grader failed.\n{traceback.format_exc()}"}
        print(json.dumps(message), file=results, flush=True)


class _NotAskedYet(Exception):
    pass


class _Replay:
    """An `Assistant` that gives the results of the calls that the test has made."""

    concurrency = 1

    def __init__(self, calls: list[Json]) -> None:
        self._calls = iter(calls)

    async def ask(self, question: Question) -> Reply:
        if not (call := next(self._calls, None)):
            raise _NotAskedYet(arguments_for(question))
        conditions = evaluate_conditions(question.conditions, call["returned"])
        return replace(reply_from(call["returned"]), latency_ms=call["latency_ms"], conditions=conditions)

    def give_another_chance(self) -> None:
        pass


def _graded(spec: QuerySpec, reply: Reply) -> Attempt:
    attempt = checks.grade(spec, reply)
    return checks.grade(spec, reply, _model()) if attempt.needs_model else attempt


@cache
def _model() -> Entail:
    """These imports take longer than all the rest, and the rules settle many answers without them."""
    from django.conf import settings

    from integrations.entailment import client
    from planara_eval.database.server import cache_folder

    name = os.environ.get("PLANARA_ENTAILMENT_MODEL", "").strip()
    settings.configure(PLANARA_ENTAILMENT_MODEL=name, PLANARA_MODEL_CACHE=cache_folder() / "models")
    return lru_cache(maxsize=4096)(client.entail)


def _spec(fields: Json) -> QuerySpec:
    for name in sorted(fields.keys() - KEYWORDS):
        close = difflib.get_close_matches(name, KEYWORDS, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"It takes: {', '.join(KEYWORDS)}."
        raise WrongArgument(f"grade() has no keyword {name!r}. {advice}")
    has_query = fields["query"] not in ("", None)
    try:
        spec = QuerySpec.model_validate(fields if has_query else fields | {"query": "?"})
    except ValidationError as error:
        raise _bad_field(error) from None
    for name in STATED_FIELDS:
        try:
            read_field(spec.as_json().get(name, []), name)
        except ValueError as error:
            raise Refused(f"{name}: {error}") from None
    if not spec.as_json().keys() & CHECKS:
        raise Refused("grade() has nothing to check. Give it expected_facts, a reference_answer or another check.")
    return spec if has_query else spec.model_copy(update={"query": ""})


def _bad_field(error: ValidationError) -> Exception:
    problem = error.errors()[0]
    if not problem["loc"]:
        return Refused(f"{explain(error)}.")
    name, *inner = problem["loc"]
    place = f"{name}{''.join(f'[{part}]' for part in inner if isinstance(part, int))}"
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    kind = WrongArgument if problem["type"].endswith(("_type", "_parsing")) else Refused
    return kind(f"{place}: {message.rstrip('.')}. It was given {one_line(repr(problem['input']), 80)}.")


def _number(given: Json, name: str, most: float) -> float | None:
    if (value := given[name]) is None:
        return None
    if type(value) not in (int, float):
        raise WrongArgument(f"{name} must be a number, not {one_line(repr(value), 80)}.")
    if not (0 <= value <= most and math.isfinite(value)):
        raise Refused(f"{name} must be {'from 0 to 1' if most == 1 else '0 or more'}, not {value}.")
    return value


def _sources(given: Json, name: str, read: Callable[..., tuple[Source, ...]]) -> tuple[Source, ...]:
    """A run leaves out a source that it can't read. Here the caller can mend it."""
    found = given[name]
    for place, item in enumerate(found if isinstance(found, list) else [found] * (found is not None)):
        if not read([item], storable):
            shown = one_line(repr(item), 80)
            raise WrongArgument(f"{name}[{place}] must be a text, or have an id, title or text. It is {shown}.")
    return read(found, storable) if found is not None else ()


def _result(spec: QuerySpec, attempt: Attempt) -> Json:
    answer = attempt.reply.answer
    listed = [_check(check, answer) for check in attempt.checks]
    report = _report(spec, attempt, listed)
    return {"outcome": attempt.outcome, "checks": listed, "answer": answer, "error": attempt.error, "report": report}


def _check(check: Check, answer: str) -> Json:
    return {
        "kind": check.kind,
        "expected": check.expected,
        "outcome": check.outcome if check.measured else "not_measured",
        # A run's reason advises a chat model, which is not used here.
        "reason": "a rubric needs the judge, which only a run has" if check.kind == "rubric" else check.reason,
        "reader": check.reader,
        "quote": answer[slice(*check.span)] if check.span else "",
        "span": check.span,
    }


def _report(spec: QuerySpec, attempt: Attempt, listed: list[Json]) -> str:
    reply = attempt.reply
    passed = sum(check["outcome"] == "passed" for check in listed)
    lines = [f"{attempt.outcome}: {one_line(reply.error, 1000) or f'{passed} of {len(listed)} checks passed'}"]
    lines += [f"  {one.role}: {one_line(one.content, 300)}" for one in reply.earlier or spec.messages]
    for turn in reply.turns[:-1]:
        lines += [f"  user: {one_line(turn.sent, 300)}", f"  assistant: {one_line(turn.answer, 300)}"]
    named = (one_line(source.name or source.text, 60) for source in reply.sources[:SOURCES_SHOWN])
    parts = {
        "query": one_line(reply.turns[-1].sent if reply.turns else spec.query, 500),
        "answer": answer_line(reply.answer, ANSWER_CHARS_SHOWN),
        "sources": "; ".join(named),
    }
    lines += [f"  {name}: {text}" for name, text in parts.items() if text]
    for check in sorted(listed, key=lambda check: check["outcome"] == "passed"):
        lines.append(f"  [{check['outcome']}] {check['kind']}: {one_line(check['expected'])}")
        lines.append(f"      {one_line(check['reason'], 1000)} (by the {check['reader']})")
        if check["quote"] and check["quote"] not in check["reason"]:
            lines.append(f"      in the answer: “{one_line(check['quote'])}”")
    return "\n".join(lines)
