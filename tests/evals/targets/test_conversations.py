import json

import pytest
from aiohttp import web

from core.errors import Refused
from evals.domain.attempts import Attempt, dump_attempts, load_attempts
from evals.domain.replies import Diagnostic, Question
from evals.targets.probe import probe_target
from evals.targets.store import resolve_target


def replying(document, heard=None):
    async def handler(request):
        if heard is not None:
            heard.append((request.path_qs, await request.json()))
        return web.json_response(document)

    return handler


def test_the_default_body_carries_a_conversation(serve, target, ask_all):
    resolved = target(serve(replying({"answer": "Is water flowing?"}, heard := [])))
    first = Question("It overheats", telemetry={"coolant_c": 104}, in_conversation=True)
    [reply] = ask_all(resolved, [first])
    ask_all(resolved, [first.followed_by("No.", after=reply)])
    shared = {"session_id": first.session_id, "telemetry": {"coolant_c": 104}}
    history = [{"role": "user", "content": "It overheats"}, {"role": "assistant", "content": "Is water flowing?"}]
    assert [body for _, body in heard] == [
        {"query": "It overheats", "history": [], **shared},
        {"query": "No.", "history": history, **shared},
    ]


def test_a_diagnosis_and_the_tunings_version_are_read_and_stored(ask):
    state = {"path": "overheating", "check": "Water?", "candidates": ["impeller"], "repair": None, "confidence": 0}
    reply = ask(replying({"answer": "Water?", "diagnostic": state, "tuning_version": 0}))
    assert (reply.diagnostic, reply.tuning_version) == (Diagnostic("overheating", "Water?", ("impeller",), None, 0), 0)
    assert load_attempts(dump_attempts([Attempt(reply)]))[0].reply == reply


@pytest.mark.parametrize("beside", [{}, {"answer": None}, {"answer": ""}])
def test_a_check_stands_in_for_a_missing_answer(ask, beside):
    reply = ask(replying({"diagnostic": {"check": "Water?"}, **beside}))
    assert (reply.error, reply.answer) == ("", "Water?")


@pytest.mark.parametrize(
    ("listed", "read"),
    [([{"cause": "pump", "p": 0.5}, {"name": "hose"}], ("pump", "hose")), ([{"p": 0.5}], None), ([], ())],
)
def test_candidates_that_cannot_be_read_are_not_taken_for_none_left(ask, listed, read):
    reply = ask(replying({"answer": "Water?", "diagnostic": {"check": "Water?", "candidates": listed}}))
    assert reply.diagnostic.candidates == read


@pytest.mark.parametrize("odd", [True, "text", -1.5, [1], {"path": {}, "candidates": "all", "confidence": 80}])
def test_details_of_another_shape_count_as_missing(ask, odd):
    reply = ask(replying({"answer": "Yes.", "diagnostic": odd, "tuning_version": odd}))
    assert (reply.error, reply.diagnostic, reply.tuning_version) == ("", None, None)


def test_a_session_may_stand_in_the_url_and_its_start_may_hold_secrets(serve, target, ask_all, namespace):
    url = serve(replying({"answer": "Yes, hush-secret-1.", "id": "a/b"}, heard := []))
    start = {"url": url + "/new?code=hush-secret-2&for={{namespace}}", "body": {"tenant": "${TENANT}"}}
    session = {"id": "id", "start": start}
    resolved = target(url + "/chats/{{session_id}}", session=session, environ={"TENANT": "hush-secret-1"})
    [reply] = ask_all(resolved, [Question("Bolts?", "acme")])
    assert heard == [
        ("/new?code=hush-secret-2&for=acme", {"tenant": "hush-secret-1"}),
        ("/chats/a%2Fb", {"query": "Bolts?"}),
    ]
    assert "hush" not in repr([reply, resolved, probe_target(namespace=namespace)])
    with pytest.raises(Refused, match="--send-headers"):
        resolve_target(url="https://staging.example")
    moved = resolve_target(url="https://staging.example", send_headers=True)
    assert moved.config.session.start.url.startswith("/new?code=hush") and "hush" not in repr(moved)


def test_json_lines_are_read_with_the_paths_that_the_test_suggests(serve, target, namespace):
    async def lines(request):
        events = [{"response": "Remove ", "done": False}, {"response": "3 bolts."}, {"response": "", "done": True}]
        return web.Response(text="\n".join(map(json.dumps, events)), content_type="application/json")

    url, stream = serve(lines), {}
    for _ in range(2):
        target(url, stream=stream or None)
        found = probe_target(namespace=namespace).suggestions[0]
        stream[found.setting.removeprefix("stream.")] = found.path
    target(url, stream=stream)
    assert stream == {"delta": "response", "until": "done"}
    reply = probe_target(namespace=namespace).reply
    assert (reply.answer, reply.error) == ("Remove 3 bolts.", "")
