import pytest
from aiohttp import web

from evals.domain.replies import Message, Question

AWKWARD = ['Is the 3/8" hose in C:\\kit?\n{{x}}', "42", "{{namespace}} ${HOME} 50%25 + a&b=c #1 ../°", "null"]


def recording(seen):
    async def handler(request):
        seen.append((request, await request.json() if request.can_read_body else None))
        response = web.json_response({"answer": "3 bolts"})
        response.set_cookie("conversation", "1")
        return response

    return handler


@pytest.mark.parametrize("text", AWKWARD)
def test_a_query_arrives_unchanged_as_a_string(ask, text):
    seen = []
    assert ask(recording(seen), text).answer == "3 bolts"
    assert seen[0][1] == {"query": text}
    assert seen[0][0].content_type == "application/json"


@pytest.mark.parametrize("text", AWKWARD)
def test_a_query_arrives_unchanged_in_a_url(ask, text):
    seen = []
    ask(recording(seen), Question(text, vars={"model": "F/9"}), "/é/{{vars.model}}?q={{ query }}&v=a b", method="get")
    request, body = seen[0]
    assert (request.method, body, dict(request.query)) == ("GET", None, {"q": text, "v": "a b"})
    assert request.rel_url.raw_path == "/%C3%A9/F%2F9"


def test_every_placeholder_is_filled(ask):
    seen = []
    question = Question(
        "Next?", "acme", {"hp": 90}, "s1", (Message("user", "Hot"), Message("assistant", "Water?")), {"coolant_c": 104}
    )
    body = {
        "messages": "{{messages}}",
        "deep": [{"history": "{{history}}", "hp": "{{vars.hp}}", "fixed": 0.5}],
        "line": "{{namespace}}/{{vars.hp}}: {{telemetry}}",
    }
    ask(recording(seen), question, body=body, headers={"X-Session": "{{session_id}}"})
    history = [{"role": "user", "content": "Hot"}, {"role": "assistant", "content": "Water?"}]
    assert seen[0][0].headers["X-Session"] == "s1"
    assert seen[0][1] == {
        "messages": [*history, {"role": "user", "content": "Next?"}],
        "deep": [{"history": history, "hp": 90, "fixed": 0.5}],
        "line": 'acme/90: {"coolant_c": 104}',
    }


def test_a_query_that_lacks_a_variable_is_an_error_and_is_not_sent(ask):
    seen = []
    assert "vars.model" in ask(recording(seen), body={"q": "{{query}}", "m": "{{vars.model}}"}).error
    assert not seen


def test_no_state_passes_between_queries(serve, target, ask_all):
    seen = []
    # By name, since aiohttp's own jar would ignore a cookie from a bare address.
    url = serve(recording(seen)).replace("127.0.0.1", "localhost")
    ask_all(target(url, concurrency=2, body={"q": "{{query}}", "s": "{{session_id}}", "h": "{{history}}"}), range(6))
    assert [(dict(request.cookies), body["h"]) for request, body in seen] == [({}, [])] * 6
    assert len({body["s"] for _, body in seen}) == 6
