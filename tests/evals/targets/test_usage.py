import json

import pytest
from aiohttp import web

from core.errors import Refused
from evals.domain.replies import Question, Usage
from evals.targets.store import resolve_target
from tenants.roles import Role
from tests.support.forms import submit

URL = "https://assistant.example/ask"
OPENAI = {"prompt_tokens": 1000, "completion_tokens": 200, "total_tokens": 1200}
COUNTS = {"input_tokens": 1000, "output_tokens": 200}
PRICES = {"input": 2, "output": 10}
NODE = {"data": {"output": {"usageMetadata": {"input_tokens": 500, "output_tokens": 100}}}}
DELTA = {"choices": [{"delta": {"content": "Yes."}}], "model": "m", "usage": None}


def replying(sent):
    """A list is sent as a stream of events."""

    async def handler(request):
        if isinstance(sent, dict):
            return web.json_response(sent)
        events = "".join(f"data: {data}\n\n" for data in [*map(json.dumps, sent), "[DONE]"])
        return web.Response(text=events, content_type="text/event-stream")

    return handler


@pytest.mark.parametrize(
    ("preset", "sent", "model"),
    [
        ("openai", {"choices": [{"message": {"content": "Yes."}}], "usage": OPENAI, "model": "m"}, "m"),
        ("openai", [DELTA, {"choices": [], "usage": OPENAI}], "m"),
        (
            "responses",
            [
                {"type": "response.output_text.delta", "delta": "Yes."},
                {"type": "response.completed", "response": {"usage": COUNTS, "model": "m"}},
            ],
            "m",
        ),
        ("dify", [{"answer": "Yes."}, {"event": "message_end", "metadata": {"usage": OPENAI}}], ""),
        ("anythingllm", {"textResponse": "Yes.", "metrics": OPENAI | {"model": "m"}}, "m"),
        ("flowise", {"text": "Yes.", "agentFlowExecutedData": [{"data": {}}, NODE, NODE]}, ""),
    ],
)
def test_a_preset_reads_tokens_and_the_models_name(ask, preset, sent, model):
    reply = ask(replying(sent), preset=preset, prices=PRICES)
    assert (reply.error, reply.usage, reply.model) == ("", Usage(1000, 200, 0.004), model)


def test_each_count_may_have_its_own_path_and_event(ask):
    events = [{"start": {"read": 7}}, {"text": "Yes."}, {"wrote": 1}, {"wrote": 3}]
    usage = {"input_tokens": "start.read", "output_tokens": "wrote"}
    assert ask(replying(events), stream={"delta": "text"}, usage=usage).usage == Usage(7, 3)


@pytest.mark.parametrize(
    "sent", [{"answer": ""}, {}, {"problem": "No."}, {"answer": "Rem", "finish_reason": "length"}], ids=str
)
def test_an_error_keeps_the_tokens_that_it_cost(ask, sent):
    reply = ask(replying(sent | {"usage": COUNTS}), error="problem")
    assert reply.error and reply.usage == Usage(1000, 200)


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ({"input_tokens": 5}, Usage(5)),
        ({"input_tokens": 0, "output_tokens": "0"}, Usage(0, 0, 0)),
        ({"input_tokens": -1, "output_tokens": True}, None),
        ({"input_tokens": float("nan"), "output_tokens": 1e30}, None),
        (12, None),
    ],
)
def test_only_real_counts_are_read_and_only_both_are_priced(ask, given, read):
    assert ask(replying({"answer": "Yes.", "usage": given}), prices=PRICES).usage == read


def test_a_stream_is_asked_for_its_usage(target):
    assert "stream_options" not in target(URL, preset="openai").config.body
    assert target(URL, preset="openai", body={"stream": True}).config.body["stream_options"] == {"include_usage": True}
    assert (
        "stream_options" not in target(URL, preset="openai", body={"stream": True, "stream_options": None}).config.body
    )


def test_new_prices_make_no_other_target(target):
    before, after = target(URL), target(URL, prices=PRICES)
    assert (before.snapshot, before.digest) == (after.snapshot, after.digest)


def test_a_price_of_nothing_is_saved_from_the_form(client_as):
    submit(client_as(Role.ADMIN), "/admin/evals/target/add/", url=URL, **{"prices.input": "0", "prices.output": "0"})
    assert dict(resolve_target().config.prices) == {"input": 0, "output": 0}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"prices": {"input": 1}}, "prices.output"),
        ({"prices": {"input": -1, "output": 1}}, "prices.input"),
        ({"prices": PRICES, "usage": None}, "needs `usage`"),
        ({"usage": {"total": "a"}}, "usage: must be a path"),
        ({"usage": {"input": "a b"}}, "usage: is not a valid JMESPath"),
    ],
)
def test_wrong_settings_are_named(target, given, message):
    with pytest.raises(Refused, match=message):
        target(URL, **given)


def test_a_condition_on_a_stream_reads_the_list_of_its_events(ask):
    question = Question("q", conditions=("[-1].usage.total_tokens == `1200`",))
    assert ask(replying([DELTA, {"usage": OPENAI}]), question, preset="openai").conditions[0].held


def test_a_path_that_grows_without_end_is_an_error(ask):
    assert "too many steps" in ask(replying({"answer": "Yes."}), sources="[@, @][] | " * 40 + "@").error
