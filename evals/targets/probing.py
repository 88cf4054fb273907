"""Tests a connection: one question with no retry, and everything about it that a person may see."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from http.client import responses
from typing import Any
from urllib.parse import quote, urljoin

from asgiref.sync import async_to_sync

from evals.models import Query, Target
from evals.queries.spec import MAX_QUERY_CHARS, RUNS_NIGHTLY
from evals.targets import suggestions
from evals.targets.builtin import BuiltinTarget
from evals.targets.exchange import Exchange, Recording, Request, as_sent
from evals.targets.paths import compile_path
from evals.targets.protocol import Question, Reply
from evals.targets.secrets import MASK
from evals.targets.store import ResolvedTarget, resolve_target
from evals.targets.suggestions import Suggestion
from evals.targets.templates import MissingVariable, compile_json, compile_text
from integrations.events import EventParser
from integrations.http import Client
from tenants.errors import Refused
from tenants.models import Namespace
from tenants.text import one_line, storable

SHOWN_CHARACTERS = 20_000
FALLBACK_QUERY = "What can you help me with?"
_LONGEST_INDENTED = 200_000
_THEN = "\n\n--- then ---\n\n"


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
class _Step:
    """One request: the start of a session, or the question."""

    question: Question
    request: Request
    recording: Recording
    reply: Reply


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
        steps, clean = asyncio.run(_ask(target, question))
    except MissingVariable as error:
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


async def _ask(target: ResolvedTarget, question: Question) -> tuple[list[_Step], Callable[[str], str]]:
    """The cleaner knows the token too, if one was fetched."""
    async with Client(ca_certificate=target.config.ca_certificate) as client:
        exchange = Exchange(target.config, target.secrets, client)
        steps: list[_Step] = []
        while True:
            request, recording = exchange.prepare_start(question) or exchange.prepare(question), Recording()
            reply = (await exchange.send(request, recording)).reply
            steps.append(_Step(as_sent(question, target.config), request, recording, reply))
            if reply.error or not request.starts_session:
                return steps, exchange.clean
            question = replace(question, issued_session=reply.issued_session)


def _shown_request(target: ResolvedTarget, step: _Step) -> str:
    """Built from the masked settings, since a short secret can't be told from other text afterwards."""
    shown, request = target.snapshot, step.request
    start = shown["session"]["start"] if request.starts_session else None
    template = shown["url"]
    if start:
        # A mask in the place of a user and password would be read as an IPv6 address.
        base, relative = (url.replace(MASK, "~mask~") for url in (template, start["url"]))
        template = urljoin(base, relative).replace("~mask~", MASK)
    lines = [f"{request.method} {compile_text(template, escape=lambda text: quote(text, safe=''))(step.question)}"]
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
    elif any(MASK in clean(pieces.found) for pieces in suggestions.delta_paths(_events(body))):
        body = "The events are not shown: joined, they spell one of the target's secrets."
    body = clean(body)
    if len(body) > SHOWN_CHARACTERS:
        body = f"{body[:SHOWN_CHARACTERS]}\n… and {len(body) - SHOWN_CHARACTERS:,} more characters"
    status = f"HTTP {response.status} {responses.get(response.status, '')}".rstrip()
    return f"{status}\nContent-Type: {one_line(clean(response.headers.get('Content-Type', 'none')))}\n\n{body}".strip()


def _suggest(target: ResolvedTarget, step: _Step) -> list[Suggestion]:
    recording, reply = step.recording, step.reply
    if recording.response is None or recording.response.status >= 300 or step.request.starts_session:
        return []
    if (document := _parsed(recording.body)) is None:
        events = _events(recording.body)
        if any(map(compile_path(target.config.error), events)) or not reply.error:
            return []
        found = suggestions.until_paths(events) if reply.answer else suggestions.delta_paths(events)
    elif compile_path(target.config.error)(document):
        return []
    elif reply.error:
        found = suggestions.answer_paths(document, query=step.question.text)
    else:
        found = [] if reply.sources else suggestions.sources_paths(document)
        found += suggestions.confidence_paths(document) if reply.confidence is None else []
    return [suggestion for suggestion in found if suggestion.path != target.snapshot.get(suggestion.setting)]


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
