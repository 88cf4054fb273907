"""Compare a value in an answer with the one that a fact expects."""

import re
from functools import lru_cache

from facts.quantities import Quantity, agrees, same_amount, within
from facts.tokens import CODE, Token

_TWINS_MAY_DIFFER = 0.1


def is_same(expected: Token, given: Token) -> bool:
    if expected.quantity is None or given.quantity is None:
        return expected.key in (given.key, given.code)
    if _is_other_version(expected, given):
        return False
    if expected.twin is None and given.twin is None:
        return agrees(expected.quantity, given.quantity) or _is_year_in(expected.quantity, given.quantity)
    pairs = [(a, b) for a in _both(expected) for b in _both(given)]
    # Where both use a unit, that figure decides, whatever stands in brackets.
    return any(agrees(a, b) for a, b in [(a, b) for a, b in pairs if a.unit is b.unit] or pairs)


def is_alike(expected: Token, given: Token) -> bool:
    """Whether the given value could stand in the expected one's place: another torque, count or fault code."""
    if expected.quantity is None or given.quantity is None:
        code = given.word if given.kind is CODE else given.code
        return expected.kind is CODE and _shape(expected.word) == _shape(code)
    ours, theirs = expected.quantity, given.quantity
    if ours.dimension != theirs.dimension:
        return bool(ours.unit and theirs.unit) and theirs.dimension != "angle" and ours.value == theirs.value
    return ours.unit is not None or (ours.value < 1000) == (theirs.value < 1000)


def overlaps(expected: Token, given: Token) -> bool:
    """Whether one is a range that holds the other, a single value."""
    ours, theirs = expected.quantity, given.quantity
    if ours is None or theirs is None or (ours.ends[0] < ours.ends[1] and theirs.ends[0] < theirs.ends[1]):
        return False
    return (within(ours, theirs) or within(theirs, ours)) and not _is_other_version(expected, given)


def lacks_unit(expected: Token, given: Token) -> bool:
    ours, theirs = expected.quantity, given.quantity
    if ours is None or theirs is None or ours.unit is None or ours.ends != theirs.ends:
        return False
    return theirs.unit is None or (theirs.dimension, ours.dimension) == ("angle", "temperature")


def gives_both_ends(expected: Token, given: Token, others: list[Token]) -> bool:
    """Whether a range is given as a minimum and a maximum."""
    ours = expected.quantity
    if ours is None or ours.high is None or not given.bound:
        return False
    ends = {"min": ours.value, "max": ours.high}
    found = [
        t for t in others if t.bound and t.quantity and same_amount(ends[t.bound], ours, t.quantity.value, t.quantity)
    ]
    return given in found and len({token.bound for token in found}) == 2


def end_of(expected: Token, given: Token) -> str:
    """Which end of a given range a single value is: "min", "max" or neither."""
    ours, theirs = expected.quantity, given.quantity
    if not (ours and theirs) or ours.ends[0] < ours.ends[1] or theirs.high is None:
        return ""
    ends = {"min": theirs.value, "max": theirs.high}
    return next((name for name, end in ends.items() if same_amount(ours.value, ours, end, theirs)), "")


def twins_disagree(given: Token) -> bool:
    first, second = given.quantity, given.twin
    if not (first and second and first.unit and second.unit):
        return False
    gap = abs(first.unit.convert(first.value, second.unit) - second.value)
    return gap > max(_TWINS_MAY_DIFFER * abs(second.value), second.step * 2)


def _is_other_version(expected: Token, given: Token) -> bool:
    """Version 2.10 is not 2.1, though 2.0 is 2."""
    ours, theirs = expected.quantity, given.quantity
    if not (ours and theirs and (expected.is_version or given.is_version)):
        return False
    return ours.step != theirs.step and ours.value == theirs.value and ours.value % 1 > 0


def _is_year_in(year: Quantity, years: Quantity) -> bool:
    """Both years of "built from 1994 to 1998" are named, not merely spanned."""
    plain = not (year.unit or years.unit or year.high)
    return plain and year.value in years.ends and all(1000 < end < 2100 and end % 50 for end in years.ends)


def _both(token: Token) -> list[Quantity]:
    return [quantity for quantity in (token.quantity, token.twin) if quantity]


@lru_cache(maxsize=4096)
def _shape(code: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[a-z]+", "a", code)).replace("+", "-")
