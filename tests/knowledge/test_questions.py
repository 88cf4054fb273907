import json
import os
import signal

import pytest
from django.urls import reverse

from knowledge import questions as requests
from knowledge.models import DraftedChunk, Embedding, Question, QuestionRequest
from knowledge.questions import DraftQuestion, generate_questions, sift
from tenants.roles import Role
from tests.support.assistant import command
from tests.support.manuals import shelve

PARTS = ("impeller", "thermostat", "anode")
MANUAL = {part: (part.title(), f"Replace the {part} every 300 hours, with a new gasket.") for part in PARTS}


def asking(*openings, fail_on=None, error=(400, "context too long")):
    def reply(body):
        part = json.loads(body["messages"][1]["content"])["heading"].lower()
        drafts = [{"question": f"{opening} the {part}?", "answer": "every 300 hours"} for opening in openings]
        return error if part == fail_on else {"questions": drafts}

    return reply


FIRST = ("When do I swap", "How long can I keep", "What is the life of")
SECOND = ("How often do I change", "When do I renew", "What is the interval for")


@pytest.fixture
def manual(namespace, embeddings, provider):
    provider.reply = asking(*FIRST)
    return shelve(namespace, MANUAL)


def generate(*flags):
    return command("generate_questions", "--namespace", "acme", *flags)


def stored():
    return {question.question_id: question.text for question in Question.objects.all()}


def test_each_chunk_gets_numbered_questions_and_keeps_its_vectors(manual):
    before = [(row.pk, list(row.vector)) for row in Embedding.objects.order_by("pk")]
    assert "9 questions for 3 chunks" in generate().out
    assert stored().keys() == {f"{part}_q{number}" for part in PARTS for number in range(3)}
    assert stored()["anode_q0"] == "When do I swap the anode?"
    assert [(row.pk, list(row.vector)) for row in Embedding.objects.order_by("pk")] == before


@pytest.mark.parametrize("form", ['["{}", "{}"]', '```json\n["{}", "{}"]\n```', "Here:\n1. {}\n2) {}", "- {}\n{}"])
def test_a_model_that_ignores_the_schema_is_still_read(namespace, embeddings, provider, form):
    shelve(namespace, {"anode": MANUAL["anode"]})
    questions = [f"{opening} the anode?" for opening in FIRST[:2]]
    provider.reply = form.format(*questions)
    assert generate().code == 0
    assert stored() == {"anode_q0": questions[0], "anode_q1": questions[1]}


def test_a_german_chunk_gets_one_question_for_two_spellings_and_a_second_run_adds_none(namespace, embeddings, provider):
    shelve(namespace, {"oel": ("Schmierung", "Füllen Sie 3,5 Liter Motoröl ein und prüfen Sie den Stand.")})
    provider.reply = {"questions": ["Wie viel Öl?", "wie viel öl ?", "How much Motoröl?"]}
    generate()
    calls = len(provider.requests)
    assert "Skipped 1 chunk" in generate().out
    assert stored() == {"oel_q0": "Wie viel Öl?"} and len(provider.requests) == calls


@pytest.mark.parametrize(
    ("question", "answer", "is_kept"),
    [
        ("When is the water wheel due?", "every 300 hours", True),
        ("Does the impeller need a gasket?", "Yes.", True),
        ("Can it play films?", "Yes", False),
        ("What colour is the impeller?", "bright red", False),
        ("What does the impeller cost?", "The passage does not mention the cost of the impeller.", False),
        ("When is the impeller due?", "every 500 hours", False),
        ("What does E-42 mean?", "replace the impeller", False),
        ("???", "", False),
    ],
)
def test_a_question_is_kept_only_if_the_chunk_answers_it(question, answer, is_kept):
    heading, text = MANUAL["impeller"]
    assert bool(sift([DraftQuestion(question=question, answer=answer)], heading=heading, text=text).kept) == is_kept


def test_too_few_are_asked_for_again_and_too_many_are_cut(manual, provider):
    turns = {part: iter([asking(FIRST[0]), asking(*FIRST, *SECOND)]) for part in PARTS}
    provider.reply = lambda body: next(turns[json.loads(body["messages"][1]["content"])["heading"].lower()])(body)
    assert "15 questions for 3 chunks" in generate().out


def test_a_dry_run_prints_and_neither_stores_nor_embeds(manual, embeddings, provider):
    generate()
    before, embedded = stored(), len(embeddings.texts)
    provider.reply = asking(*SECOND)
    assert "anode_q1 When do I renew the anode?" in generate("--dry-run", "--force").out
    assert (stored(), len(embeddings.texts), DraftedChunk.objects.count()) == (before, embedded, 3)


def test_force_that_fails_midway_loses_nothing_and_the_next_run_finishes_it(manual, provider):
    generate()
    provider.reply = asking(*SECOND, fail_on="anode")
    ran = generate("--force")
    assert ran.code == 1 and "1 chunk got no usable reply" in ran.err
    assert len(stored()) == 9
    assert (stored()["anode_q1"], stored()["impeller_q1"]) == (f"{FIRST[1]} the anode?", f"{SECOND[1]} the impeller?")
    provider.reply = asking(*SECOND)
    assert "3 questions for 1 chunk" in generate().out
    assert stored()["anode_q1"] == f"{SECOND[1]} the anode?"


def test_force_keeps_the_old_questions_when_the_new_cannot_be_embedded(manual, provider, embeddings):
    generate()
    before, provider.reply, embeddings.error = stored(), asking(*SECOND), 400
    assert generate("--force").code == 1 and stored() == before


def test_it_takes_one_document_and_after_a_revision_only_what_changed(namespace, manual):
    shelve(namespace, {"belt": ("Belt", "Replace the belt every 300 hours.")}, doc_id="other")
    assert "for 3 chunks" in generate("--doc-id", "manual").out
    shelve(namespace, MANUAL | {"anode": ("Anode", "Inspect the anode every 300 hours.")})
    assert "for 1 chunk;" in generate("--doc-id", "manual").out
    assert "These are: manual, other" in generate("--doc-id", "manul").err


def test_a_stopped_run_resumes(namespace, manual):
    turns = iter([False])
    assert generate_questions(namespace=namespace, should_stop=lambda: next(turns, True)).done == 1
    assert "6 questions for 2 chunks" in generate().out


def test_ctrl_c_saves_the_open_calls_and_says_how_to_go_on(namespace, embeddings, provider):
    shelve(namespace, {f"anode-{number}": MANUAL["anode"] for number in range(30)})

    def reply(body):
        if len(provider.requests) == 1:
            os.kill(os.getpid(), signal.SIGINT)
        return asking(*FIRST)(body)

    provider.reply = reply
    assert "Stopped. What was saved is kept" in generate().err
    assert 0 < DraftedChunk.objects.count() == len(provider.requests) < 30


def test_with_no_chat_model_it_says_what_to_set(manual, settings, client_as):
    settings.PLANARA_CHAT_MODEL = ""
    ran = generate()
    assert ran.code == 1 and "PLANARA_CHAT_MODEL" in ran.err
    assert "PLANARA_CHAT_MODEL" in client_as(Role.ADMIN).get(reverse("admin:knowledge_question_changelist")).text


def test_a_wrong_key_costs_one_call(manual, provider):
    provider.reply = (401, "no")
    assert "OPENAI_API_KEY" in generate().err and len(provider.requests) == 1


def test_the_page_hands_the_work_to_a_job(manual, client_as):
    page, admin = reverse("admin:knowledge_question_changelist"), client_as(Role.ADMIN)
    assert client_as(Role.REVIEWER).post(page, {"doc_id": ""}).status_code == 403
    admin.post(page, {"doc_id": "manual"})
    assert not stored()
    requests.generate_due()
    assert QuestionRequest.objects.get().state == "done"
    found = admin.get(page, {"q": "anode"}).text
    assert "When do I swap the anode?" in found and "impeller" not in found


def test_the_documents_list_has_it_as_an_action(manual, client_as):
    chosen = {"action": "generate_questions", "_selected_action": [manual["anode"].document_id]}
    client_as(Role.ADMIN).post(reverse("admin:knowledge_document_changelist"), chosen)
    assert QuestionRequest.objects.get().doc_id == "manual"


def test_a_job_tries_failed_chunks_again_later(namespace, manual, provider):
    provider.reply = asking(*FIRST, fail_on="anode")
    requests.request_questions(namespace=namespace, actor="test")
    requests.generate_due()
    request = QuestionRequest.objects.get()
    assert (request.state, request.attempts, len(stored())) == ("waiting", 1, 6) and "1 chunk" in request.error
