import base64
import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone
from google.protobuf.json_format import ParseDict
from google.rpc.status_pb2 import Status
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from sampling.models import OpenTrace, Turn
from sampling.traffic.conventions import read_span
from sampling.traffic.otlp import JSON, PROTOBUF, Span
from tenants.roles import Scope
from tests.support.api import client_with, new_key

TRACE = "5b8efff798038103d269b633813fc60c"
KIND = "openinference.span.kind"


def span(number, start, end, attributes, *, parent=1, **more):
    return {
        "spanId": f"{number:016x}",
        "parentSpanId": "" if number == parent else f"{parent:016x}",
        "startTimeUnixNano": str((1_700_000_000 + start) * 10**9),
        "endTimeUnixNano": str((1_700_000_000 + end) * 10**9),
        "attributes": pairs(attributes),
    } | more


def pairs(attributes):
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in attributes.items()}
    return [{"key": key, "value": {"stringValue": text}} for key, text in texts.items()]


def body(spans, trace=TRACE, media_type=JSON):
    spans = [one | {"traceId": trace} for one in spans]
    if media_type == JSON:
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()
    for one in spans:
        one |= {name: base64.b64encode(bytes.fromhex(one[name])).decode() for name in one if name.endswith("Id")}
    return ParseDict(
        {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}, ExportTraceServiceRequest()
    ).SerializeToString()


def post(client, data, media_type=JSON, url="/api/v1/traces", **headers):
    return client.post(url, data, content_type=media_type, headers=headers)


ROOT = span(
    1, 0, 9,
    {KIND: "CHAIN", "input.value": {"question": "Torque? 4155550132"}, "output.value": "27 Nm", "session.id": "s-77"},
)  # fmt: skip
RETRIEVER = span(
    2, 1, 2,
    {
        KIND: "RETRIEVER",
        "input.value": "plug torque",
        "retrieval.documents.0.document.content": "27 Nm, says ann@acme.example",
        "retrieval.documents.0.document.metadata": {"source": "oil.md"},
    },
)  # fmt: skip
MODEL = span(
    3, 3, 8,
    {
        KIND: "LLM",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "Use these passages to answer",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": "A draft",
    },
)  # fmt: skip
WHOLE = ("Torque? [phone]", "27 Nm", [{"title": "oil.md", "text": "27 Nm, says [email]"}])


def stored():
    return list(Turn.objects.values_list("query", "answer", "sources"))


@pytest.mark.parametrize("media_type", [JSON, PROTOBUF])
@pytest.mark.parametrize("url", ["/api/v1/traces", "/v1/traces", "/api/v1/v1/traces"])
def test_a_trace_becomes_a_masked_turn(api_as, media_type, url):
    data = gzip.compress(body([RETRIEVER, MODEL, ROOT], media_type=media_type))
    reply = post(api_as(Scope.TRAFFIC), data, media_type, url, content_encoding="gzip", accept=media_type)
    assert (reply.status_code, reply["Content-Type"], reply.content.strip(b"{}")) == (200, media_type, b"")
    assert stored() == [WHOLE]
    turn = Turn.objects.get()
    assert (turn.external_id, turn.at.timestamp(), len(turn.session)) == (TRACE, 1_700_000_000, 32)
    kept = json.dumps(OpenTrace.objects.get().parts)
    assert not any(private in kept for private in ("4155550132", "ann@", "s-77"))


def test_the_order_of_arrival_does_not_matter(api_client):
    for number, order in enumerate(permutations([ROOT, RETRIEVER, MODEL]), 1):
        for one in order:
            post(api_client, body([one], f"{number:032x}"))
    assert stored() == [WHOLE] * 6


def test_only_a_span_that_changes_the_turn_has_it_screened_again(api_client):
    post(api_client, body([ROOT]))
    Turn.objects.update(screened_at=timezone.now())
    before = Turn.objects.values().get()
    post(api_client, body([ROOT, MODEL]))
    assert Turn.objects.values().get() == before
    post(api_client, body([RETRIEVER]))
    assert (stored(), Turn.objects.get().screened_at) == ([WHOLE], None)
    assert Turn.objects.get().received_at == before["received_at"]

    OpenTrace.objects.all().delete()
    post(api_client, body([RETRIEVER, MODEL]))
    assert stored() == [WHOLE]


@pytest.mark.django_db(transaction=True)
def test_workers_that_get_parts_of_the_same_traces_at_once_make_one_turn_of_each(namespace):
    key, barrier = new_key(namespace), Barrier(3)

    def send(one):
        barrier.wait()
        try:
            return {post(client_with(key), body([one], f"{number:032x}")).status_code for number in range(1, 9)}
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(send, [ROOT, RETRIEVER, MODEL])) == [{200}] * 3
    assert stored() == [WHOLE] * 8


def test_a_pipeline_that_failed_makes_no_turn(api_client):
    post(api_client, body([MODEL]))
    post(api_client, body([ROOT | {"status": {"code": 2}}]))
    assert stored() == []


@pytest.mark.parametrize(
    "printed",
    [
        r"""GeneratedAnswer(data="It's\n27 Nm", query='Torque?', documents=[])""",
        r"ChatMessage(_role=<ChatRole.ASSISTANT: 'assistant'>, _content=[TextContent(text='It\'s\n27 Nm')])",
    ],
)
def test_the_text_of_a_haystack_object_is_read(printed):
    attributes = {KIND: "CHAIN", "output.value": json.dumps({"llm": {"replies": [printed]}})}
    assert read_span(Span(TRACE, "1", attributes=attributes)).answer == "It's\n27 Nm"


def test_a_reranker_decides_the_sources(api_client):
    reranker = span(4, 2, 3, {KIND: "RERANKER", "reranker.output_documents.0.document.content": "Best"})
    post(api_client, body([ROOT, reranker, RETRIEVER]))
    assert Turn.objects.get().sources == [{"text": "Best"}]


def test_a_reranked_passage_keeps_the_title_that_it_was_retrieved_with(api_client):
    kept = {KIND: "RERANKER", "reranker.output_documents.0.document.content": "27 Nm, says ann@acme.example"}
    post(api_client, body([ROOT, span(4, 2, 3, kept), RETRIEVER]))
    [source] = Turn.objects.get().sources
    assert (source["title"], source["text"][:5]) == ("oil.md", "27 Nm")


SAID = [("system", "Be brief"), ("user", "Oil?"), ("assistant", "10W-30"), ("user", "How much?")]
IN_PARTS = {
    "gen_ai.input.messages": [{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in SAID],
    "gen_ai.output.messages": [
        {"role": "assistant", "parts": [{"type": "reasoning", "content": "Hm"}, {"type": "text", "content": "4 l"}]}
    ],
}
FLATTENED = {"gen_ai.completion.0.content": "4 l"} | {
    f"gen_ai.prompt.{place}.{name}": value
    for place, message in enumerate(SAID)
    for name, value in zip(("role", "content"), message, strict=True)
}
EACH_AN_EVENT = [(f"gen_ai.{role}.message", {"content": text}) for role, text in SAID]


@pytest.mark.parametrize(
    ("attributes", "events"),
    [
        (IN_PARTS, []),
        (FLATTENED, []),
        ({}, [("gen_ai.client.inference.operation.details", IN_PARTS)]),
        ({}, [*EACH_AN_EVENT, ("gen_ai.choice", {"message": {"content": "4 l"}})]),
        (
            {},
            [
                ("gen_ai.content.prompt", {"gen_ai.prompt": [{"role": role, "content": text} for role, text in SAID]}),
                ("gen_ai.content.completion", {"gen_ai.completion": "4 l"}),
            ],
        ),
    ],
)
def test_genai_messages_are_read_from_attributes_or_events(api_client, attributes, events):
    events = [{"name": name, "attributes": pairs(fields)} for name, fields in events]
    post(api_client, body([span(2, 0, 1, {"gen_ai.operation.name": "chat"} | attributes, events=events)]))
    history = [{"role": role, "content": text} for role, text in SAID[1:3]]
    assert list(Turn.objects.values_list("query", "answer", "history")) == [("How much?", "4 l", history)]


def test_spans_that_make_no_turn_are_accepted_and_the_reply_says_why(api_client):
    assert post(api_client, body([span(1, 0, 1, {"http.method": "GET"})])).json() == {}
    silent = post(api_client, body([span(1, 0, 1, {"gen_ai.operation.name": "chat"})]))
    assert "CAPTURE_MESSAGE_CONTENT" in silent.json()["partialSuccess"]["errorMessage"]
    assert post(api_client, body([ROOT], "0" * 32)).json()["partialSuccess"]["rejectedSpans"] == "1"
    assert not Turn.objects.exists() and not OpenTrace.objects.exists()


@pytest.mark.parametrize(
    ("data", "media_type", "encoding", "status", "words"),
    [
        (b"\xff\xff", PROTOBUF, "", 400, "not an OTLP"),
        (b"[1]", JSON, "", 400, "resourceSpans"),
        (b'{"resourceSpans": [1]}', JSON, "", 400, "not an OTLP"),
        (b"[" * 100_000, JSON, "", 400, "not an OTLP"),
        (body([ROOT], "z" * 32), JSON, "", 400, "hexadecimal"),
        (b"\n\0" * 400_000, PROTOBUF, "", 400, "smaller batches"),
        (b"plain", PROTOBUF, "gzip", 400, "gzip"),
        (gzip.compress(b"0" * 2**20) * 17, PROTOBUF, "gzip", 413, "16 MB"),
        (b"{}", JSON, "br", 415, "gzip"),
        (b"{}", "text/plain", "", 415, PROTOBUF),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_refusal_is_in_the_encoding_of_the_request(api_client, data, media_type, encoding, status, words):
    reply = post(api_client, data, media_type, content_encoding=encoding)
    message = Status.FromString(reply.content).message if media_type == PROTOBUF else reply.json()["message"]
    assert reply.status_code == status and words in message


def test_a_key_needs_the_scope(api_as):
    for client, status in ((client_with("wrong"), 401), (api_as(Scope.READ), 403)):
        reply = post(client, body([ROOT], media_type=PROTOBUF), PROTOBUF)
        assert reply.status_code == status and "API key" in Status.FromString(reply.content).message


WORDS = st.sampled_from(
    [
        "role",
        "content",
        "parts",
        "type",
        "text",
        "data",
        "messages",
        "question",
        "answer",
        "history",
        "user",
        "assistant",
        "\x00",
    ]
)
VALUES = st.recursive(
    WORDS | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
NAMES = [*IN_PARTS, *FLATTENED, "input.value", "output.value", "gen_ai.retrieval.documents", "tag.tags", "user.id"]


@given(st.sampled_from(["CHAIN", "LLM", "RETRIEVER"]), st.dictionaries(st.sampled_from(NAMES), VALUES))
def test_attributes_of_any_shape_are_read_as_storable_text(kind, attributes):
    reading = read_span(Span(TRACE, "1", attributes={KIND: kind} | attributes, events=(("gen_ai.choice", attributes),)))
    assert "\0" not in "".join(
        [reading.query, reading.answer, *reading.tags, *(one["content"] for one in reading.history)]
    )
