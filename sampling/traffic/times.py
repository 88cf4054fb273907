"""Reads the times in a file of turns, as programs and spreadsheets write them. It never guesses day and month."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import parser
from pydantic import TypeAdapter

# What a time means if the day comes first (True), and if the month does. A reading that is no date is left out.
Readings = dict[bool, datetime]
EITHER = frozenset({True, False})

_ISO = TypeAdapter(datetime)
# A date in a cell that has lost its format: the days since this one.
_SERIAL, _SERIAL_START = re.compile(r"\d{5}(?:[.,]\d+)?"), datetime(1899, 12, 30, tzinfo=UTC)
_UNSEPARATED = re.compile(r"20\d{10}(?:\d\d)?")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?) ?([-/. ]) ?(\d\d?) ?\2 ?(\d{4}|\d\d)(?![\d:])")
_OFFSET_FROM_UTC = re.compile(r"(?:UTC|GMT) ?(?=[+-]\d)")
_TWO_DAYS = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC)
_ADVICE = "Write it as 2026-03-01 09:30, with an offset such as +01:00 unless it is UTC."


def readings_of(text: str) -> Readings:
    """Raises ValueError, with what to do about it."""
    if _SERIAL.fullmatch(text):
        seconds = round(float(text.replace(",", ".")) * 86_400)
        return dict.fromkeys(EITHER, _SERIAL_START + timedelta(seconds=seconds))
    with suppress(ValueError):
        # A small number, or a date with no separators, would pass for the time since 1970.
        if not _UNSEPARATED.fullmatch(text) and (moment := _ISO.validate_python(text)).year > 1970:
            return dict.fromkeys(EITHER, moment)
    readings: Readings = {}
    for is_day_first, ordered in _with_year_first(text[:100]).items():
        with suppress(ValueError, OverflowError):
            readings |= dict.fromkeys(EITHER if is_day_first is None else [is_day_first], _parse(ordered))
    if not readings:
        raise ValueError(f"is not a whole date, or its year or time zone is unclear. {_ADVICE}")
    return readings


def orders_in(all_readings: Iterable[Readings]) -> frozenset[bool]:
    """The orders of day and month that fit every time of a file. One 25/03/2026 settles it."""
    return EITHER.intersection(*all_readings)


def settled(readings: Readings, orders: frozenset[bool]) -> datetime:
    """Raises ValueError if it could be either of two days."""
    moments = {readings[order] for order in orders} or set(readings.values())
    if len(moments) > 1:
        raise ValueError(f"the file doesn't show whether the day or the month comes first. {_ADVICE}")
    return moments.pop()


def _with_year_first(text: str) -> dict[bool | None, str]:
    if not (found := _YEAR_LAST.search(text)):
        return {None: text}
    first, separator, second, year = found.groups()
    if len(year) == 2 and 2000 + int(year) < datetime.now(UTC).year - 10:
        # In 26/03/01 the year is more likely the 26.
        return {}

    def written(month: str, day: str) -> str:
        if int(month) > 12:
            return ""
        return text.replace(found[0], f"{year if len(year) == 4 else '20' + year}-{month}-{day}")

    # Only countries that put the day first write dots.
    return (
        {None: written(second, first)}
        if separator == "."
        else {True: written(second, first), False: written(first, second)}
    )


def _parse(text: str) -> datetime:
    # The library reads “GMT+1” as POSIX does, an hour behind, and fills in what is missing from `default`.
    text = _OFFSET_FROM_UTC.sub(" ", text)
    one, other = (parser.parse(text, default=day, tzinfos=_zone) for day in _TWO_DAYS)
    if one != other:
        raise ValueError("a part of the date is missing")
    return one


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if name and offset is None:
        raise ValueError("names such as CST and IST stand for several zones")
    return None if offset is None else timezone(timedelta(seconds=offset))
