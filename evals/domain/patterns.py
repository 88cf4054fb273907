"""A tenant's regular expressions. RE2 matches them in time that is linear in the answer's length."""

from functools import lru_cache
from typing import Any

import re2

from core.text import one_line

# The time for each character grows with the compiled pattern, so that is limited too.
MAX_INSTRUCTIONS = 10_000

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 2 * 2**20


@lru_cache(maxsize=128)
def compile_pattern(pattern: str) -> Any:
    """Raises ValueError."""
    shown = f"“{one_line(pattern, 80)}”"
    try:
        compiled = re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        said = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise ValueError(
            f"{shown} is not a valid pattern ({one_line(said, 80)}). RE2 has no lookaround or backreferences"
        ) from None
    if compiled.programsize > MAX_INSTRUCTIONS:
        raise ValueError(f"{shown} is too large a pattern. Lower its repeat counts")
    return compiled
