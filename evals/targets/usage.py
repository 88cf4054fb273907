"""Reads the token counts that a target reports, and prices them."""

from collections.abc import Mapping
from typing import Any

from evals.domain.replies import Usage
from evals.targets.config import Prices

MAX_TOKENS = 10**9
# The names that providers give the counts, in lower case and without underscores.
_NAMES = {
    "input_tokens": ("inputtokens", "prompttokens", "prompttokencount", "promptevalcount", "input"),
    "output_tokens": ("outputtokens", "completiontokens", "candidatestokencount", "evalcount", "output"),
}


def token_counts(found: Any) -> dict[str, int]:
    """The counts in an object. A list of objects, one for each call to a model, is summed."""
    counts: dict[str, int] = {}
    for call in found if isinstance(found, list) else [found]:
        if isinstance(call, dict):
            fields = {str(key).lower().replace("_", ""): _count(value) for key, value in call.items()}
            for name, spellings in _NAMES.items():
                if (count := next((n for key in spellings if (n := fields.get(key)) is not None), None)) is not None:
                    counts[name] = counts.get(name, 0) + count
    return counts


def priced(counts: Mapping[str, Any], prices: Prices | None) -> Usage | None:
    """There is a cost only if both counts are known: half of one would look like a saving."""
    sent, received = counts.get("input_tokens"), counts.get("output_tokens")
    if sent is None and received is None:
        return None
    if prices is None or sent is None or received is None:
        return Usage(sent, received)
    return Usage(sent, received, (sent * prices.input + received * prices.output) / 1_000_000)


def _count(value: Any) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 10:
        return int(value)
    return int(value) if type(value) in (int, float) and 0 <= value <= MAX_TOKENS else None
