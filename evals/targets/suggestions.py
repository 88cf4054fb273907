"""Looks through a reply for the paths that the target's settings should perhaps name."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

SETTINGS = ("answer", "stream.delta", "stream.until", "sources", "confidence")
MOST = 3
_VALUES_SEEN = 5000
_DEPTH = 8
_ITEMS = 5

_ANSWER = re.compile(r"answer|respon|reply|output|result|completion|content|text|message|delta|token|generat", re.I)
_ASIDE = re.compile(
    r"error|usage|debug|prompt|question|query|input|reasoning|thought|(^|_)(id|type|status|role)$", re.I
)
_SOURCES = re.compile(r"source|citation|reference|document|chunk|context|passage|hits|docs", re.I)
_END = re.compile(r"(\w+[._])?(end|done|stop|finish(ed)?|completed?|final)", re.I)
_CONFIDENCE = re.compile(r"confidence|certainty|probability", re.I)


@dataclass(frozen=True, slots=True)
class Suggestion:
    setting: str
    path: str
    # What the path finds in this reply.
    found: str


@dataclass(frozen=True, slots=True)
class _Place:
    path: str
    keys: tuple[str, ...]
    value: Any


def answer_paths(document: Any, *, query: str) -> list[Suggestion]:
    texts = [place for place in _places(document) if _is_text(place) and place.value.strip() != query.strip()]
    return _likeliest("answer", texts)


def delta_paths(events: Sequence[Any]) -> list[Suggestion]:
    """A path's text is what it finds in all the events, joined."""
    pieces: dict[str, list[_Place]] = {}
    for place in islice((place for event in events for place in _places(event)), 10 * _VALUES_SEEN):
        if isinstance(place.value, str):
            pieces.setdefault(place.path, []).append(place)
    # What every event repeats, such as the model's name, is no piece of the answer.
    varied = (found for found in pieces.values() if len(found) == 1 or len({place.value for place in found}) > 1)
    joined = [_Place(found[0].path, found[0].keys, "".join(place.value for place in found)) for found in varied]
    return _likeliest("stream.delta", [place for place in joined if _is_text(place)])


def until_paths(events: Sequence[Any]) -> list[Suggestion]:
    """What marks the last event as the end, such as `done: true` or `type: "stop"`."""
    for place in _places(events[-1] if events else None):
        if place.value is True and place.keys and _END.fullmatch(place.keys[-1]):
            return [Suggestion("stream.until", place.path, "the last event")]
        if isinstance(place.value, str) and len(place.value) < 50 and _END.fullmatch(place.value):
            return [Suggestion("stream.until", f"{place.path} == '{place.value}'", "the last event")]
    return []


def sources_paths(document: Any) -> list[Suggestion]:
    lists = (place for place in _places(document) if place.keys and place.value and isinstance(place.value, list))
    named = (place for place in lists if _SOURCES.search(place.keys[-1]))
    return [Suggestion("sources", place.path, f"a list of {len(place.value)}") for place in islice(named, 1)]


def confidence_paths(document: Any) -> list[Suggestion]:
    numbers = (place for place in _places(document) if type(place.value) in (int, float) and 0 <= place.value <= 1)
    named = (place for place in numbers if place.keys and _CONFIDENCE.search(place.keys[-1]))
    return [Suggestion("confidence", place.path, str(place.value)) for place in islice(named, 1)]


def _likeliest(setting: str, texts: list[_Place]) -> list[Suggestion]:
    ranked = sorted((place for place in texts if _likeness(place) > 0), key=_likeness, reverse=True)
    return [Suggestion(setting, place.path, place.value) for place in ranked[:MOST]]


def _likeness(place: _Place) -> float:
    """An answer is prose under a telling name, and stands outside the sources."""
    if any(map(_ASIDE.search, place.keys[-1:])) or any("error" in key.lower() for key in place.keys):
        return 0
    name = place.keys[-1] if place.keys else "answer"
    words = min(place.value.strip().count(" "), 20) / 10
    among_sources = any(map(_SOURCES.search, place.keys))
    return words + 2 * bool(_ANSWER.search(name)) + 2 * ("answer" in name.lower()) - 4 * among_sources


def _is_text(place: _Place) -> bool:
    return isinstance(place.value, str) and bool(place.value.strip())


def _places(document: Any) -> Iterator[_Place]:
    return islice(_walk(document, "", ()), _VALUES_SEEN)


def _walk(value: Any, path: str, keys: tuple[str, ...], depth: int = 0) -> Iterator[_Place]:
    yield _Place(path or "@", keys, value)
    if depth < _DEPTH and isinstance(value, dict):
        for key, item in value.items():
            step = key if key.isascii() and key.isidentifier() else json.dumps(key)
            if 0 < len(key) <= 100:
                yield from _walk(item, f"{path}.{step}" if path else step, (*keys, key), depth + 1)
    elif depth < _DEPTH and isinstance(value, list):
        for index, item in enumerate(value[:_ITEMS]):
            yield from _walk(item, f"{path}[{index}]", keys, depth + 1)
