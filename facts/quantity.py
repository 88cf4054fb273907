"""A number or range with its unit, and when two of them are the same."""

import math
from dataclasses import dataclass

from facts.units import Unit, unit_named
from facts.verdicts import Span

# However coarsely it was rounded, a conversion that is further off than this is another value.
_WORST_ROUNDING = 0.055
_ROUND_FIGURE = 0.01  # 60 psi is 413.7 kPa, and manuals print 410
_OUNCE, _FLUID_OUNCE = unit_named("oz"), unit_named("floz")


@dataclass(frozen=True, slots=True)
class Quantity:
    value: float
    unit: Unit | None
    span: Span
    high: float | None = None  # a range runs from value to high
    tolerance: float = 0.0
    step: float = 1.0  # the size of the last digit written

    @property
    def dimension(self) -> str:
        return self.unit.dimension if self.unit else ""

    @property
    def ends(self) -> tuple[float, float]:
        if self.high is not None:
            return self.value, self.high
        return self.value - self.tolerance, self.value + self.tolerance


def agrees(expected: Quantity, given: Quantity) -> bool:
    """An added tolerance doesn't change a value, but one that is expected must be there."""
    if expected.high is None and given.high is None and not expected.tolerance:
        return same_amount(expected.value, expected, given.value, given)
    return all(same_amount(a, expected, b, given) for a, b in zip(expected.ends, given.ends, strict=True))


def within(inner: Quantity, outer: Quantity) -> bool:
    if inner.dimension != outer.dimension:
        return False
    low, high = outer.ends
    ends = [inner.unit.convert(end, outer.unit) if inner.unit and outer.unit else end for end in inner.ends]
    return all(low - 1e-9 <= end <= high + 1e-9 for end in ends)


def same_amount(a: float, expected: Quantity, b: float, given: Quantity) -> bool:
    """Whether `a`, in the unit of `expected`, is `b` in the unit of `given`. Only a conversion may be rounded."""
    ours, theirs = expected.unit, given.unit
    if ours is None or ours is theirs or (ours.dimension == "angle" and given.dimension == "temperature"):
        return _equal(a, b)
    if theirs is _OUNCE and ours.dimension == "volume":
        theirs = _FLUID_OUNCE
    if theirs is None or ours.dimension != theirs.dimension:
        return False
    back, forth = theirs.convert(b, ours), ours.convert(a, theirs)
    if math.isclose(a, back, rel_tol=1e-6, abs_tol=1e-9):
        return True
    if _is_rescaling(ours, theirs):
        return False
    if ours.dimension != "temperature" and abs(back - a) > _WORST_ROUNDING * abs(a):
        return False
    return (
        abs(forth - b) <= given.step * 0.51
        or (abs(back - a) <= expected.step * 0.51 and abs(back - a) <= abs(a) * _WORST_ROUNDING / 2)
        or (b % 5 == 0 and abs(forth - b) <= _ROUND_FIGURE * abs(b))
    )


def _equal(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-12, abs_tol=1e-12)


def _is_rescaling(a: Unit, b: Unit) -> bool:
    """Millimetres to centimetres, or feet to inches, leaves nothing to round."""
    ratio = max(a.size, b.size) / min(a.size, b.size)
    return a.zero == b.zero and math.isclose(ratio, round(ratio), rel_tol=1e-6)
