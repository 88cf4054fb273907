import json

import pytest
from aiohttp import web

from evals.domain.replies import Reply, Usage
from evals.domain.spec import QuerySpec
from evals.grading.checks import grade
from evals.runs.answers import try_query
from evals.targets.config import PRESETS
from evals.targets.store import save_target
from facts.follow_ups import in_context
from tenants.roles import Role
from tests.support.assistant import WRONG, command
from tests.support.forms import submit
from tests.support.products import PRODUCTS

FRONT, REAR = "How tight is the front axle nut?", "And the rear?"
WRITTEN = [
    {"role": "assistant", "content": "Hello."},
    {"role": "user", "content": FRONT},
    {"role": "assistant", "content": "25 Nm."},
]


@pytest.fixture
def ask(namespace, serve):
    """Asks the follow-up. `ask.heard` has the bodies that the assistant got."""

    async def handler(request):
        one.heard.append(body := await request.json())
        usage = {"prompt_tokens": 10, "completion_tokens": 2}
        return web.json_response({"answer": "" if "broken" in body.values() else "40 Nm.", "usage": usage})

    def one(history, **settings):
        save_target(namespace=namespace, settings={"url": serve(handler), **settings}, actor="ada")
        return try_query(namespace=namespace, spec=QuerySpec(query=REAR, history=history, expected_facts=["40 Nm"]))

    one.heard = []
    return one


def test_a_query_without_history_keeps_the_keys_of_0_1_0():
    spec = QuerySpec(query="Oil?", expected_facts=["2 L"], history=[])
    assert (spec.match_key, spec.fingerprint) == (
        "a04d281f7bdaf1a8c19b194ebd36709e",
        "510ccd310394073ecd815dd2792a3a40",
    )


def test_history_is_part_of_the_question():
    histories = [[], [FRONT], ["How big is the front tyre?"], [{"role": "user", "content": FRONT}], WRITTEN]
    assert len({QuerySpec(query=REAR, history=history).match_key for history in histories}) == 5
    assert len({QuerySpec(query=REAR, history=[text]).match_key for text in (FRONT, FRONT.upper()[:-1])}) == 1


def test_messages_are_sent_as_they_are(ask):
    assert ask(WRITTEN).passed
    assert [(body["query"], body["history"]) for body in ask.heard] == [(REAR, WRITTEN)]


def test_strings_are_asked_live_in_one_session_and_all_their_tokens_count(ask):
    attempt = ask(["Hello", FRONT], body={"q": "{{query}}", "s": "{{session_id}}"})
    assert [body["q"] for body in ask.heard] == ["Hello", FRONT, REAR] and len({body["s"] for body in ask.heard}) == 1
    assert [message.content for message in attempt.reply.earlier] == ["Hello", "40 Nm.", FRONT, "40 Nm."]
    assert attempt.passed and attempt.reply.usage == Usage(30, 6)


def test_an_error_in_the_history_names_its_turn(ask):
    attempt = ask([FRONT, "broken"])
    assert attempt.error.startswith("In turn 2 of the history") and attempt.reply.usage == Usage(20, 4)


@pytest.mark.parametrize(
    ("history", "target", "message"),
    [
        (WRITTEN, {"body": {"q": "{{query}}"}}, "no place for the history"),
        ([FRONT], {"body": {"q": "{{query}}"}}, "no place for the history"),
        (WRITTEN, {"body": {"q": "{{query}}", "s": "{{session_id}}"}}, "history as strings"),
        ([FRONT], {"body": {"q": "{{query}}", "s": "{{session_id}}"}, "session": {"id": "id"}}, "gave no session id"),
    ],
)
def test_a_follow_up_is_never_asked_without_its_history(ask, history, target, message):
    assert message in ask(history, **target).error
    assert REAR not in [body["q"] for body in ask.heard]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_takes_a_follow_up_or_says_to_use_strings(namespace, serve, preset):
    product, heard = PRODUCTS[preset](), []

    async def handler(request):
        heard.append(await request.text())
        return await product(request)

    settings = {"url": serve(handler) + product.path, "headers": dict([product.key]), "body": product.body}
    save_target(namespace=namespace, settings={"preset": preset, **settings}, actor="ada")
    live, written = (
        try_query(namespace=namespace, spec=QuerySpec(query=REAR, history=history, must_match="."))
        for history in ([FRONT], WRITTEN)
    )
    assert live.passed and FRONT in heard[0] and REAR in heard[1]
    if preset in ("dify", "anythingllm", "onyx", "flowise"):
        assert "history as strings" in written.error and len(heard) == 2
    else:
        assert written.passed and json.dumps(WRITTEN)[:-1] in heard[2]


@pytest.mark.parametrize(
    ("query", "earlier", "whole"),
    [
        (REAR, [FRONT], "And the rear? (How tight is the axle nut?)"),
        ("And the F150?", ["Oil for a 2020 F115?"], "And the F150? (Oil for a 2020)"),
        (REAR, [], REAR),
    ],
)
def test_the_grader_reads_the_earlier_question_less_what_the_follow_up_replaces(query, earlier, whole):
    assert in_context(query, earlier) == whole


@pytest.mark.parametrize(
    ("fact", "answer", "passed"),
    [
        ("rear axle nut 40 Nm", "The rear takes 40 Nm.", True),
        ("rear axle nut 40 Nm", "The front axle nut takes 40 Nm.", False),
        ("40 Nm", "The front nut takes 25 Nm. The rear nut takes 40 Nm.", True),
        ("40 Nm", "The front nut takes 40 Nm. The rear nut takes 25 Nm.", False),
        ("25 Nm", "See above.", False),
    ],
)
def test_an_answer_need_not_repeat_the_subject_but_must_be_about_it(fact, answer, passed):
    assert bool(grade(QuerySpec(query=REAR, history=WRITTEN, expected_facts=fact), Reply(answer)).passed) is passed


def test_the_judge_is_shown_the_turns_as_they_went(rig, provider):
    provider.reply = {"quote": "Remove the", "verdict": "pass"}
    rig.assistant.script(FRONT, "25 Nm.")
    assert try_query(namespace=rig.namespace, spec=QuerySpec(query=REAR, history=[FRONT], rubric="Is short.")).passed
    assert json.loads(provider.requests[0]["messages"][-1]["content"])["history"] == WRITTEN[1:]


def test_a_baseline_file_tells_follow_ups_apart_and_reports_name_them(rig, tmp_path):
    rig.add(REAR, history=[FRONT])
    rig.add(REAR, history=[{"role": "user", "content": "Front tyre?"}])
    rig.lock()
    command("export_baseline", "--namespace", "acme", path := tmp_path / "baseline.json")
    rig.assistant.script(REAR, WRONG)
    ran = command("nightly_eval", "--namespace", "acme", "--baseline", path)
    assert ran.code == 3 and f"{REAR} (after: {FRONT})" in ran.out and f"{REAR} (after: Front tyre?)" in ran.out


def test_editing_the_history_ends_the_reference(rig, client_as):
    [query] = rig.add(REAR, history=[FRONT])
    locked, client = rig.lock(), client_as(Role.REVIEWER)
    submit(client, f"/admin/evals/query/{query.pk}/change/", history="User: Front <b>tyre</b>?\r\nAssistant: 2 bar.")
    assert rig.run(regrade_of=locked.pk).total == 0
    result = rig.run().results.get()
    assert (result.reference, result.unguarded) == ("", "question_edited")
    assert "Front &lt;b&gt;tyre" in client.get(f"/admin/evals/result/{result.pk}/change/").text
