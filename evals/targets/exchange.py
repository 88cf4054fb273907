"""One request to a target, and the reading of its reply. No retries, and no memory of earlier ones."""

import json
import time
from dataclasses import dataclass, field, replace

from yarl import URL

from evals.targets.config import TargetConfig
from evals.targets.protocol import Question, Reply
from evals.targets.replies import Reader, StreamedAnswer
from evals.targets.secrets import compile_cleaner
from evals.targets.templates import compile_json, compile_text, compile_url
from integrations.events import EventParser
from integrations.http import Client, Response, TooLarge, TransportError

# The target read this request and objects to it. Its own words are the best guide, and it is evidently up.
_OBJECTIONS = (400, 409, 413, 414, 422)
_ADVICE = {
    401: " Check the key in the target's `headers`.",
    403: " Check that the key in the target's `headers` may use this API.",
    404: " Check the path in the target's `url`.",
    405: " Check the target's `method` and `url`.",
}


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Request:
    url: URL
    headers: dict[str, str]
    body: bytes | None


@dataclass(frozen=True, slots=True)
class Outcome:
    reply: Reply
    # Set when the trouble may be the target's as a whole, and not only this question's.
    failure: TransportError | None = field(default=None, repr=False)


@dataclass(slots=True, repr=False)
class Recording:
    """The response as it came, secrets and all, for a person who is testing the connection."""

    response: Response | None = None

    async def start(self, response: Response) -> None:
        self.response, response.kept = response, []
        # A run has no use for an error's body, but it often says what is wrong with the key.
        if response.status >= 300 and response.status not in _OBJECTIONS:
            await response.text()

    @property
    def body(self) -> str:
        return self.response.decode(b"".join(self.response.kept or ())) if self.response else ""


class Exchange:
    def __init__(self, config: TargetConfig, secrets: frozenset[str], client: Client) -> None:
        self._config = config
        self._client = client
        self._reader = Reader(config, compile_cleaner(secrets))
        self._url = compile_url(config.url)
        self._body = None if config.body is None else compile_json(config.body)
        usual = {"Accept": "text/event-stream, application/json" if config.stream else "application/json, */*"}
        if self._body:
            usual["Content-Type"] = "application/json"
        headers = {name.lower(): (name, value) for name, value in (*usual.items(), *config.headers.items())}
        self._headers = [(name, compile_text(value)) for name, value in headers.values()]

    def prepare(self, question: Question) -> Request:
        body = json.dumps(self._body(question)).encode() if self._body else None
        return Request(self._url(question), {name: fill(question) for name, fill in self._headers}, body)

    async def send(self, request: Request, recording: Recording | None = None) -> Outcome:
        config = self._config
        stream = StreamedAnswer(self._reader, config.stream) if config.stream else None
        started = time.perf_counter()
        try:
            async with self._client.request(
                config.method,
                request.url,
                headers=request.headers,
                body=request.body,
                timeout_s=config.timeout_s,
                max_bytes=config.max_reply_bytes,
            ) as response:
                if recording:
                    await recording.start(response)
                if response.status in _OBJECTIONS:
                    said = self._reader.excerpt(await response.text()) or "no reason given"
                    return Outcome(Reply(error=f"The target rejected the request with HTTP {response.status}: {said}"))
                response.raise_for_status()
                body = await _receive(response, stream)
                latency_ms = round((time.perf_counter() - started) * 1000)
        except TransportError as failure:
            too_large = isinstance(failure, TooLarge)
            advice = " See the target's `max_reply_bytes`." if too_large else _ADVICE.get(failure.status or 0, "")
            error = self._reader.clean(f"{failure}{advice}")
            return Outcome(stream.reply(error) if stream else Reply(error=error), None if too_large else failure)
        reply = stream.reply() if stream and body is None else self._reader.read(body or "", response.content_type)
        return Outcome(replace(reply, latency_ms=latency_ms))


async def _receive(response: Response, stream: StreamedAnswer | None) -> str | None:
    """The whole body, or None when it went into `stream`."""
    if stream is None or response.content_type == "text/html":
        return await response.text()
    parser = EventParser()
    if response.content_type == "application/json":
        # Servers answer some questions whole though asked to stream, and some mislabel their streams.
        body = await response.text()
        if not body.lstrip().startswith(("data:", "event:", "id:", "retry:", ":")):
            return body
        events = parser.feed(body.encode(errors="replace"))
    else:
        events = []
        async for packet in response.packets():
            for event in parser.feed(packet):
                stream.add(event)
            if stream.ended:
                return None
    for event in events + parser.finish():
        stream.add(event)
    return None
