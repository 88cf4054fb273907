"""What one span says about its trace's turn, by the OpenInference or the OpenTelemetry GenAI conventions."""

import ast
import json
import re
from dataclasses import dataclass, field
from typing import Any

from core.text import storable
from evals.domain.spec import MAX_TURNS
from evals.queries.formats.history import ROLES
from sampling.traffic.otlp import Span
from sampling.traffic.turns import MAX_ANSWER_CHARS

Message = dict[str, str]

# The keys under which a pipeline's input and output hold each part, the likeliest first.
QUESTION_KEYS = ("question", "user_input", "user_message", "input", "query", "query_str", "str_or_query_bundle")
ANSWER_KEYS = ("answer", "answers", "output", "output_text", "result", "response", "reply", "replies")
HISTORY_KEYS = ("history", "chat_history")
SESSION_KEYS = ("session.id", "gen_ai.conversation.id")
USER_KEYS = ("user.id", "enduser.id", "enduser.pseudo.id")
DEPTH = 4

_WORKFLOWS = ("CHAIN", "AGENT", "invoke_agent", "invoke_workflow")
_MODEL_CALLS = ("LLM", "chat", "text_completion", "generate_content")
_RETRIEVALS = ("RETRIEVER", "retrieval")
_ITEM = re.compile(r"(\d{1,6})\.(.+)", re.DOTALL)
_MESSAGE_EVENT = re.compile(r"gen_ai\.(user|assistant)\.message")
# Haystack's answers and messages come as Python prints them: GeneratedAnswer(data='27 Nm', query=…).
_PRINTED_OBJECT = re.compile(r"(?:(?:Generated|Extracted)Answer|ChatMessage)\(\w+=")
_PRINTED_TEXT = re.compile(r"""(?:\(data|, data|TextContent\(text)=('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")


@dataclass
class Reading:
    """Not masked yet. What the span doesn't say is empty."""

    query: str = ""
    answer: str = ""
    history: list[Message] = field(default_factory=list)
    sources: list[dict[str, Any]] = field(default_factory=list)
    # A reranker's sources replace the retrievers'.
    is_reranked: bool = False
    # A pipeline or agent that failed gave the user none of the answers inside it.
    failed: bool = False
    # A call of a model, sent without what was said.
    lacks_content: bool = False
    session: str = ""
    user: str = ""
    tags: list[str] = field(default_factory=list)


def read_span(span: Span) -> Reading:
    attributes = span.attributes
    kind = str(attributes.get("openinference.span.kind") or "").upper() or attributes.get("gen_ai.operation.name")
    if kind in _RETRIEVALS:
        asked = attributes.get("gen_ai.retrieval.query.text") or attributes.get("input.value")
        documents = _documents(attributes, "retrieval.documents.") or _genai_documents(attributes)
        reading = Reading(query=_find(_parsed(asked), QUESTION_KEYS), sources=documents)
    elif kind == "RERANKER":
        reading = Reading(sources=_documents(attributes, "reranker.output_documents."), is_reranked=True)
    elif kind in _WORKFLOWS:
        reading = _workflow(span)
    elif kind in _MODEL_CALLS or (not kind and any(name.startswith("gen_ai.") for name in attributes)):
        reading = _conversation(*_messages_of(span))
        reading.lacks_content = not reading.query
    else:
        reading = Reading()
    reading.session, reading.user = _first(attributes, SESSION_KEYS), _first(attributes, USER_KEYS)
    tags = _parsed(attributes.get("tag.tags"))
    reading.tags = [storable(tag) for tag in (tags if isinstance(tags, list) else [tags]) if isinstance(tag, str)]
    return reading


def _workflow(span: Span) -> Reading:
    given, returned = _parsed(span.attributes.get("input.value")), _parsed(span.attributes.get("output.value"))
    asked, answered = _messages_of(span)
    reading = _conversation(
        asked or _messages(given if isinstance(given, list) else _under(given, "messages")),
        answered or _messages(_under(returned, "messages"))[-1:],
    )
    if isinstance(state := _parsed(reading.query), dict):
        # A pipeline's whole input, which OpenTelemetry's instrumentation of LangChain sends as one message.
        given, reading.query = state, ""
    reading.query = reading.query or _find(given, QUESTION_KEYS)
    reading.answer = reading.answer or _find(returned, ANSWER_KEYS)
    reading.history = reading.history or next(filter(None, (_messages(_under(given, key)) for key in HISTORY_KEYS)), [])
    if reading.answer == reading.query:
        # A step that only hands the question on.
        reading.answer = ""
    reading.failed = span.failed
    return reading


def _conversation(asked: list[Message], answered: list[Message]) -> Reading:
    """The question is the user's last message. What follows it is the model's work with its tools."""
    last = max((place for place, message in enumerate(asked) if message["role"] == "user"), default=None)
    answer = next((message["content"] for message in answered if message["role"] == "assistant"), "")
    if last is None:
        return Reading(answer=answer)
    return Reading(query=asked[last]["content"], answer=answer, history=asked[:last])


def _messages_of(span: Span) -> tuple[list[Message], list[Message]]:
    """What a model was sent, and what it said."""
    attributes, asked, answered = dict(span.attributes), [], []
    for name, fields in span.events:
        body = _parsed(fields.get("gen_ai.event.content"))
        body = body if isinstance(body, dict) else fields
        if found := _MESSAGE_EVENT.fullmatch(name):
            asked.append({"role": found[1], "content": _parsed(body.get("content"))})
        elif name == "gen_ai.choice":
            said = _parsed(body.get("message", body.get("message.content", body.get("content"))))
            answered.append(said if isinstance(said, dict) else {"content": said})
        elif name.startswith("gen_ai."):
            attributes |= fields

    def side(events: list[Any], role: str, whole: tuple[str, ...], flattened: tuple[str, ...]) -> list[Message]:
        forms = [*(_parsed(attributes.get(name)) for name in whole), *(_items(attributes, one) for one in flattened)]
        return next(filter(None, (_messages(form, role) for form in [*forms, events])), [])

    return (
        side(asked, "user", ("gen_ai.input.messages", "gen_ai.prompt"), ("llm.input_messages.", "gen_ai.prompt.")),
        side(
            answered,
            "assistant",
            ("gen_ai.output.messages", "gen_ai.completion"),
            ("llm.output_messages.", "gen_ai.completion."),
        ),
    )


def _messages(sent: Any, default_role: str = "") -> list[Message]:
    """The user's and the assistant's words. A system prompt is no part of the conversation."""
    items = sent if isinstance(sent, list) else [sent]
    messages = []
    for item in items[-10 * MAX_TURNS :]:
        fields = _message_fields(item)
        # Some libraries print an enum, such as ChatRole.USER.
        role = ROLES.get(str(fields.get("role") or fields.get("type") or default_role).lower().rpartition(".")[2])
        said = fields.get("parts") or fields.get("content") or _items(fields, "contents.")
        if role in ("user", "assistant") and (text := _text(said)):
            messages.append({"role": role, "content": text})
    return messages


def _message_fields(item: Any) -> dict[str, Any]:
    match item:
        case str():
            return {"content": item}
        case [str(role), content]:
            return {"role": role, "content": content}
        # As LangChain saves a message.
        case {"data": dict(fields)} | {"kwargs": dict(fields)}:
            return fields
        case dict():
            return {name.removeprefix("message."): value for name, value in item.items()}
    return {}


def _text(said: Any) -> str:
    """Without the parts that are images, tool calls or reasoning."""
    texts = []
    for part in said if isinstance(said, list) else [said]:
        if isinstance(part, dict) and part.get("type", part.get("message_content.type", "text")) == "text":
            part = part.get("text") or part.get("content") or part.get("message_content.text")
        if isinstance(part, str):
            texts.append(part)
    return storable("\n".join(texts)).strip()


def _find(value: Any, keys: tuple[str, ...]) -> str:
    """A pipeline's question or answer: all that it was given or returned, or the text under one of these keys."""
    if isinstance(value, dict):
        for key in keys:
            for found in _each_under(value, key):
                if text := _plain(found):
                    return text
        return _plain(value) if value.get("type") in ("ai", "human") or "role" in value else ""
    return _text(value) if isinstance(value, str) else ""


def _plain(value: Any) -> str:
    if isinstance(value, list):
        value = value[0] if len(value) == 1 else None
    if isinstance(value, dict):
        value = value.get("content") or value.get("data")
    if isinstance(value, str) and _PRINTED_OBJECT.match(value):
        try:
            value = (found := _PRINTED_TEXT.search(value, endpos=2 * MAX_ANSWER_CHARS)) and ast.literal_eval(found[1])
        except (SyntaxError, ValueError):
            return ""
    return _text(value)


def _under(value: Any, key: str) -> Any:
    return next(iter(_each_under(value, key)), None)


def _each_under(value: Any, key: str) -> list[Any]:
    """The values of this key in nested objects, the outermost first."""
    found, level = [], [value]
    for _ in range(DEPTH):
        level = [one for one in level if isinstance(one, dict)]
        found += [one[key] for one in level if key in one]
        level = [inner for one in level for inner in one.values()]
    return found


def _documents(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    return [
        {name: item.get(f"document.{name}") for name in ("id", "content")}
        | {"metadata": _parsed(item.get("document.metadata"))}
        for item in _items(attributes, prefix)
    ]


def _genai_documents(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    documents = _parsed(attributes.get("gen_ai.retrieval.documents"))
    return [one for one in documents if isinstance(one, dict)] if isinstance(documents, list) else []


def _items(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """A list of objects that was flattened into attributes such as `PREFIX0.role`."""
    items: dict[int, dict[str, Any]] = {}
    for name, value in attributes.items():
        if name.startswith(prefix) and (found := _ITEM.fullmatch(name, len(prefix))):
            items.setdefault(int(found[1]), {})[found[2]] = value
    return [items[place] for place in sorted(items)]


def _first(attributes: dict[str, Any], names: tuple[str, ...]) -> str:
    return next((str(attributes[name]) for name in names if type(attributes.get(name)) in (str, int)), "").strip()


def _parsed(value: Any) -> Any:
    """An attribute holds an object as JSON. One that the sender cut short is dropped, and a hidden one too."""
    if value == "__REDACTED__":
        return None
    if isinstance(value, str) and re.match(r'\s*(?:\{\s*["}]|\[\s*["{[\]])', value):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return None
    return value
