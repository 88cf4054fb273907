import asyncio
import json

import pytest
from aiohttp import web

from evals.domain.replies import Source

STREAM = {"delta": "text"}


def saying(body, content_type="application/json", status=200):
    async def handler(request):
        text = body if isinstance(body, str) else json.dumps(body)
        return web.Response(text=text, content_type=content_type, status=status)

    return handler


def streaming(*packets, forever=b"", content_type="text/event-stream"):
    async def handler(request):
        response = web.StreamResponse(headers={"Content-Type": content_type})
        await response.prepare(request)
        for packet in packets:
            await response.write(packet)
            await asyncio.sleep(0.005)
        while forever:
            await response.write(forever)
            await asyncio.sleep(0.01)
        return response

    return handler


def test_a_reply_is_read_through_its_paths(ask):
    body = {"choices": [{"message": {"content": "3 bolts"}}], "meta": {"score": 0.9, "docs": ["Cooling"]}}
    reply = ask(saying(body), answer="choices[0].message.content", confidence="meta.score", sources="meta.docs")
    assert (reply.answer, reply.confidence, reply.sources) == ("3 bolts", 0.9, (Source(title="Cooling"),))
    assert (reply.error, reply.latency_ms >= 0) == ("", True)


@pytest.mark.parametrize(("answer", "text"), [(0, "0"), (3.5, "3.5"), ("3\x00 bolts \ud83d", "3\ufffd bolts \ufffd")])
def test_a_number_or_a_damaged_answer_becomes_storable_text(ask, answer, text):
    assert ask(saying({"answer": answer})).answer == text


@pytest.mark.parametrize(
    ("given", "read"),
    [("0.8", 0.8), ("80%", 0.8), (0, 0), *[(odd, None) for odd in (float("nan"), None, True, "high", 85, [1])]],
)
def test_confidence_is_a_number_from_zero_to_one_or_missing(ask, given, read):
    reply = ask(saying({"answer": "3", "confidence": given}))
    assert (reply.confidence, reply.error) == (read, "")


def test_sources_are_read_under_their_usual_names(ask):
    sources = [
        {"chunk_id": "c1", "document_id": 7, "title": "Cooling\x00", "page": "12", "text": "3 bolts"},
        {"id": 5, "name": "Fuel", "content": "50:1", "page": "iv"},
        {"pageContent": "Oil", "metadata": {"source": "oil.pdf", "page": 3.0}},
        None,
        {"score": 1},
    ]
    assert ask(saying({"answer": "3", "sources": sources})).sources == (
        Source("c1", "7", "Cooling\ufffd", 12, "3 bolts"),
        Source("5", "", "Fuel", None, "50:1"),
        Source("", "", "oil.pdf", 3, "Oil"),
    )


@pytest.mark.parametrize(
    ("handler", "cause"),
    [
        (saying("<!doctype html><p>Sign in", "text/html"), "HTML, not JSON"),
        (saying({"data": [{"reply": "3"}], "id": 1}), "`answer` matches nothing. The reply has: data[0].reply, id."),
        (saying({"answer": {"text": "3"}}), "gives an object, not text. The reply has: answer.text."),
        (saying({"answer": False}), "not text"),
        (saying({"answer": " \n"}), "is blank"),
        (saying({"error": {"message": "no such model"}}), "no such model"),
        (saying(""), "empty"),
        (saying('{"answer": "3'), "not valid JSON"),
        (saying("[" * 100_000), "not valid JSON"),
        (saying("data: {}\n\n", "text/event-stream"), "Set the target's `stream`"),
        (saying({"detail": "question is required"}, status=422), 'HTTP 422: {"detail": "question is required"}'),
        (streaming(*[b" " * 1_000_000] * 100, content_type="application/json"), "larger than the limit of 5,000,000"),
    ],
)
def test_a_reply_with_no_answer_is_an_error_that_names_the_cause(ask, handler, cause):
    assert cause in ask(handler).error


def test_a_reply_that_drips_forever_times_out(ask):
    assert "no whole reply within 0.2 s" in ask(streaming(forever=b" "), timeout_s=0.2).error


def test_a_stream_cut_inside_a_character_is_read_intact(ask):
    data = 'data: {"text": "71 °C\u2028open"}\n\ndata: [DONE]\n\n'.encode()
    cut = data.index("°".encode()) + 1
    reply = ask(streaming(data[:cut], data[cut:]), stream=STREAM)
    assert (reply.answer, reply.error) == ("71 °C\u2028open", "")


def test_a_stream_gathers_its_parts_and_ends_at_the_marker(ask):
    events = [{"sources": ["Cooling"]}, {"text": "ok \ud83d"}, {"text": "\ude00 "}, {"text": 3, "confidence": 0.7}]
    packets = [f"data: {json.dumps(event)}\n\n".encode() for event in events]
    reply = ask(streaming(*packets, b"data: [DONE]\n\n", forever=b": ping\n\n"), stream=STREAM)
    assert (reply.answer, reply.confidence, reply.sources, reply.error) == (
        "ok 😀 3",
        0.7,
        (Source(title="Cooling"),),
        "",
    )


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ({}, "closed before its end marker"),
        ({"forever": b": ping\n\n"}, "timed out"),
        ({"forever": b'data: {"error": "overloaded"}\n\ndata: [DONE]\n\n'}, "overloaded"),
        ({"forever": b'data: {"text": \n\ndata: [DONE]\n\n'}, "not valid JSON"),
    ],
)
def test_a_broken_stream_is_an_error_and_keeps_its_text(ask, ending, cause):
    reply = ask(streaming(b'data: {"text": "Remove 3"}\n\n', **ending), stream=STREAM, timeout_s=0.4)
    assert cause in reply.error
    assert reply.answer == "Remove 3"


@pytest.mark.parametrize(
    ("handler", "stream"),
    [
        (streaming(b"data: 3\n\ndata:  bolts\n\ndata: [DONE]"), {"delta": "@"}),
        (streaming(b'data: {"text": "3 bolts"}\n\n'), STREAM | {"done": None}),
        (
            streaming(b'data: {"text": "3 bolts"}\n\nevent: end\ndata: {"text": "3 bolts"}\n\n'),
            STREAM | {"done": "end"},
        ),
        (saying('data: {"text": "3 bolts"}\n\ndata: [DONE]\n\n'), STREAM),
        (saying({"answer": "3 bolts"}), STREAM),
    ],
)
def test_other_shapes_of_stream_give_the_same_answer(ask, handler, stream):
    reply = ask(handler, stream=stream)
    assert (reply.answer, reply.error) == ("3 bolts", "")


def test_a_delta_path_that_matches_nothing_names_the_keys(ask):
    assert "The reply has: token." in ask(streaming(b'data: {"token": "3"}\n\ndata: [DONE]\n\n'), stream=STREAM).error


@pytest.mark.parametrize("shape", ["answer", "rejection", "keys", "text"])
def test_an_echoed_secret_is_struck_out(serve, target, ask_all, shape):
    async def echo(request):
        said = f"{request.headers['Authorization'][7:]} {request.raw_path} {request.query['k']} {await request.text()}"
        if shape == "text":
            return web.Response(text=said)
        body = {said: 1} if shape == "keys" else {"answer": said, "sources": [{"title": said, "text": said}]}
        return web.json_response(body, status=400 if shape == "rejection" else 200)

    resolved = target(
        serve(echo) + "/?k=${IN_URL}",
        environ={"IN_URL": "hush/2 +&é", "IN_BODY": 'hush"3333'},
        headers={"Authorization": "Bearer hush-1"},
        body={"q": "{{query}}", "k": "${IN_BODY}"},
    )
    reply = repr(ask_all(resolved, ["?"])[0])
    assert "[secret]" in reply
    assert "hush" not in reply


def test_ordinary_words_in_headers_are_left_in_answers(ask):
    answer = "Open the outboard engine, step 1"
    assert ask(saying({"answer": answer}), path="/?lang=en&v=1", headers={"X-Product": "outboard"}).answer == answer


def test_a_product_name_in_a_header_stays_in_answers_but_not_in_errors(ask):
    sent = {
        "path": "/?hull=Bayliner+175",
        "headers": {"X-Model": "F115-2020", "X-Key": "AB12-CD34", "X-Org": "x7Kq29Lm"},
    }
    said = "F115-2020 Bayliner 175 AB12-CD34 x7Kq29Lm"
    assert ask(saying({"answer": said}), **sent).answer == "F115-2020 Bayliner 175 [secret] [secret]"
    assert "F115" not in ask(saying({"error": said}), error="error", **sent).error
