"""The error whose message is shown to the user, and the exit codes of commands."""

from enum import IntEnum

from pydantic import ValidationError


class Refused(Exception):
    """What was asked can't be done. The message says what was wrong, where, and what to do next."""


class ExitCode(IntEnum):
    OK = 0
    REFUSED = 1
    USAGE = 2
    WORSE = 3
    COULD_NOT_TELL = 4


def explain(error: ValidationError) -> str:
    return "; ".join(f"{place}: {message}" if place else message for place, message in problems(error))


def problems(error: ValidationError) -> list[tuple[str, str]]:
    """Each field at fault and what is wrong with it, without the values given: they may be secrets."""
    found = []
    for problem in error.errors(include_input=False, include_url=False):
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
        message = "is not a known key" if problem["type"] == "extra_forbidden" else problem["msg"]
        found.append((place, message.removeprefix("Value error, ")))
    return found
