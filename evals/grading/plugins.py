"""Checks written in Python. A query can name only those that the operator installed under the entry point group."""

import copy
import inspect
import json
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from core.text import one_line, storable
from evals.domain.attempts import Check, Dimension
from evals.domain.replies import Message, Source
from evals.domain.spec import PythonCheck, digest
from evals.grading.answer import Answer

logger = logging.getLogger(__name__)

GROUP = "planara_eval.checks"
TIMEOUT_S = 30.0


@dataclass(frozen=True, slots=True)
class CheckedAnswer:
    """A check's first argument. All of it is stored, so an old answer can be graded again."""

    text: str
    query: str
    history: tuple[Message, ...]
    vars: dict[str, Any]
    sources: tuple[Source, ...]


class Unusable(ValueError):
    """The check gives no verdict. The message is fit for a tenant to read."""


def is_json(answer: CheckedAnswer) -> tuple[bool, str]:
    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not a JSON value")

    try:
        json.loads(answer.text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        return False, f"the answer is not JSON: {error}"
    return True, "the answer is JSON"


BUILT_IN: dict[str, Callable[..., Any]] = {"is_json": is_json}


def python_checks(answer: Answer) -> Iterator[Check]:
    spec, reply = answer.spec, answer.reply
    for wanted in spec.python_checks:
        given = CheckedAnswer(reply.answer, spec.query, reply.earlier or spec.messages, spec.vars, reply.sources)
        passed: bool | None
        try:
            passed, reason = _verdict(wanted, given)
        except Unusable as error:
            passed, reason = None, str(error)
        yield Check("python", Dimension.CUSTOM, str(wanted), passed, reason)


def function_for(wanted: PythonCheck) -> Callable[..., Any]:
    """Raises `Unusable` if it isn't installed, or doesn't take these arguments."""
    function = BUILT_IN.get(wanted.name) or _load(wanted.name)
    try:
        inspect.signature(function).bind(None, **wanted.args)
    except (TypeError, ValueError) as error:
        raise Unusable(f"The check {wanted.name} can't be called so: {one_line(str(error))}.") from None
    return function


def signature() -> str:
    """Changes when a package of checks is installed, upgraded or removed. Blank if there is none."""
    versions = sorted((one.name, one.value, one.dist.version if one.dist else "") for one in installed())
    return digest(versions)[:8] if versions else ""


@cache
def installed() -> tuple[EntryPoint, ...]:
    return tuple(entry_points(group=GROUP))


def _load(name: str) -> Callable[..., Any]:
    found = {one.value: one for one in installed() if one.name == name}
    if not found:
        known = ", ".join(sorted({*BUILT_IN, *(one.name for one in installed())}))
        raise Unusable(f"No check named {name} is installed (these are: {known}). Ask the operator to install it.")
    if len(found) > 1:
        raise Unusable(f"Two packages install a check named {name}. Ask the operator to remove one.")
    try:
        return found.popitem()[1].load()
    except (Exception, SystemExit) as error:
        raise _crash(name, "could not be loaded", error) from None


def _verdict(wanted: PythonCheck, given: CheckedAnswer) -> tuple[bool, str]:
    function, call = function_for(wanted), Future[Any]()
    # Copied, so that a check which changes its arguments can't change the query.
    answer, arguments = copy.deepcopy((given, wanted.args))

    def run() -> None:
        try:
            call.set_result(function(answer, **arguments))
        except BaseException as error:
            call.set_exception(error)

    # A daemon, so that a check which hangs holds up neither the run nor the process's exit.
    threading.Thread(target=run, daemon=True).start()
    if not wait([call], TIMEOUT_S).done:
        raise Unusable(f"The check {wanted.name} gave no verdict within {TIMEOUT_S:g} s.")
    if crash := call.exception():
        raise _crash(wanted.name, "crashed", crash)
    match call.result():
        case bool(passed):
            return passed, "it passed" if passed else "it failed"
        case (bool(passed), str(reason)):
            return passed, one_line(storable(reason), 500)
        case other:
            raise Unusable(
                f"The check {wanted.name} returned {type(other).__name__}. It must return True or False, "
                "alone or with a reason."
            )


def _crash(name: str, what: str, error: BaseException) -> Unusable:
    """The exception's text is only logged: it may hold the operator's paths or keys."""
    logger.error("The check %s %s", name, what, exc_info=error)
    return Unusable(f"The check {name} {what} ({type(error).__name__}). The server's log has the details.")
