"""The process in which a team's Python function runs. It reads questions and writes results, as lines of JSON.

It runs as a script and imports nothing of ours, so the team's code may have its own `core`, `evals` or Django project.
"""

import asyncio
import dataclasses
import importlib
import inspect
import json
import os
import runpy
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

KEYWORDS = ("history", "vars")


class Unusable(Exception):
    """The name leads to no function that can take a query."""


def load(name: str) -> Callable[..., Any]:
    """`MODULE:NAME` or `FILE.py:NAME`, found from the current directory."""
    place, _, attribute = name.rpartition(":")
    if not place or not attribute:
        raise Unusable("Write it as MODULE:NAME, such as my_app.rag:ask.")
    folders = [Path.cwd()]
    if place.endswith(".py"):
        if not Path(place).is_file():
            raise Unusable(f"There is no file {place} in {Path.cwd()}.")
        folders, place = [Path(place).resolve().parent, *folders], Path(place).stem
    sys.path[:0] = map(str, folders)
    runpy.run_path(str(Path(__file__).parents[2] / "planara_eval/package_names.py"))["prefer_team_packages"]()
    try:
        found: Any = importlib.import_module(place)
    except ModuleNotFoundError as error:
        if f"{place}.".startswith(f"{error.name}."):
            raise Unusable(f"There is no module {place} in {Path.cwd()}, or among the installed packages.") from None
        raise
    for part in attribute.split("."):
        if not hasattr(found, part):
            known = [key for key, value in inspect.getmembers(found, inspect.isroutine) if not key.startswith("_")]
            raise Unusable(f"{place} has no {attribute}. Its functions are: {', '.join(known[:20]) or 'none'}.")
        found = getattr(found, part)
    if not callable(found):
        raise Unusable(f"{attribute} is a {type(found).__name__}, not a function.")
    return found


def keywords_of(function: Callable[..., Any]) -> list[str]:
    """Those of `KEYWORDS` that the function takes."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return []
    takes_any = any(one.kind is one.VAR_KEYWORD for one in signature.parameters.values())
    taken = [name for name in KEYWORDS if takes_any or name in signature.parameters]
    try:
        signature.bind("", **dict.fromkeys(taken))
    except TypeError as error:
        raise Unusable(f"It can't be called as ask(query, *, history, vars): {error}.") from None
    return taken


def describe(error: BaseException) -> str:
    """Such as "KeyError: 'model' (rag.py, line 12)", with the team's own line where there is one."""
    frames = [one for one in traceback.extract_tb(error.__traceback__) if one.filename != __file__]
    frames = [one for one in frames if one.filename.endswith(".py") and "importlib" not in one.filename]
    own = [one for one in frames if Path(one.filename).is_relative_to(Path.cwd()) and "-packages" not in one.filename]
    place = next((f" ({Path(one.filename).name}, line {one.lineno})" for one in reversed(own or frames)), "")
    return f"{type(error).__name__}: {str(error)[:500]}".removesuffix(": ") + place


class Host:
    def __init__(self, function: Callable[..., Any], results: TextIO) -> None:
        self._function = function
        self._results = results
        self._shown: set[str] = set()
        self.keywords = keywords_of(function)
        self.is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))

    def serve(self, questions: TextIO) -> None:
        # One loop for every call, since an async client is tied to the loop that first used it.
        with asyncio.Runner() as runner:
            if self.is_async:
                runner.run(self._serve_side_by_side(questions))
                return
            # In the thread that imported it and outside any loop, as a script would call it.
            for asked in map(json.loads, questions):
                started = time.perf_counter()
                try:
                    returned = self._call(asked)
                    if inspect.isawaitable(returned) or inspect.isasyncgen(returned):
                        returned = runner.run(awaited(returned))
                    self._answer(asked, returned, started)
                except (Exception, SystemExit) as error:
                    self._fail(asked, error)

    async def _serve_side_by_side(self, questions: TextIO) -> None:
        async def answer(asked: dict[str, Any]) -> None:
            started = time.perf_counter()
            try:
                self._answer(asked, await awaited(self._call(asked)), started)
            except (Exception, SystemExit) as error:
                self._fail(asked, error)

        tasks = set()
        while line := await asyncio.to_thread(questions.readline):
            tasks.add(task := asyncio.create_task(answer(json.loads(line))))
            task.add_done_callback(tasks.discard)

    def _call(self, asked: dict[str, Any]) -> Any:
        return self._function(asked["query"], **{name: asked[name] for name in self.keywords})

    def _answer(self, asked: dict[str, Any], returned: Any, started: float) -> None:
        returned = "".join(map(str, returned)) if inspect.isgenerator(returned) else returned
        latency_ms = round((time.perf_counter() - started) * 1000)
        _write(self._results, id=asked["id"], returned=returned, latency_ms=latency_ms)

    def _fail(self, asked: dict[str, Any], error: BaseException) -> None:
        if (described := describe(error)) not in self._shown and len(self._shown) < 3:
            self._shown.add(described)
            traceback.print_exception(error)
        _write(self._results, id=asked["id"], error=f"The function raised {described}")


async def awaited(returned: Any) -> Any:
    return "".join([str(piece) async for piece in returned]) if inspect.isasyncgen(returned) else await returned


def plain(value: Any) -> Any:
    """For JSON: an object such as a framework's document, as its public fields."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset | Iterator):
        return list(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "keys"):
        return dict(value)
    return {key: part for key, part in getattr(value, "__dict__", {}).items() if key[0] != "_"} or str(value)


def _write(results: TextIO, **message: Any) -> None:
    results.write(json.dumps(message, default=plain, skipkeys=True) + "\n")
    results.flush()


def main(name: str) -> None:
    questions, results = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    # Whatever the function prints, even from C or a subprocess, goes to standard error.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        host = Host(load(name), results)
    except Unusable as error:
        _write(results, error=str(error))
    except (Exception, SystemExit) as error:
        _write(results, error=f"Importing it raised {describe(error)}")
    else:
        _write(results, is_async=host.is_async, keywords=host.keywords)
        host.serve(questions)


if __name__ == "__main__":
    main(sys.argv.pop())
