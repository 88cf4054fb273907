"""Turns a JSON body or a stream of events into a reply, or into an error that names the cause."""

import json
import math
from collections.abc import Callable
from typing import Any

from evals.targets.config import StreamConfig, TargetConfig
from evals.targets.paths import compile_path
from evals.targets.protocol import Reply
from evals.targets.sources import read_sources
from integrations.events import Event
from tenants.text import one_line

_decode = json.JSONDecoder(strict=False).decode
_KINDS = {dict: "an object", list: "a list", bool: "true or false", float: "no finite number"}


class Reader:
    def __init__(self, config: TargetConfig, clean: Callable[[str], str]) -> None:
        self.clean = clean
        self._answer_path = config.answer
        self._answer = compile_path(config.answer)
        self.delta = compile_path(config.stream.delta if config.stream else None)
        self.confidence = compile_path(config.confidence)
        self.sources = compile_path(config.sources)

    def read(self, body: str, content_type: str) -> Reply:
        try:
            document = _decode(body.removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            return Reply(error=self._not_json(body, content_type))
        found = self._answer(document)
        answer = _text(found)
        if answer is None:
            what = "matches nothing" if found is None else f"gives {_KINDS[type(found)]}, not text"
            keys = self.keys_of(document)
            return Reply(error=f"The answer path `{self._answer_path}` {what}. {keys} Check the target's `answer`.")
        if not answer.strip():
            return Reply(error=f"The answer at `{self._answer_path}` is blank. {self.keys_of(document)}")
        return Reply(
            answer=self.clean(answer),
            confidence=_confidence(self.confidence(document)),
            sources=read_sources(self.sources(document), self.clean),
        )

    def excerpt(self, text: str) -> str:
        # Cleaned before it is cut, or half a secret would get through.
        return one_line(self.clean(text))

    def keys_of(self, document: Any) -> str:
        keys = ", ".join(_keys(document, "", depth=4)[:20])
        said = document.get("error") if isinstance(document, dict) else None
        said = said.get("message") if isinstance(said, dict) else said
        sentence = f"The reply has: {one_line(self.clean(keys), 400)}." if keys else "The reply has no keys."
        return f'{sentence} Its error is "{self.excerpt(said)}".' if said and isinstance(said, str) else sentence

    def _not_json(self, body: str, content_type: str) -> str:
        if not body.strip():
            return "The reply is empty."
        if content_type == "text/event-stream":
            return "The reply is an event stream, not JSON. Set the target's `stream`."
        if body.lstrip().startswith("<"):
            return "The reply is HTML, not JSON. Does the URL lead to a web page or a login form, and not to the API?"
        return f"The reply is not valid JSON. It begins: {self.excerpt(body)}"


class StreamedAnswer:
    """Gathers the events of one reply."""

    def __init__(self, reader: Reader, config: StreamConfig) -> None:
        self._reader = reader
        self._config = config
        self._pieces: list[str] = []
        self._confidence: float | None = None
        self._sources: Any = None
        self._unmatched: Any = None
        self._events = 0
        self._error = ""
        self.ended = False

    def add(self, event: Event) -> None:
        if self.ended:
            return
        self._events += 1
        self.ended = self._config.done in (event.data.strip(), event.name)
        try:
            document = _decode(event.data)
        except (ValueError, RecursionError):
            document = None
        if event.name == "error" or (isinstance(document, dict) and document.get("error")):
            self._fail(f"The stream reported an error: {self._reader.excerpt(event.data)}")
        elif self._config.delta == "@" and not isinstance(document, dict):
            if not self.ended and event.name in ("", "message"):
                self._pieces.append(document if isinstance(document, str) else event.data)
        elif document is not None:
            self._take(document)
        elif event.data.startswith("{"):
            self._fail("An event of the stream is cut off, or is not valid JSON.")

    def reply(self, error: str = "") -> Reply:
        """`error` is what broke the connection, if anything did."""
        # A surrogate pair may be split between two events, and so may a secret.
        joined = "".join(self._pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        answer = self._reader.clean(joined)
        sources = read_sources(self._sources, self._reader.clean)
        return Reply(answer, self._confidence, sources, error=error or self._error or self._fault(answer))

    def _take(self, document: Any) -> None:
        piece = _text(self._reader.delta(document))
        if piece is None:
            self._unmatched = self._unmatched or document
        # A named last event often repeats the whole answer.
        elif not (self.ended and piece == "".join(self._pieces)):
            self._pieces.append(piece)
        confidence = _confidence(self._reader.confidence(document))
        self._confidence = self._confidence if confidence is None else confidence
        self._sources = self._reader.sources(document) or self._sources

    def _fail(self, error: str) -> None:
        self._error, self.ended = error, True

    def _fault(self, answer: str) -> str:
        if not self._events:
            return "The reply holds no server-sent events. Check the target's `stream` and `body`."
        if self._config.done and not self.ended:
            return f"The stream closed before its end marker, {self._config.done}."
        if not self._pieces:
            keys = self._reader.keys_of(self._unmatched)
            return f"The path `{self._config.delta}` matches no text in any event. {keys} Check `stream.delta`."
        return "" if answer.strip() else "The streamed answer is blank."


def _text(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    return str(value) if type(value) is int or (type(value) is float and math.isfinite(value)) else None


def _confidence(value: Any) -> float | None:
    """Only a number from 0 to 1 can be compared with a threshold; any other scale counts as missing."""
    if type(value) not in (int, float, str):
        return None
    try:
        number = float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else float(value)
    except (ValueError, OverflowError):
        return None
    return number if 0 <= number <= 1 else None


def _keys(value: Any, path: str, depth: int) -> list[str]:
    """Paths that could be pasted into the settings."""
    if depth and value and isinstance(value, dict):
        inner = [(f"{path}.{key}" if path else key, item) for key, item in list(value.items())[:20]]
        return [found for key, item in inner for found in _keys(item, key, depth - 1)]
    if depth and value and isinstance(value, list):
        return _keys(value[0], f"{path}[0]", depth - 1)
    return [path] if path else []
