import pytest
from aiohttp import web

import facts
from evals.domain.replies import Question, Source
from evals.models import Target
from evals.targets.config import PRESETS
from evals.targets.probe import probe_target
from evals.targets.store import resolve_target
from tests.support.products import (
    ANSWER,
    KEY,
    PASSAGE,
    PRODUCTS,
    TITLE,
    TROUBLE,
    Dify,
    FlowiseAgentflow,
    OlderRAGFlow,
    Onyx,
    OpenAI,
    OpenWebUI,
    RAGFlow,
    Responses,
)


@pytest.fixture
def connect(serve, target):
    def build(preset, product, path=None, **settings):
        settings["body"] = product.body | settings.get("body", {})
        return target(
            serve(product.__call__) + (path or product.path), preset=preset, headers=dict([product.key]), **settings
        )

    return build


@pytest.mark.parametrize("form", ["whole", "streamed"])
@pytest.mark.parametrize(
    ("preset", "fake"), [*PRODUCTS.items(), ("ragflow", OlderRAGFlow), ("flowise", FlowiseAgentflow)]
)
def test_a_products_answer_sources_and_errors_are_read(connect, ask_all, namespace, preset, fake, form):
    product = fake()
    resolved = connect(preset, product, retries=0, **getattr(product, form))
    [reply] = ask_all(resolved, ["How many bolts?"])
    assert (reply.answer, reply.error) == (ANSWER, "")
    assert [(source.title, source.text) for source in reply.sources[:1]] == [(TITLE, PASSAGE)] * (preset != "openai")

    product.fails = True
    [failed] = ask_all(resolved, ["How many bolts?"])
    assert ("HTTP 500" if (preset, form) == ("flowise", "whole") else TROUBLE) in failed.error
    probe = probe_target(namespace=namespace)
    assert TROUBLE in probe.response and not probe.suggestions and KEY not in probe.request


def test_every_preset_has_a_fake_and_an_example_that_is_valid(target):
    assert PRESETS.keys() == PRODUCTS.keys()
    for name, preset in PRESETS.items():
        assert target(preset=name, **preset.example).config.url == preset.example["url"]


@pytest.mark.parametrize(
    ("preset", "fake", "key"),
    [
        ("dify", Dify, "conversation_id"),
        ("ragflow", RAGFlow, "session_id"),
        ("ragflow", OlderRAGFlow, "session_id"),
        ("onyx", Onyx, "chat_session_id"),
    ],
)
def test_a_conversation_stays_in_the_session_that_the_server_issued(connect, ask_all, preset, fake, key):
    resolved, question = connect(preset, product := fake()), Question("It overheats")
    for finding in ("No water.", "It is clear.", "Done."):
        [reply] = ask_all(resolved, [question])
        assert reply.answer == ANSWER
        question = question.followed_by(finding, after=reply)
    first_turn = [None, "issued-1"] if fake is OlderRAGFlow else [None]
    assert [body.get(key) for body in product.bodies] == [*first_turn, "issued-1", "issued-1"]
    assert key not in product.bodies[0]


@pytest.mark.parametrize("form", ["whole", "streamed"])
@pytest.mark.parametrize(
    ("preset", "reason", "cause"),
    [
        ("openai", "length", "token limit"),
        ("open-webui", "length", "token limit"),
        ("azure", "content_filter", "content filter"),
        ("responses", "max_output_tokens", "token limit"),
        ("responses", "content_filter", "content filter"),
    ],
)
def test_an_answer_that_was_cut_short_is_an_error(connect, ask_all, preset, reason, cause, form):
    product = PRODUCTS[preset]()
    product.finish_reason = reason
    [reply] = ask_all(connect(preset, product, **getattr(product, form)), ["Bolts?"])
    assert cause in reply.error and reason in reply.error and reply.answer == ANSWER


def test_a_model_that_spent_its_tokens_on_reasoning_gets_the_same_error(ask):
    async def handler(request):
        return web.json_response({"choices": [{"message": {"content": None}, "finish_reason": "length"}]})

    assert "token limit" in ask(handler, answer="choices[0].message.content").error


def test_a_target_stored_without_a_finish_reason_reads_it_and_null_turns_it_off(connect, ask_all):
    product = OpenAI()
    product.finish_reason = "length"
    assert ask_all(connect("openai", product, finish_reason=None), ["Bolts?"])[0].error == ""
    stored = Target.objects.get()
    del stored.config["finish_reason"]
    stored.save()
    assert "token limit" in ask_all(resolve_target(), ["Bolts?"])[0].error


@pytest.mark.parametrize("form", ["whole", "streamed"])
def test_ragflows_reasoning_is_not_graded_and_its_cut_off_is_an_error(connect, ask_all, form):
    product = RAGFlow()
    resolved = connect("ragflow", product, **getattr(product, form))
    product.pieces = ["<think>", "Maybe 4 bolts.", "</think>", ANSWER]
    reading = facts.read(ask_all(resolved, ["Bolts?"])[0].answer)
    assert [quantity.value for quantity in facts.quantities(reading)] == [3]
    product.pieces = ["Remove", "...\nThe answer is truncated by your chosen LLM due to its limitation."]
    assert "token limit" in ask_all(resolved, ["Bolts?"])[0].error


def test_an_older_ragflows_greeting_is_no_answer(connect, ask_all):
    [reply] = ask_all(connect("ragflow", OlderRAGFlow(), session={"start": None}), ["Bolts?"])
    assert "needs `session.start`" in reply.error


def test_a_failed_file_search_is_an_error(connect, ask_all):
    product = Responses()
    product.search_status = "failed"
    assert "file search failed" in ask_all(connect("responses", product), ["Bolts?"])[0].error


def test_a_flowise_upload_is_never_named_blob(connect, ask_all):
    resolved = connect("flowise", product := FlowiseAgentflow())
    assert ask_all(resolved, ["Bolts?"])[0].sources == (Source(title=TITLE, page=4, text=PASSAGE),)
    product.metadata = {"source": "blob"}
    assert ask_all(resolved, ["Bolts?"])[0].sources == (Source(text=PASSAGE),)


def test_onyx_is_asked_to_stream(connect, ask_all):
    assert ask_all(connect("onyx", product := Onyx()), ["Bolts?"])[0].answer == ANSWER
    assert product.bodies[0]["stream"] is True


def test_a_rate_limit_is_quoted_without_the_key(ask, namespace):
    async def handler(request):
        return web.json_response({"detail": f"160 a week for {KEY}"}, status=429, headers={"Retry-After": "86400"})

    assert "160 a week for [secret]" in ask(handler, preset="onyx", headers=dict([Onyx.key])).error
    probe = probe_target(namespace=namespace)
    assert "160 a week" in probe.reply.error and "160 a week" in probe.response


def test_difys_moderation_replaces_the_text(connect, ask_all):
    product = Dify()
    product.replacement = "I can't help with that."
    assert ask_all(connect("dify", product), ["Bolts?"])[0].answer == product.replacement


def test_a_session_that_cannot_be_started_is_an_error_and_no_greeting(connect, ask_all):
    product = OlderRAGFlow()
    [reply] = ask_all(connect("ragflow", product, session={"id": "data.session"}), ["Bolts?"])
    assert reply.error.startswith("No session could be started") and "data.id" in reply.error
    assert len(product.bodies) == 1


def test_the_connection_test_shows_the_start_of_a_session_too(connect, namespace):
    connect("ragflow", OlderRAGFlow())
    probe = probe_target(namespace=namespace)
    start, asked = probe.request.split("--- then ---")
    assert '"name": "planara-eval"' in start and '"session_id": "issued-1"' in asked
    assert probe.reply.answer == ANSWER


@pytest.mark.parametrize("marker", ["[doc1]", "[ID:0]", "##0$$", "[[1]](https://a.example/2)"])
def test_a_products_citation_marker_is_no_quantity(marker):
    reading = facts.read(f"Remove 3 bolts {marker}.")
    assert [quantity.value for quantity in facts.quantities(reading)] == [3]
    assert [citation.index for citation in facts.citations(reading)] == [1]


def test_parallel_lists_are_paired(connect, ask_all):
    assert ask_all(connect("Open WebUI", OpenWebUI()), ["Bolts?"])[0].sources == (
        Source(document_id="f1", title=TITLE, page=4, text=PASSAGE),
        Source(title="parts.md", text="Use a new gasket."),
        Source(text="Let it cool."),
    )


def test_any_key_can_be_overridden(target):
    body = {"inputs": {"model": "{{vars.model}}"}, "conversation_id": None}
    config = target("https://a.example/", preset="dify", body=body, sources=None, stream={"replace": None}).config
    assert config.body.keys() == {"query", "inputs", "user", "response_mode"}
    assert (config.body["inputs"], config.sources, config.stream.replace) == (body["inputs"], None, None)
    assert config.stream.until == "event == 'message_end'"
    assert PRESETS["dify"].settings["body"]["inputs"] == {}


@pytest.mark.parametrize(
    ("given", "path"),
    [("", "/v1/chat-messages"), ("/v1/", "/v1/chat-messages"), ("/", "/"), ("/v", "/v"), ("/gate/ask", "/gate/ask")],
)
def test_a_base_address_is_completed(target, given, path):
    assert target(f"https://a.example{given}", preset="dify").config.url == f"https://a.example{path}"
