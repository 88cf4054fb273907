"""Makes text from outside fit to store and to print."""

import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def storable(text: str) -> str:
    """PostgreSQL takes neither NUL nor half a surrogate pair."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Escapes control characters, so that they can't control a terminal or break XML."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(text[: limit * 10].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def without_bars(text: str) -> str:
    """One row of a Markdown table, “| Drain plug | 25 Nm |”, becomes “Drain plug, 25 Nm”. Other text is left alone."""
    if "\n" in text or not (text.startswith("|") and text.endswith("|")):
        return text
    return ", ".join(filter(None, map(str.strip, text.split("|"))))


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count} {singular if count == 1 else plural or singular + 's'}"


def percent(share: float | None) -> str:
    """Never 100% while something fails, nor 0% while something passes."""
    if share is None:
        return "n/a"
    rounded = round(share * 100)
    return f"{min(max(rounded, 1), 99) if 0 < share < 1 else rounded}%"
