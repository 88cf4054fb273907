"""Turns a target's JSON body or event stream into a `Reply`, or into an error that names the cause."""

import json
import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from core.text import one_line
from evals.domain.conditions import TestedCondition, evaluate_conditions
from evals.domain.json_paths import compile_path
from evals.domain.replies import Diagnostic, Reply
from evals.domain.spec import MAX_CAUSES
from evals.targets.config import StreamConfig, TargetConfig
from evals.targets.secrets import compile_cleaner
from evals.targets.sources import MAX_NAME, read_sources
from evals.targets.usage import priced, token_counts
from integrations.event_stream import EventParser, StreamEvent
from integrations.http import Response

# The finish reasons that mean an answer is not whole, as providers spell them.
_CUT_SHORT = {
    **dict.fromkeys(
        ("length", "max_tokens", "max_output_tokens", "model_length"),
        "The answer was cut off at the model's token limit. Raise the assistant's limit",
    ),
    "content_filter": "The provider's content filter stopped the answer. Check the filter's settings",
    **dict.fromkeys(("error", "max_messages", "reasoning_deadline_exceeded"), "The model stopped before it finished"),
}

_decode = json.JSONDecoder(strict=False).decode
_KINDS = {dict: "an object", list: "a list", bool: "true or false", float: "no finite number"}


class ReplyReader:
    def __init__(self, config: TargetConfig, secrets: Set[str], product_names: Set[str] = frozenset()) -> None:
        self._product_names = product_names
        self.hide(secrets)
        self._answer_path = config.answer
        self._answer = compile_path(config.answer)
        self._error = compile_path(config.error)
        self._prices = config.prices
        session = config.session
        self._started = compile_path(session.id if session else None)
        names = ("confidence", "sources", "diagnostic", "tuning_version", "finish_reason", "model", "usage")
        paths = {name: getattr(config, name) for name in names}
        paths["session"] = session.id if session and not session.start else None
        self._details = [(name, compile_path(path)) for name, path in paths.items() if path]

    def hide(self, secrets: Set[str]) -> None:
        """`clean` is for errors. What is graded keeps the product names."""
        self.clean, self.clean_graded = compile_cleaner(secrets), compile_cleaner(secrets - self._product_names)

    def read(self, body: str, content_type: str, *, starts_session: bool = False) -> Reply:
        try:
            document = _decode(body.removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            return Reply(error=self._not_json(body, content_type))
        details = self.details(document)
        if error := self.reported_error(document):
            return self._failed(f"The target reported an error: {error}", details)
        if starts_session:
            issued = self._name(self._started(document))
            error = "" if issued else f"The path `session.id` matches no id. {self.keys_of(document)}"
            return Reply(issued_session=issued or "", error=error)
        found = self._answer(document)
        answer = _as_text(found)
        if _cut_short(details):
            return self.reply(answer or "", details)
        if not (answer or "").strip() and (state := self._diagnostic(details.get("diagnostic"))):
            answer = state.repair or state.check or answer
        if answer is None:
            what = "matches nothing" if found is None else f"gives {_KINDS[type(found)]}, not text"
            keys = self.keys_of(document)
            return self._failed(
                f"The answer path `{self._answer_path}` {what}. {keys} Check the target's `answer`.", details
            )
        if not answer.strip():
            return self._failed(f"The answer at `{self._answer_path}` is blank. {self.keys_of(document)}", details)
        return self.reply(answer, details)

    def conditions(self, conditions: Sequence[str], body: str) -> tuple[TestedCondition, ...]:
        """For a body that `read` found an answer in."""
        return evaluate_conditions(conditions, _decode(body.removeprefix("\ufeff")), self.clean_graded)

    def reported_error(self, document: Any) -> str:
        if not (found := self._error(document)):
            return ""
        said = document if found is True else found
        return (
            self.excerpt(said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)) or "no reason given"
        )

    def details(self, document: Any) -> dict[str, Any]:
        """What a reply or an event holds beside the answer. What it lacks is left out."""
        found = {name: find(document) for name, find in self._details}
        found["confidence"] = _confidence(found.get("confidence"))
        # Each count stands alone, since a stream may give them in different events.
        found |= token_counts(found.pop("usage", None))
        return {name: value for name, value in found.items() if value or type(value) in (int, float)}

    def reply(self, answer: str, details: Mapping[str, Any]) -> Reply:
        version = str(details.get("tuning_version"))
        return Reply(
            answer=self.clean_graded(answer),
            confidence=details.get("confidence"),
            sources=read_sources(details.get("sources"), self.clean_graded),
            diagnostic=self._diagnostic(details.get("diagnostic")),
            tuning_version=int(version) if version.isdecimal() and len(version) < 10 else None,
            issued_session=self._name(details.get("session")) or "",
            error=_cut_short(details),
            usage=priced(details, self._prices),
            model=self._name(details.get("model")) or "",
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

    def _failed(self, error: str, details: Mapping[str, Any]) -> Reply:
        """The tokens were spent all the same."""
        return Reply(error=error, usage=priced(details, self._prices))

    def _diagnostic(self, found: Any) -> Diagnostic | None:
        if not isinstance(found, dict):
            return None
        candidates = self._candidates(found.get("candidates"))
        path, check, repair = (self._name(found.get(key)) for key in ("path", "check", "repair"))
        confidence = _confidence(found.get("confidence"))
        diagnostic = Diagnostic(path, check, candidates, repair, confidence)
        return None if diagnostic == Diagnostic() else diagnostic

    def _candidates(self, listed: Any) -> tuple[str, ...] | None:
        """None where they can't be read, which must not look like having none left."""
        if not isinstance(listed, list):
            return None
        names = tuple(filter(None, (self._name(_cause_in(one)) for one in listed[:MAX_CAUSES])))
        return names if names or not listed else None

    def _name(self, value: Any) -> str | None:
        """On one line, since a session's id may go into a header."""
        return one_line(self.clean_graded(_as_text(value) or ""), MAX_NAME) or None

    def _not_json(self, body: str, content_type: str) -> str:
        if not body.strip():
            return "The reply is empty."
        if content_type == "text/event-stream" or _is_json_lines(body):
            return "The reply is an event stream, not JSON. Set the target's `stream`."
        if body.lstrip().startswith("<"):
            return "The reply is HTML, not JSON. Does the URL lead to a web page or a login form, and not to the API?"
        return f"The reply is not valid JSON. It begins: {self.excerpt(body)}"


class StreamedAnswer:
    def __init__(self, reader: ReplyReader, config: StreamConfig, *, keeps_events: bool = False) -> None:
        # The JSON of each event, for a query's conditions.
        self.documents: list[Any] = []
        self._keeps_events = keeps_events
        self._reader = reader
        self._config = config
        self._delta, self._until, self._replaces = map(compile_path, (config.delta, config.until, config.replace))
        self._pieces: list[str] = []
        self._last_kind: Any = None
        self._details: dict[str, Any] = {}
        self._unmatched: Any = None
        self._events = 0
        self._error = ""
        self._ended = False

    async def receive(self, response: Response) -> str | None:
        """The body if it came whole, or None when it was a stream."""
        if response.content_type == "text/html":
            return await response.text()
        parser = EventParser()
        if response.content_type == "application/json":
            # Servers answer some questions whole though asked to stream, and some mislabel their streams.
            body = await response.text()
            if not (body.lstrip().startswith(("data:", "event:", "id:", "retry:", ":")) or _is_json_lines(body)):
                return body
            events = parser.feed(body.encode(errors="replace"))
        else:
            events = []
            async for packet in response.packets():
                for event in parser.feed(packet):
                    self._add(event)
                if self._ended:
                    return None
        for event in events + parser.finish():
            self._add(event)
        return None

    def reply(self, error: str = "") -> Reply:
        """`error` is what broke the connection, if anything did."""
        # A surrogate pair may be split between two events, and so may a secret.
        joined = "".join(self._pieces).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        reply = self._reader.reply(joined, self._details)
        return replace(reply, error=error or self._error or reply.error or self._fault(reply.answer))

    def _add(self, event: StreamEvent) -> None:
        if self._ended:
            return
        self._events += 1
        try:
            document = _decode(event.data)
        except (ValueError, RecursionError):
            document = None
        if self._keeps_events and document is not None:
            self.documents.append(document)
        is_last = document is not None and bool(self._until(document))
        self._ended = is_last or self._config.done in (event.data.strip(), event.name)
        if said := self._reported_error(event, document):
            self._fail(f"The stream reported an error: {said}")
            self._details |= self._reader.details(document)
        elif self._config.delta == "@" and not isinstance(document, dict):
            if not self._ended and event.name in ("", "message"):
                self._pieces.append(document if isinstance(document, str) else event.data)
        elif document is not None:
            self._take(document)
        elif event.data.startswith("{"):
            self._fail("An event of the stream is cut off, or is not valid JSON.")

    def _reported_error(self, event: StreamEvent, document: Any) -> str:
        if document is not None and (said := self._reader.reported_error(document)):
            return said
        if event.name == "error" or (isinstance(document, dict) and document.get("error")):
            return self._reader.excerpt(event.data) or "no reason given"
        return ""

    def _take(self, document: Any) -> None:
        piece = _as_text(self._delta(document))
        kind = document.get("event") if isinstance(document, dict) else None
        if piece is None:
            self._unmatched = self._unmatched or document
        elif self._replaces(document):
            self._pieces = [piece]
        # A last event often repeats the whole answer. So may one of a new kind, such as Dify's after an agent's pieces.
        elif not ((self._ended or kind != self._last_kind) and self._pieces and piece == "".join(self._pieces)):
            self._pieces.append(piece)
            self._last_kind = kind
        self._details |= self._reader.details(document)

    def _fail(self, error: str) -> None:
        self._error, self._ended = error, True

    def _fault(self, answer: str) -> str:
        if not self._events:
            return "The reply holds no server-sent events or JSON lines. Check the target's `stream` and `body`."
        if (marker := self._config.until or self._config.done) and not self._ended:
            return f"The stream closed before its end marker, {marker}."
        if not self._pieces:
            keys = self._reader.keys_of(self._unmatched)
            return f"The path `{self._config.delta}` matches no text in any event. {keys} Check `stream.delta`."
        return "" if answer.strip() else "The streamed answer is blank."


def _cut_short(details: Mapping[str, Any]) -> str:
    reason = str(details.get("finish_reason")).lower()
    return f"{_CUT_SHORT[reason]} (finish reason: {reason})." if reason in _CUT_SHORT else ""


def _is_json_lines(body: str) -> bool:
    first, _, rest = body.strip().partition("\n")
    return first.startswith("{") and first.rstrip().endswith("}") and rest.lstrip().startswith("{")


def _as_text(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    return str(value) if type(value) is int or (type(value) is float and math.isfinite(value)) else None


def _cause_in(candidate: Any) -> Any:
    if not isinstance(candidate, dict):
        return candidate
    return next(filter(None, map(candidate.get, ("cause", "name", "label", "diagnosis"))), None)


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
