import json

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from evals.domain.json_paths import compile_path
from evals.targets.probe import answer_paths, probe_target
from tests.support.assistant import command

KEY = "sk-live-0123456789"
ANSWER = "Remove the 3 bolts from the cover."


def replying(document, status=200):
    async def handle(request):
        return web.json_response(document, status=status)

    return handle


def streaming(*events):
    async def handle(request):
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
        return web.Response(text=body, content_type="text/event-stream")

    return handle


def test_the_command_shows_request_reply_and_reading_with_no_secret(serve, target):
    async def echo(request):
        heard = f"{request.headers['Authorization']} {await request.text()}"
        return web.json_response({"answer": ANSWER + "\x1b[2J", "confidence": 0.8, "sources": ["F150"], "heard": heard})

    body = {"query": "{{query}}", "api_key": "body-secret-42"}
    target(serve(echo) + "/ask?code=zq7", headers={"Authorization": f"Bearer {KEY}", "X-Pin": "zq8"}, body=body)
    ran = command("test_target", "--namespace", "acme", "--query", "How many bolts?")
    assert ran.code == 0
    for shown in ("/[secret]", "X-Pin: [secret]", '"query": "How many bolts?"', "HTTP 200 OK", '"heard"'):
        assert shown in ran.out
    assert f"Answer:     {ANSWER}" in ran.out and "Confidence: 0.8" in ran.out and "Sources:    F150" in ran.out
    assert not any(hidden in ran.out for hidden in (KEY, "body-secret-42", "zq7", "zq8", "\x1b"))


def test_a_refusal_is_shown_in_the_servers_words_and_exits_4(serve, target):
    target(serve(replying({"error": f"{KEY} has expired"}, status=401)), headers={"X-Key": KEY})
    ran = command("test_target", "--namespace", "acme")
    assert ran.code == 4
    assert "[secret] has expired" in ran.out and "Check the key" in ran.out and "look right" not in ran.out


def test_an_unknown_target_is_refused(rig):
    ran = command("test_target", "--namespace", "acme", "--target", "staging")
    assert ran.code == 1 and "known: default" in ran.err


def test_it_asks_a_stored_query_once_with_no_retry(rig):
    rig.add("How many bolts?")
    rig.assistant.default = 503
    assert "503" in probe_target(namespace=rig.namespace).reply.error
    assert rig.assistant.calls == {"How many bolts?": 1}


@pytest.mark.parametrize(
    ("document", "path"),
    [
        (
            {"id": "c-1", "choices": [{"message": {"role": "assistant", "content": ANSWER}}]},
            "choices[0].message.content",
        ),
        ({"message": "success", "data": {"answer": "3", "chunks": [{"content": ANSWER * 9}]}}, "data.answer"),
        ({"echo": "How many bolts?", "sources": [{"text": ANSWER * 9}], "bot-says": ANSWER}, '"bot-says"'),
        ([{"generated_text": ANSWER}], "[0].generated_text"),
        (ANSWER, "@"),
    ],
)
def test_the_first_suggested_path_mends_the_target(namespace, serve, target, document, path):
    url = serve(replying(document))
    target(url)
    best = probe_target(namespace=namespace, query="How many bolts?").suggestions[0]
    assert (best.setting, best.path) == ("answer", path)
    target(url, answer=best.path)
    assert probe_target(namespace=namespace).reply.answer == best.found


def test_sources_and_confidence_under_other_names_are_suggested(namespace, serve, target):
    target(serve(replying({"answer": ANSWER, "meta": {"citations": ["F150"], "confidence_score": 0.7}})))
    found = {found.setting: found.path for found in probe_target(namespace=namespace).suggestions}
    assert found == {"sources": "meta.citations", "confidence": "meta.confidence_score"}


def test_a_stream_is_shown_raw_and_its_path_suggested(namespace, serve, target):
    target(serve(streaming(*({"model": "big one", "d": {"text": piece}} for piece in ("Remove ", "3 bolts")))))
    probe = probe_target(namespace=namespace)
    assert "data: [DONE]" in probe.response
    assert [(s.setting, s.path, s.found) for s in probe.suggestions] == [("stream.delta", "d.text", "Remove 3 bolts")]


def test_a_secret_split_between_events_is_not_shown(namespace, serve, target):
    target(serve(streaming({"text": KEY[:9]}, {"text": KEY[9:]})), headers={"X-Key": KEY}, stream={"delta": "text"})
    probe = probe_target(namespace=namespace)
    assert probe.reply.answer == "[secret]" and KEY[9:] not in repr(probe)


def test_a_long_reply_is_cut(namespace, serve, target):
    target(serve(replying({"answer": ANSWER, "padding": "x" * 300_000})))
    response = probe_target(namespace=namespace).response
    assert len(response) < 21_000 and response.endswith("more characters")


@given(st.recursive(st.text(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8))
def test_every_suggested_path_finds_what_it_promises(document):
    document = {"answer": document, "más": {"reply": document}}
    for suggestion in answer_paths(document, query="q"):
        assert compile_path(suggestion.path)(document) == suggestion.found
