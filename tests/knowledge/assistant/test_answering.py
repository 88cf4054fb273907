import json

import pytest

import facts
from knowledge.assistant import ABSTENTION, ask
from knowledge.search.index import add_questions
from knowledge.tuning.versions import change_tuning, current_tuning
from tenants.roles import Scope
from tests.support.manuals import shelve

TORQUES = "| Fastener | Torque |\n|---|---|\n| Oil drain plug | 27 Nm |\n| Oil filter | 18 Nm |\n| Spark plug | 17 Nm |"
CODES = "| Code | Meaning |\n|---|---|\n| E-15 | Sensor circuit open |\n| E-42 | Low pressure |"
MANUAL = {
    "torques": ("Specifications > Torques", f"Tighten cold:\n\n{TORQUES}"),
    "codes": ("Troubleshooting > Fault codes", CODES),
    "first": ("Cooling > Changing the impeller", "1. Drop the lower unit.\n2. Lift the housing."),
    "second": ("Cooling > Changing the impeller", "3. Fit the new impeller.\n4. Grease the shaft."),
    "storing": ("Storing the motor", "Drain the vapor separator and flush the passages."),
}
WINTERIZE = "How do I winterize the outboard motor?"


@pytest.fixture
def manual(namespace, embeddings):
    return shelve(namespace, MANUAL)


@pytest.fixture
def answer(namespace, manual):
    return lambda query: ask(namespace=namespace, query=query)


def tune(namespace, **changes):
    version, tuning = current_tuning()
    change_tuning(namespace=namespace, tuning=tuning.but(**changes), expected_version=version, actor="test")


@pytest.mark.parametrize(
    ("query", "values"),
    [
        ("What is the torque of the oil drain plug?", ["27"]),
        ("Torque of the spark plug and the oil filter?", ["18", "17"]),
        ("What are the torques?", ["27", "18", "17"]),
    ],
)
def test_a_table_gives_its_header_and_the_rows_asked_for(answer, query, values):
    text = answer(query).answer
    assert text.startswith("Torques [1]\n\nTighten cold:\n\n| Fastener | Torque |\n|---|---|\n")
    assert [value for value in ("27", "18", "17") if value in text] == values


def test_a_procedure_that_was_cut_comes_whole_and_in_order(answer):
    given = answer("How do I change the impeller?")
    assert given.answer == f"Changing the impeller [2][1]\n\n{MANUAL['first'][1]}\n\n{MANUAL['second'][1]}"
    assert [source.chunk_id for source in given.sources[:2]] == ["second", "first"]


@pytest.mark.parametrize("code", ["E-42", "e42", "E 42"])
def test_a_code_gives_its_row_alone(answer, code):
    text = answer(f"What does fault code {code} mean?").answer
    assert "Low pressure" in text and "E-15" not in text


@pytest.mark.parametrize("query", ["Who won the cup in 1966?", "What does fault code E-99 mean?", WINTERIZE, "the?"])
def test_it_abstains_in_words_that_the_grader_knows(answer, query):
    given = answer(query)
    assert (given.answer, given.confidence) == (ABSTENTION, 0)
    assert facts.is_refusal(facts.read(given.answer)).met


def test_it_abstains_with_no_documents(namespace, embeddings):
    assert ask(namespace=namespace, query="Which oil?").answer == ABSTENTION


def test_an_association_makes_a_technicians_term_answerable(namespace, answer):
    tune(namespace, ontology=[{"term": "winterize", "expansion": "storing drain flush"}])
    given = answer(WINTERIZE)
    assert "vapor separator" in given.answer and given.tuning_version == 1
    assert "vapor separator" in answer("Which winterizing jobs come before the cold season?").answer


def test_a_mapped_code_is_answered_from_its_section(namespace, answer):
    tune(namespace, fault_codes=[{"code": "P0117", "section": "Fault codes", "meaning": "sensor circuit"}])
    text = answer("P0117?").answer
    assert "E-15" in text and "E-42" not in text


def test_a_hypothetical_question_bridges_the_wording(namespace, manual, answer):
    add_questions(namespace=namespace, questions={manual["storing"]: ["How is an outboard winterized?"]})
    assert "vapor separator" in answer(WINTERIZE).answer


def test_the_chat_model_gets_the_passages_as_data_and_the_notes_as_instructions(namespace, answer, provider):
    tune(namespace, prompt_notes=["Name the tool."], ontology=[{"term": "winterize", "expansion": "storing drain"}])
    provider.reply = "Drain it [1]."
    given = answer(WINTERIZE)
    system, user = (message["content"] for message in provider.requests[0]["messages"])
    assert given.answer == "Drain it [1]." and given.confidence > 0
    assert system.endswith("Name the tool.") and "vapor" not in system
    assert json.loads(user)["passages"][0]["text"] == MANUAL["storing"][1]
    assert json.loads(user)["glossary"] == ["winterize: storing drain"]


def test_the_chat_model_may_abstain_and_is_not_asked_where_the_manual_is_silent(answer, provider):
    provider.reply = "Sorry, the passages do not mention that."
    assert answer("What are the torques?").answer == answer("Who won the cup?").answer == ABSTENTION
    assert len(provider.requests) == 1


def test_the_route_answers_from_the_keys_namespace_only(manual, api_as, outsider):
    def post(client, query="What are the torques?"):
        return client.post("/api/v1/assistant/query", {"query": query, "session_id": "ignored"})

    reply = post(api_as(Scope.SEARCH)).json()
    assert (
        reply.keys() == {"answer", "confidence", "sources", "tuning_version", "diagnostic"}
        and "27 Nm" in reply["answer"]
    )
    assert reply["sources"][0].keys() == {"chunk_id", "document_id", "title", "page", "text"}
    assert post(api_as(where=outsider)).json()["sources"] == []
    assert post(api_as(Scope.READ)).status_code == 403
    assert post(api_as(), " ").status_code == post(api_as(), "x" * 10_001).status_code == 400


def test_a_failing_chat_model_is_an_error_and_no_answer(manual, api_client, provider):
    provider.reply = (401, "bad key")
    response = api_client.post("/api/v1/assistant/query", {"query": "What are the torques?"})
    assert response.status_code == 502 and "OPENAI_API_KEY" in response.json()["detail"]


def test_a_follow_up_is_looked_up_with_the_question_before_it(namespace, manual):
    def after(earlier, query):
        return ask(namespace=namespace, query=query, history=[(earlier, "…")]).answer

    assert "27 Nm" in after("Where is the oil drain plug?", "What torque does it take?")
    assert "18 Nm" not in after("Where is the oil drain plug?", "What torque does it take?")
    assert after("Torque of the oil drain plug?", WINTERIZE) == ABSTENTION
