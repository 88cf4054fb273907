"""Our own calls to a chat model, against stand-ins that behave as each provider's source or documentation says."""

import json

import pytest
from asgiref.sync import async_to_sync

from diagnosis.agent import Call
from evals.grading.judge import JudgeReply
from evidence.cases import DraftFindings
from integrations.chat import CUT_OFFS_TO_GIVE_UP, Chat, prompt
from integrations.chat_dialect import Dialect
from integrations.provider import ModelError, ModelUnavailable
from knowledge.questions import DraftQuestions
from knowledge.troubleshooting.extraction import Troubleshooting
from sampling.drafts import WrittenQueries
from tenants.token_use import used_this_month
from tests.support.provider import completion

MESSAGES = prompt("Check it.", "{}")
PASS = {"quote": "3 bolts", "reason": "It says so.", "verdict": "pass"}
SHAPES = [Call, JudgeReply, DraftFindings, DraftQuestions, Troubleshooting, WrittenQueries]
AZURE_TAKES = {"type", "title", "description", "enum", "$ref", "$defs", "anyOf", "items"}
AZURE_TAKES |= {"properties", "required", "additionalProperties"}


def ask(namespace, times=1, *, shape=JudgeReply, max_tokens=None):
    """Each call's completion or error, from one `Chat`."""

    async def one(chat):
        try:
            if max_tokens:
                return await chat.complete_once(MESSAGES, shape=shape, max_tokens=max_tokens)
            return await chat.complete(MESSAGES, shape=shape)
        except ModelError as error:
            return error

    async def each():
        async with Chat(namespace=namespace, purpose="judge") as chat:
            return [await one(chat) for _ in range(times)]

    return async_to_sync(each)()


def azure(thinks=0, most=100_000):
    """A reasoning model, whose reasoning is counted and hidden."""

    def reply(body):
        if "max_tokens" in body:
            said = "Unsupported parameter: 'max_tokens' is not supported with this model."
            return 400, f"{said} Use 'max_completion_tokens' instead."
        if fault := next(schema_faults(body["response_format"]["json_schema"]["schema"]), None):
            return 400, f"Invalid schema for response_format 'Reply': In context=(), '{fault}' is not permitted."
        if (cap := body["max_completion_tokens"]) > most:
            return 400, f"max_tokens is too large: {cap}. This model supports at most {most} completion tokens."
        made = completion(json.dumps(PASS), tokens=thinks + 100)
        if cap <= thinks:
            made = completion("", finish_reason="length", tokens=cap)
        made["usage"]["completion_tokens_details"] = {"reasoning_tokens": min(cap, thinks)}
        return made

    return reply


def schema_faults(node):
    yield from node.keys() - AZURE_TAKES
    if node.get("type") == "object":
        assert node["additionalProperties"] is False and node["required"] == list(node["properties"])
    inner = [*node.get("properties", {}).values(), *node.get("$defs", {}).values(), *node.get("anyOf", ())]
    for part in inner + ([node["items"]] if "items" in node else []):
        yield from schema_faults(part)


def ollama(body):
    """It knows only `max_tokens`, and counts its 6,000 tokens of reasoning with the rest."""
    if (cap := body.get("max_tokens", 10**6)) <= 6000:
        return completion("", finish_reason="length", tokens=cap, reasoning="Hmm." * cap)
    return completion(json.dumps(PASS), tokens=6100, reasoning="Hmm." * 6000)


def anthropic(body):
    """It sees only the messages."""
    knows_shape = '"verdict"' in body["messages"][0]["content"]
    return f"Here it is:\n```json\n{json.dumps(PASS)}\n```" if knows_shape else "The answer looks right to me."


@pytest.mark.parametrize("model", [azure(thinks=6000), ollama])
def test_a_reasoning_model_is_given_room_once_and_every_token_is_counted(namespace, provider, model):
    provider.reply = model
    assert [one.parsed(JudgeReply).verdict for one in ask(namespace, 3)] == ["pass"] * 3
    assert used_this_month() == 4000 + 3 * 6100


def test_a_reply_that_just_runs_on_is_given_no_more_room(namespace, provider):
    provider.reply = completion('{"quote": "' + "bolt " * 4000, finish_reason="length")
    with pytest.raises(ModelError, match="cut off"):
        ask(namespace)[0].text()
    assert len(provider.requests) == 1


@pytest.mark.parametrize(("model", "advice"), [(azure(thinks=50_000), "Raise"), (azure(6000, most=16_384), "Lower")])
def test_reasoning_that_never_fits_is_one_error_that_names_the_setting(namespace, provider, model, advice):
    provider.reply = model
    errors = ask(namespace, 20)
    [message] = set(map(str, errors))
    assert f"{advice} PLANARA_REASONING_TOKENS" in message and isinstance(errors[-1], ModelUnavailable)
    assert len(provider.requests) <= 1 + 2 * CUT_OFFS_TO_GIVE_UP


def test_the_setting_that_the_error_names_mends_it(namespace, provider, settings):
    provider.reply, settings.PLANARA_REASONING_TOKENS = azure(6000, most=16_384), 12_000
    assert ask(namespace)[0].parsed(JudgeReply).verdict == "pass"


def test_the_monthly_cap_stops_a_second_try(namespace, provider):
    provider.reply, namespace.monthly_token_cap = ollama, 3000
    namespace.save()
    assert "monthly cap" in str(ask(namespace)[0])
    assert len(provider.requests) == 1


@pytest.mark.parametrize("model", [azure(thinks=6000), ollama])
def test_a_trials_cap_is_exact_on_every_provider(namespace, provider, model):
    provider.reply = model
    [reply] = ask(namespace, max_tokens=500)
    assert (reply.at("choices[0].finish_reason"), used_this_month()) == ("length", 500)


@pytest.mark.parametrize("shape", SHAPES)
def test_azure_takes_every_schema(namespace, provider, shape):
    provider.reply = azure()
    ask(namespace, 2, shape=shape, max_tokens=500)
    assert used_this_month() == 200 and len(provider.requests) <= 4


def test_a_schemas_limits_are_sent_where_they_are_taken_and_described_elsewhere(namespace, provider):
    provider.reply = azure()
    ask(namespace, shape=Troubleshooting, max_tokens=500)
    first, *_, last = (body["response_format"]["json_schema"]["schema"]["properties"] for body in provider.requests)
    assert (first["causes"]["maxItems"], last["causes"]["description"]) == (10, "(maxItems: 10)")


def test_a_provider_that_ignores_the_schema_is_told_it_in_the_prompt(namespace, provider):
    provider.reply = anthropic
    assert [one.parsed(JudgeReply).verdict for one in ask(namespace, 3)] == ["pass"] * 3
    assert len(provider.requests) == 4


def test_a_provider_that_refuses_any_schema_is_told_it_in_the_prompt_except_in_a_trial(namespace, provider):
    refusal = (400, "This response_format type is unavailable now")
    provider.reply = lambda body: refusal if "response_format" in body else anthropic(body)
    assert ask(namespace)[0].parsed(JudgeReply).verdict == "pass"
    assert isinstance(ask(namespace, max_tokens=500)[0], ModelUnavailable)


def test_openai_and_anthropic_get_their_form_from_the_first_request(settings):
    def first_request(base_url):
        settings.OPENAI_BASE_URL = base_url
        return Dialect.first_guess().request(model="m", messages=MESSAGES, shape=JudgeReply, cap=9)

    assert first_request("").keys() == {"model", "messages", "max_completion_tokens", "response_format", "store"}
    assert "verdict" in anthropic(first_request("https://api.anthropic.com/v1/"))
