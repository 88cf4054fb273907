"""Makes a golden file into pytest tests, one a query. It is registered as a plug-in once a test has the mark."""

import asyncio
import inspect
import os
import re
import time
import unicodedata
import warnings
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from planara_eval.python.client import as_json, function_host, request
from planara_eval.python.grading import Grade

USAGE = 'Write @pytest.mark.planara("golden.csv") above def test_assistant(golden): golden.check(ask)'
ID_CHARS = 70

Json = dict[str, Any]
# One loop for every call, since an async client is tied to the loop that first used it.
_runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)


class GoldenFileWarning(UserWarning):
    """What an import would note, such as a column that was ignored."""


@dataclass(repr=False)
class GoldenQuery:
    """A test's `golden` argument."""

    # The file and row.
    place: str
    # As in a line of JSON Lines.
    fields: Json
    _held: str = ""
    was_checked: bool = field(default=False, init=False)

    def check(self, ask: Callable[..., Any]) -> Grade:
        """Asks `ask(query, *, history, vars)`, sync or async, and fails the test unless the answer passes."""
        __tracebackhide__ = True
        calls: list[Json] = []
        while isinstance(step := self._next_step(ask, calls), dict):
            started = time.perf_counter()
            returned = ask(step.pop("query"), **step)
            if inspect.isawaitable(returned) or inspect.isasyncgen(returned):
                returned = _wait_for(function_host().awaited(returned))
            calls.append(_call(returned, started))
        return step

    async def acheck(self, ask: Callable[..., Any]) -> Grade:
        """`check` for an async test, whose fixtures are tied to its loop."""
        __tracebackhide__ = True
        calls: list[Json] = []
        while isinstance(step := self._next_step(ask, calls), dict):
            started = time.perf_counter()
            returned = ask(step.pop("query"), **step)
            if inspect.isawaitable(returned) or inspect.isasyncgen(returned):
                returned = await function_host().awaited(returned)
            calls.append(_call(returned, started))
        return step

    def _next_step(self, ask: Callable[..., Any], calls: list[Json]) -> Json | Grade:
        """The arguments of the next call, or a grade that passed."""
        __tracebackhide__ = True
        self.was_checked = True
        taken = _keywords_of(ask)
        step = request("next_step", fields=self.fields, held=self._held, calls=calls)
        if "grade" in step:
            if not (graded := Grade.from_json(step["grade"])):
                pytest.fail(f"{graded}\n  from {self.place}", pytrace=False)
            return graded
        if step["ask"]["history"] and "history" not in taken:
            pytest.fail(f"{self.place} is a follow-up. Give the function a `history` parameter.", pytrace=False)
        return {name: step["ask"][name] for name in ("query", *taken)}

    def __repr__(self) -> str:
        return f"<{self.place}>"


def parametrize(metafunc: pytest.Metafunc, mark: pytest.Mark) -> None:
    test = metafunc.definition
    if len(mark.args) != 1 or mark.kwargs or not isinstance(mark.args[0], str | os.PathLike):
        raise pytest.Collector.CollectError(f"{test.name}: the mark takes one file. {USAGE}")
    if "golden" not in metafunc.fixturenames:
        raise pytest.Collector.CollectError(f"{test.name} has no `golden` argument. {USAGE}")
    path = test.path.parent / mark.args[0]
    try:
        found = request("read_queries", path=str(path))
    except ValueError as error:
        raise pytest.Collector.CollectError(str(error)) from None
    if all(row["fields"].get("status") in ("pending", "retired") for row in found["queries"]):
        raise pytest.Collector.CollectError(f"{path.name} has only pending and retired queries, so nothing would run.")
    for note in found["notes"]:
        warnings.warn_explicit(note, GoldenFileWarning, str(path), 0)
    metafunc.parametrize("golden", [_parameter(row, path) for row in found["queries"]])


def pytest_itemcollected(item: pytest.Item) -> None:
    if golden := _query_of(item):
        item.extra_keyword_matches.update(golden.fields.get("tags", ()))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """A test that forgets to check, or to await, must not pass."""
    __tracebackhide__ = True
    if golden := _query_of(item):
        golden.was_checked = False
    yield
    if golden and not golden.was_checked:
        pytest.fail("The test never called golden.check(ask), or never awaited golden.acheck(ask).", pytrace=False)


def pytest_unconfigure() -> None:
    global _runner
    _runner.close()
    # pytest may be run again in this process.
    _runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)


def _parameter(row: Json, path: Path) -> Any:
    fields = row["fields"]
    marks = []
    if (status := fields.get("status")) in ("pending", "retired"):
        marks.append(pytest.mark.skip(reason=f"the query is {status}"))
    elif status == "trial":
        marks.append(pytest.mark.xfail(reason="the query is on trial", strict=False))
    # With no spaces or brackets, an id can be given to -k and pasted into a shell.
    # pytest would show “öl” as \xf6l, so accents are dropped.
    words = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", fields.get("id") or row["title"].lower()))
    words = unicodedata.normalize("NFC", words)
    name = re.sub(r"[^\w.-]+", "-", words).strip("-.")[:ID_CHARS].rstrip("-") or row["place"].replace(" ", "-")
    return pytest.param(GoldenQuery(f"{path.name}, {row['place']}", fields, row["held"]), id=name, marks=marks)


def _query_of(item: pytest.Item) -> GoldenQuery | None:
    given = item.callspec.params.get("golden") if hasattr(item, "callspec") else None
    return given if isinstance(given, GoldenQuery) else None


def _keywords_of(ask: Callable[..., Any]) -> list[str]:
    __tracebackhide__ = True
    if not callable(ask):
        pytest.fail(f"golden.check takes your function, not a {type(ask).__name__}. {USAGE}", pytrace=False)
    try:
        return function_host().keywords_of(ask)
    except function_host().Unusable as error:
        why = str(error)
    pytest.fail(f"The function can't be used. {why}", pytrace=False)


def _call(returned: Any, started: float) -> Json:
    returned = "".join(returned) if isinstance(returned, Generator) else returned
    return {"latency_ms": round((time.perf_counter() - started) * 1000), "returned": as_json(returned)}


def _wait_for(waiting: Coroutine[Any, Any, Any]) -> Any:
    __tracebackhide__ = True
    if not _has_running_loop():
        return _runner.run(waiting)
    # A loop already runs in this thread, as under Playwright or in an async test.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_runner.run, waiting).result()


def _has_running_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
