"""Parses server-sent events, and JSON lines, from packets that may be cut anywhere."""

from codecs import BOM_UTF8
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class StreamEvent:
    data: str
    name: str = ""


class EventParser:
    """Lines are split as bytes, since U+2028 and its kin end a line for `str` but not in a stream."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._after_return = False
        self._data: list[str] = []
        self._name = ""

    def feed(self, packet: bytes) -> list[StreamEvent]:
        """The events that this packet completes."""
        if not packet:
            return []
        lines = (packet.removeprefix(b"\n") if self._after_return else packet).splitlines(keepends=True)
        self._after_return = packet.endswith(b"\r")
        events = []
        for line in lines:
            self._unfinished.append(line)
            if line.endswith((b"\n", b"\r")) and (event := self._end_line()):
                events.append(event)
        return events

    def finish(self) -> list[StreamEvent]:
        """The last event, for the many servers that close without a blank line after it."""
        return self.feed(b"\r\r")

    def _end_line(self) -> StreamEvent | None:
        line = b"".join(self._unfinished).removeprefix(BOM_UTF8).rstrip(b"\r\n").decode(errors="replace")
        self._unfinished.clear()
        if not line:
            event = StreamEvent("\n".join(self._data), self._name) if self._data or self._name else None
            self._data, self._name = [], ""
            return event
        if line.startswith("{") and not self._data:
            return StreamEvent(line)
        field, _, value = line.partition(":")
        if field == "data":
            self._data.append(value.removeprefix(" "))
        elif field == "event":
            self._name = value.strip()
        return None
