import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

import facts
from evals.domain.spec import QuerySpec
from evals.models import Query
from evals.queries.store import create_query, set_status
from knowledge.documents.chunks import ChunkSettings
from knowledge.documents.store import rechunk
from sampling.documents import sample_due
from sampling.models import Candidate, Sample
from tests.support.revisions import publish

pytestmark = pytest.mark.usefixtures("embeddings")
THERMOSTAT = "# Thermostat\n\nRemove the 3 bolts from the cover. Fit a new gasket."


def sample(namespace, *options):
    call_command("sample_queries", "--namespace", namespace.slug, *options, stdout=(out := StringIO()))
    return out.getvalue()


def test_a_worker_finds_a_new_manual_and_draws_ten_queries_once(namespace):
    publish(namespace)
    sample_due()
    candidates = list(Candidate.objects.all())
    assert len({candidate.title for candidate in candidates}) == len(candidates) == 10
    assert {candidate.query.type for candidate in candidates} == {
        "specification",
        "safety",
        "procedure",
        "troubleshooting",
    }
    for candidate in candidates:
        query = candidate.query
        assert (query.status, query.origin) == ("pending", "document")
        for fact in query.spec.expected_facts:
            assert facts.check_fact(fact, facts.read(candidate.text), query=query.text).met
    set_status(namespace=namespace, queries=list(Query.objects.all()), status="retired", actor="ann")
    sample_due()
    assert "Nothing new" in sample(namespace)
    assert [query.status for query in Query.objects.all()] == ["retired"] * 10


def test_a_revision_is_asked_only_about_what_is_new(namespace):
    publish(namespace)
    sample(namespace)
    revision = publish(namespace, {"| Oil filter | 18 Nm |": "| Oil filter | 18 Nm |\n| Anode bolt | 6 Nm |"})
    assert sample(namespace).splitlines()[1:] == ["  What is the torque for the anode bolt?  [6 Nm]"]
    rechunk(document=revision.document, settings=ChunkSettings(size=200), actor="ann")
    assert "Added 0 pending queries. Its text was all in a revision that has been sampled." in sample(namespace)


def test_what_a_query_tests_in_other_words_is_not_asked_again(namespace):
    spec = QuerySpec(query="How much oil goes in the engine?", expected_facts=["1.7 L"])
    create_query(namespace=namespace, spec=spec, actor="ann")
    publish(namespace, text="# Engine oil\n\nThe oil capacity is 1.7 L. Change the oil every 100 hours.")
    assert sample(namespace).splitlines()[1:] == ["  How often should I change the oil?  [every 100 hours]"]


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("# Welcome\n\nThank you for choosing us.", "no table values, quantities, steps or warnings"),
        ("# Öl\n\nDas Öl ist mit dem Filter zu wechseln, und die Schraube ist nicht zu fest.", "English only"),
    ],
)
def test_a_document_with_too_little_to_ask_says_why(namespace, text, why):
    publish(namespace, text=text)
    assert why in sample(namespace)


def test_an_unknown_document_is_refused_with_the_known_ones(namespace):
    publish(namespace, text=THERMOSTAT)
    with pytest.raises(CommandError, match="These are: manual"):
        sample(namespace, "--doc-id", "manuel")


def test_a_fact_that_the_model_made_up_is_dropped_and_counted(namespace, provider):
    publish(namespace, text=THERMOSTAT)
    provider.reply = {
        "queries": [
            {"question": "How do I open the thermostat?", "facts": ["remove 4 bolts", "fit a new gasket"]},
            {"question": "How many bolts hold the thermostat cover?", "facts": ["4 bolts"]},
        ]
    }
    assert "The check dropped 2 of 3 drafted facts." in sample(namespace)
    assert [query.spec.expected_facts for query in Query.objects.all()] == [("fit a new gasket",)]
    instructions, data = provider.requests[0]["messages"]
    assert "3 bolts" in json.loads(data["content"])["passage"]
    assert "3 bolts" not in instructions["content"]


@pytest.mark.parametrize(
    ("question", "fact"),
    [
        ("What is the torque for the oil filter?", "27 Nm"),
        ("What is the maximum torque?", "18 Nm"),
        ("What is the torque for the propeller shaft nut?", "18 Nm"),
        ("Is the torque for the oil filter 18 Nm?", "18 Nm"),
        ("How do I fit the oil filter?", "wet the seal with"),
        ("Oil filter torque", "18 Nm"),
    ],
)
def test_a_model_s_draft_must_pass_the_same_checks(namespace, provider, question, fact):
    table = "| Part | Torque |\n|---|---|\n| Drain plug | 27 Nm |\n| Oil filter | 18 Nm |"
    publish(namespace, text=f"# Torques\n\nWet the seal with oil.\n\n{table}")
    good = {"question": "How tight should the drain plug be?", "facts": ["27 Nm"]}
    provider.reply = {"queries": [{"question": question, "facts": [fact]}, good]}
    sample(namespace, "--most", "2")
    asked = {query.text: query.spec.expected_facts for query in Query.objects.all()}
    assert asked == {good["question"]: ("27 Nm",), "What is the torque for the oil filter?": ("18 Nm",)}


def test_the_best_come_first_and_no_wording_more_than_three_times(namespace):
    rows = "".join(f"| PX-{size} | {size * 2} kg |\n" for size in range(3, 9))
    text = "# Care\n\nNever open the housing. Grease the drive chain every 50 hours.\n\n"
    publish(namespace, text=f"{text}# Models\n\n| Model | Weight |\n|---|---|\n{rows}")
    facts = [line.rpartition("[")[2] for line in sample(namespace).splitlines()[1:]]
    assert facts == ["6 kg]", "every 50 hours]", "8 kg]", "10 kg]", "do not open the housing]"]


def test_a_warning_that_the_manual_repeats_is_asked_once(namespace):
    safety, care = "Do not spray water on the control panel.", "Never spray water directly on the control panel."
    publish(namespace, text=f"# Safety\n\n{safety}\n\n# Care\n\n{care}")
    assert "Added 1 pending" in sample(namespace)


def test_a_question_that_fits_two_values_comes_after_the_exact_one(namespace):
    publish(namespace, text="# Fuel pump\n\n| | |\n|-|-|\n| Current | 4 A |\n| Standby current | 1 A |")
    assert [line.rpartition("[")[2] for line in sample(namespace).splitlines()[1:]] == ["1 A]", "4 A]"]


def test_the_number_of_queries_can_be_chosen(namespace):
    publish(namespace)
    with pytest.raises(CommandError, match="1 to 100 queries, not 0"):
        sample(namespace, "--most", "0")
    assert "Added 15" in sample(namespace, "--most", "15")


def test_the_rules_stand_in_for_a_model_that_fails(namespace, provider):
    publish(namespace)
    provider.reply = (401, "Wrong key")
    said = sample(namespace)
    assert "The model gave no usable reply" in said
    assert "rules wrote 10" in said


def test_a_sample_that_was_given_up_is_tried_again_by_the_command(namespace):
    Sample.objects.create(namespace=namespace, revision=publish(namespace), state="failed", attempts=3)
    assert "Added 10" in sample(namespace)
