"""Lays out a line chart in percentages of its box, for a template to draw as SVG."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

Values = Sequence[float | None]


@dataclass(frozen=True)
class Line:
    name: str
    path: str


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[Line]
    # Height and label of each rule.
    ticks: list[tuple[float, str]]
    # For each column, the first figure's height (None at a gap) and all its figures in words.
    points: list[tuple[float | None, str]]


def across(index: int, count: int) -> float:
    """The middle of a run's column."""
    return round((index + 0.5) / count * 100, 2)


def chart(
    title: str,
    series: Mapping[str, Values],
    *,
    shown: Callable[[float], str],
    least_step: float,
    apart: Container[int] = (),
) -> Chart:
    """`least_step` keeps a steady figure's noise from filling the box. Lines pass over the columns in `apart`."""
    given = [value for values in series.values() for value in values if value is not None]
    if not given:
        return Chart(title, [], [], [])
    rules = _rules(min(given), max(given), least_step)

    def height(value: float) -> float:
        return round((rules[-1] - value) / (rules[-1] - rules[0]) * 100, 2)

    points = [
        (
            None if values[0] is None else height(values[0]),
            ", ".join(f"{name} {shown(v)}" for name, v in zip(series, values, strict=True) if v is not None),
        )
        for values in zip(*series.values(), strict=True)
    ]
    lines = [Line(name, _path(values, height, apart)) for name, values in series.items()]
    return Chart(title, lines, [(height(rule), shown(rule)) for rule in rules], points)


def _rules(low: float, high: float, least_step: float) -> list[float]:
    """A few round values that span the data."""
    rough = max(high / 4 - low / 4, least_step, abs(high) * 1e-6)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    # Room is made below, so that a pass rate never gets a rule above 100%.
    first = min(first, last - 2) if low < 0 else max(0, min(first, last - 2))
    return [step * number for number in range(first, max(last, first + 2) + 1)]


def _path(values: Values, height: Callable[[float], float], apart: Container[int]) -> str:
    """A run with no such figure leaves a gap."""
    stretches, joined = [], [point for point in enumerate(values) if point[0] not in apart]
    for _, stretch in groupby(joined, key=lambda point: point[1] is None):
        if corners := [f"{across(n, len(values))},{height(value)}" for n, value in stretch if value is not None]:
            stretches.append(f"M{'L'.join(corners)}h0")
    return "".join(stretches)
