"""Tests a connection: asks one question, shows the exchange without secrets, and suggests paths into the reply."""

import asyncio
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from http.client import responses
from itertools import islice
from typing import Any

from asgiref.sync import async_to_sync

from core.errors import Refused
from core.text import one_line, storable
from evals.domain.json_paths import TooCostly, compile_path
from evals.domain.replies import Question, Reply
from evals.domain.spec import MAX_QUERY_CHARS, RUNS_NIGHTLY
from evals.models import Query, Target
from evals.targets.exchange import Recording, Requester, TargetRequest, as_sent
from evals.targets.pacing import paced
from evals.targets.secrets import MASK, split_url
from evals.targets.store import BuiltinTarget, ResolvedTarget, resolve_target
from evals.targets.templates import CannotAsk, compile_json
from integrations.event_stream import EventParser
from integrations.http import Client
from tenants.models import Namespace

SETTINGS = ("answer", "stream.delta", "stream.until", "sources", "confidence")
MAX_SUGGESTIONS = 3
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

SHOWN_CHARACTERS = 20_000
FALLBACK_QUERY = "What can you help me with?"
_LONGEST_INDENTED = 200_000
_THEN = "\n\n--- then ---\n\n"


@dataclass(frozen=True, slots=True)
class Suggestion:
    setting: str
    path: str
    # What the path finds in this reply.
    found: str


@dataclass(frozen=True, slots=True)
class Probe:
    """None of it holds a secret."""

    query: str
    request: str
    # Empty when nothing came back.
    response: str
    reply: Reply
    suggestions: tuple[Suggestion, ...]


@dataclass(frozen=True, slots=True)
class _ProbeRequest:
    """One request: the start of a session, or the question."""

    question: Question
    request: TargetRequest
    recording: Recording
    reply: Reply


@dataclass(frozen=True, slots=True)
class _JsonNode:
    path: str
    keys: tuple[str, ...]
    value: Any


def probe_target(*, namespace: Namespace, name: str = Target.DEFAULT, query: str = "") -> Probe:
    """With no `query`, one of the namespace's own is asked. Nothing is graded or saved."""
    if len(query) > MAX_QUERY_CHARS:
        raise Refused(f"The query is longer than {MAX_QUERY_CHARS:,} characters. Shorten it.")
    target = resolve_target(name=name)
    sample = Query.objects.filter(status__in=RUNS_NIGHTLY).first()
    text = storable(query.strip()) or (sample.text if sample else FALLBACK_QUERY)
    question = Question(text, namespace.slug, sample.spec.vars if sample else {})
    if isinstance(target, BuiltinTarget):
        reply = async_to_sync(_ask_builtin)(target, question)
        return Probe(
            text, f"Asked the built-in assistant, in this process: {text}", _indented(asdict(reply)), reply, ()
        )
    try:
        steps, clean = async_to_sync(_ask)(target, question)
    except CannotAsk as error:
        raise Refused(f"{error} The test takes its vars from the namespace's first query that runs.") from None

    found = (
        replace(suggestion, found=one_line(clean(suggestion.found)))
        for suggestion in _suggest(target, steps[-1])
        if clean(suggestion.path) == suggestion.path
    )
    sent = _THEN.join(clean(_shown_request(target, step)) for step in steps)
    received = _THEN.join(filter(None, (_shown_response(step.recording, clean) for step in steps)))
    return Probe(text, sent, received, steps[-1].reply, tuple(found))


async def _ask_builtin(target: BuiltinTarget, question: Question) -> Reply:
    async with target.open() as assistant:
        return await assistant.ask(question)


async def _ask(target: ResolvedTarget, question: Question) -> tuple[list[_ProbeRequest], Callable[[str], str]]:
    """The cleaner knows the token too, if one was fetched."""
    async with Client(ca_certificate=target.config.ca_certificate) as client:
        exchange = Requester(target.config, target.secrets, client, product_names=target.product_names)
        slot = paced(target, asyncio.Semaphore())
        steps: list[_ProbeRequest] = []
        while True:
            request, recording = exchange.prepare_start(question) or exchange.prepare(question), Recording()
            async with slot:
                reply = (await exchange.send(request, recording)).reply
            steps.append(_ProbeRequest(as_sent(question, target.config), request, recording, reply))
            if reply.error or not request.starts_session:
                return steps, exchange.clean
            question = replace(question, issued_session=reply.issued_session)


def _shown_request(target: ResolvedTarget, step: _ProbeRequest) -> str:
    """Built from the masked settings, since a short secret can't be told from other text afterwards."""
    shown, request = target.snapshot, step.request
    start = shown["session"]["start"] if request.starts_session else None
    address = f"{split_url(shown['url'])[0]}/{MASK}" if start else shown["url"]
    lines = [f"{request.method} {address}"]
    lines += [f"{name}: {MASK if name in shown['headers'] else value}" for name, value in request.headers.items()]
    if target.config.auth:
        lines.append(f"Authorization: Bearer {MASK}")
    if request.body is not None:
        lines += ["", _indented(compile_json((start or shown)["body"])(step.question))]
    return "\n".join(lines)


def _shown_response(recording: Recording, clean: Callable[[str], str]) -> str:
    if (response := recording.response) is None:
        return ""
    body = recording.body
    if (document := _parsed(body)) is not None:
        # Written out again, so that no escape of the server's choosing hides a secret from the cleaner.
        body = _indented(document) if len(body) <= _LONGEST_INDENTED else json.dumps(document, ensure_ascii=False)
    elif any(MASK in clean(pieces.found) for pieces in _delta_paths(_events(body))):
        body = "The events are not shown: joined, they spell one of the target's secrets."
    body = clean(body)
    if len(body) > SHOWN_CHARACTERS:
        body = f"{body[:SHOWN_CHARACTERS]}\n… and {len(body) - SHOWN_CHARACTERS:,} more characters"
    status = f"HTTP {response.status} {responses.get(response.status, '')}".rstrip()
    return f"{status}\nContent-Type: {one_line(clean(response.headers.get('Content-Type', 'none')))}\n\n{body}".strip()


def _suggest(target: ResolvedTarget, step: _ProbeRequest) -> list[Suggestion]:
    recording, reply = step.recording, step.reply
    if recording.response is None or recording.response.status >= 300 or step.request.starts_session:
        return []
    if (document := _parsed(recording.body)) is None:
        events = _events(recording.body)
        if not reply.error or _reports_error(target, events):
            return []
        found = _until_paths(events) if reply.answer else _delta_paths(events)
    elif _reports_error(target, [document]):
        return []
    elif reply.error:
        found = answer_paths(document, query=step.question.text)
    else:
        found = [] if reply.sources else _sources_paths(document)
        found += _confidence_paths(document) if reply.confidence is None else []
    return [suggestion for suggestion in found if suggestion.path != target.snapshot.get(suggestion.setting)]


def _reports_error(target: ResolvedTarget, documents: Sequence[Any]) -> bool:
    try:
        return any(map(compile_path(target.config.error), documents))
    except TooCostly:
        return True


def answer_paths(document: Any, *, query: str) -> list[Suggestion]:
    texts = [node for node in _nodes(document) if _is_text(node) and node.value.strip() != query.strip()]
    return _likeliest("answer", texts)


def _delta_paths(events: Sequence[Any]) -> list[Suggestion]:
    """A path's text is what it finds in all the events, joined."""
    pieces: dict[str, list[_JsonNode]] = {}
    for node in islice((node for event in events for node in _nodes(event)), 10 * _VALUES_SEEN):
        if isinstance(node.value, str):
            pieces.setdefault(node.path, []).append(node)
    # What every event repeats, such as the model's name, is no piece of the answer.
    varied = (found for found in pieces.values() if len(found) == 1 or len({node.value for node in found}) > 1)
    joined = [_JsonNode(found[0].path, found[0].keys, "".join(node.value for node in found)) for found in varied]
    return _likeliest("stream.delta", [node for node in joined if _is_text(node)])


def _until_paths(events: Sequence[Any]) -> list[Suggestion]:
    """What marks the last event as the end, such as `done: true` or `type: "stop"`."""
    for node in _nodes(events[-1] if events else None):
        if node.value is True and node.keys and _END.fullmatch(node.keys[-1]):
            return [Suggestion("stream.until", node.path, "the last event")]
        if isinstance(node.value, str) and len(node.value) < 50 and _END.fullmatch(node.value):
            return [Suggestion("stream.until", f"{node.path} == '{node.value}'", "the last event")]
    return []


def _sources_paths(document: Any) -> list[Suggestion]:
    lists = (node for node in _nodes(document) if node.keys and node.value and isinstance(node.value, list))
    named = (node for node in lists if _SOURCES.search(node.keys[-1]))
    return [Suggestion("sources", node.path, f"a list of {len(node.value)}") for node in islice(named, 1)]


def _confidence_paths(document: Any) -> list[Suggestion]:
    numbers = (node for node in _nodes(document) if type(node.value) in (int, float) and 0 <= node.value <= 1)
    named = (node for node in numbers if node.keys and _CONFIDENCE.search(node.keys[-1]))
    return [Suggestion("confidence", node.path, str(node.value)) for node in islice(named, 1)]


def _likeliest(setting: str, texts: list[_JsonNode]) -> list[Suggestion]:
    ranked = sorted((node for node in texts if _answer_score(node) > 0), key=_answer_score, reverse=True)
    return [Suggestion(setting, node.path, node.value) for node in ranked[:MAX_SUGGESTIONS]]


def _answer_score(node: _JsonNode) -> float:
    """Higher for prose, for a key such as `answer`, and for a value outside the sources."""
    if any(map(_ASIDE.search, node.keys[-1:])) or any("error" in key.lower() for key in node.keys):
        return 0
    name = node.keys[-1] if node.keys else "answer"
    words = min(node.value.strip().count(" "), 20) / 10
    among_sources = any(map(_SOURCES.search, node.keys))
    return words + 2 * bool(_ANSWER.search(name)) + 2 * ("answer" in name.lower()) - 4 * among_sources


def _is_text(node: _JsonNode) -> bool:
    return isinstance(node.value, str) and bool(node.value.strip())


def _nodes(document: Any) -> Iterator[_JsonNode]:
    return islice(_walk(document, "", ()), _VALUES_SEEN)


def _walk(value: Any, path: str, keys: tuple[str, ...], depth: int = 0) -> Iterator[_JsonNode]:
    yield _JsonNode(path or "@", keys, value)
    if depth < _DEPTH and isinstance(value, dict):
        for key, item in value.items():
            step = key if key.isascii() and key.isidentifier() else json.dumps(key)
            if 0 < len(key) <= 100:
                yield from _walk(item, f"{path}.{step}" if path else step, (*keys, key), depth + 1)
    elif depth < _DEPTH and isinstance(value, list):
        for index, item in enumerate(value[:_ITEMS]):
            yield from _walk(item, f"{path}[{index}]", keys, depth + 1)


def _events(body: str) -> list[Any]:
    """Each event's JSON or, where it holds none, its text."""
    parser = EventParser()
    events = [event.data for event in parser.feed(body.encode(errors="replace")) + parser.finish()]
    return [parsed if isinstance(parsed := _parsed(data), dict | str) else data for data in events if data != "[DONE]"]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _indented(document: Any) -> str:
    try:
        return json.dumps(document, ensure_ascii=False, indent=2)
    except RecursionError:
        return "The JSON is nested too deep to be shown."
