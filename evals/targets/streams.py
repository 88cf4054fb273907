"""Gathers a stream of events into a reply, or into an error that names the cause."""

from dataclasses import replace
from typing import Any

from evals.targets.config import StreamConfig
from evals.targets.paths import compile_path
from evals.targets.protocol import Reply
from evals.targets.replies import Reader, as_text, decode, is_json_lines
from integrations.events import Event, EventParser
from integrations.http import Response


class StreamedAnswer:
    def __init__(self, reader: Reader, config: StreamConfig) -> None:
        self._reader = reader
        self._config = config
        self._delta, self._until, self._replaces = map(compile_path, (config.delta, config.until, config.replace))
        self._pieces: list[str] = []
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
            if not (body.lstrip().startswith(("data:", "event:", "id:", "retry:", ":")) or is_json_lines(body)):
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
        return replace(reply, error=error or self._error or self._fault(reply.answer))

    def _add(self, event: Event) -> None:
        if self._ended:
            return
        self._events += 1
        try:
            document = decode(event.data)
        except (ValueError, RecursionError):
            document = None
        is_last = document is not None and bool(self._until(document))
        self._ended = is_last or self._config.done in (event.data.strip(), event.name)
        if said := self._reported_error(event, document):
            self._fail(f"The stream reported an error: {said}")
        elif self._config.delta == "@" and not isinstance(document, dict):
            if not self._ended and event.name in ("", "message"):
                self._pieces.append(document if isinstance(document, str) else event.data)
        elif document is not None:
            self._take(document)
        elif event.data.startswith("{"):
            self._fail("An event of the stream is cut off, or is not valid JSON.")

    def _reported_error(self, event: Event, document: Any) -> str:
        if document is not None and (said := self._reader.reported_error(document)):
            return said
        if event.name == "error" or (isinstance(document, dict) and document.get("error")):
            return self._reader.excerpt(event.data) or "no reason given"
        return ""

    def _take(self, document: Any) -> None:
        piece = as_text(self._delta(document))
        if piece is None:
            self._unmatched = self._unmatched or document
        elif self._replaces(document):
            self._pieces = [piece]
        # A last event often repeats the whole answer.
        elif not (self._ended and piece == "".join(self._pieces)):
            self._pieces.append(piece)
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
