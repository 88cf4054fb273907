from uuid import uuid4

import pytest
from django.db.models.functions import Now

from core.errors import Refused
from evals.models import Query
from evals.queries.store import edit_query, set_status
from knowledge.models import SearchIndex
from sampling import complaints, inbox
from sampling.complaints import follow_up
from sampling.models import Complaint
from sampling.paraphrases import ungroup
from sampling.screening.passages import facts_in
from sampling.similarity import differ
from tenants.scoping import across_namespaces, within
from tests.support.feedback import thumbs_down
from tests.support.manuals import shelve

ASKED, REWORDED = "How do I remove the thermostat?", "How to remove a thermostat"
STEPS = "1. Remove the 3 bolts from the thermostat cover.\n2. Fit a new gasket."
MANUAL = {"t": ("Removing the thermostat", STEPS), "o": ("Oil", "The oil capacity is 1.7 L.")}


def listed():
    return [(card.query.text, card.reach.reports) for card in inbox.cards(inbox.waiting())]


@pytest.mark.parametrize(
    "pair",
    [
        "What does {} mean?|E-42|E-43",
        "What does {} mean?|E-42|F-42",
        "Is {} enough?|12 V|12 A",
        "Does it have {} bolts?|three|four",
        "Oil capacity{}|| of the F150",
        "The {} motor stalls|left|right",
        "How do I {} the pump?|fit|remove",
        "How do I {} the pump?|take off|install",
        "Turn the heater {}|on|off",
        "How do I {} the door?|lock|unlock",
        "The engine {} when cold|starts|won't start",
        "Replace the {} filter|oil|fuel",
        "Replace the fuel pump{}|| relay",
        "Pinout of connector {}|A|B",
        "{} is the filter changed?|Why|When",
    ],
)
def test_near_misses_differ(pair):
    sentence, *words = pair.split("|")
    first, second = map(sentence.format, words)
    assert differ(first, second) and differ(second, first)


@pytest.mark.parametrize("pair", [(ASKED, REWORDED), ("What is E-42?", "e42 meaning"), ("Is 12V low?", "12 V is low?")])
def test_paraphrases_do_not(pair):
    assert not differ(*pair)


def test_a_paraphrase_counts_for_the_first_wording_until_it_is_ungrouped(namespace, embeddings):
    thumbs_down(namespace, ASKED)
    other = thumbs_down(namespace, REWORDED)
    follow_up()
    thumbs_down(namespace, REWORDED)
    assert listed() == [(ASKED, 3)]
    other = ungroup(query=Query.objects.get(pk=other.pk), actor="ann")
    shelve(namespace, MANUAL)
    follow_up()
    assert listed() == [(REWORDED, 2), (ASKED, 1)]
    with pytest.raises(Refused, match="not grouped"):
        ungroup(query=other, actor="ann")


def test_a_grouped_query_that_is_brought_back_takes_its_reports_along(namespace, embeddings):
    thumbs_down(namespace, ASKED)
    thumbs_down(namespace, REWORDED)
    follow_up()
    set_status(namespace=namespace, queries=[Query.objects.get(status="retired")], status="pending", actor="ann")
    assert listed() == [(ASKED, 1), (REWORDED, 1)]


def test_equal_vectors_do_not_group_other_codes(namespace, embeddings):
    embeddings.dimensions = 1
    for code in ("E-42", "E-43"):
        thumbs_down(namespace, f"What does {code} mean?")
    follow_up()
    assert len(listed()) == 2


def test_nothing_is_grouped_across_namespaces_or_after_a_persons_edit(namespace, outsider, embeddings):
    with within(outsider):
        thumbs_down(outsider, ASKED)
    thumbs_down(namespace, ASKED)
    other = thumbs_down(namespace, REWORDED)
    edit_query(query=other, spec=other.spec.changed(expected_facts=["3 bolts"]), actor="ann")
    follow_up()
    assert len(listed()) == 2


def test_facts_are_suggested_once_the_manual_arrives_and_are_not_yet_expected(namespace, embeddings):
    thumbs_down(namespace, ASKED, answer="Remove 4 bolts.")
    thumbs_down(namespace, "Who won the cup?")
    follow_up()
    shelve(namespace, MANUAL)
    follow_up()
    answered, silent = inbox.cards(inbox.waiting())
    assert answered.suggestions == ["Remove the 3 bolts from the thermostat cover", "Fit a new gasket"]
    assert (answered.candidate.chunk_id, answered.query.spec.expected_facts) == ("t", ())
    assert (silent.suggestions, silent.source) == ([], "")
    embeddings.texts.clear()
    follow_up()
    assert embeddings.texts == []


def test_the_source_goes_when_no_passage_answers_any_more(namespace, embeddings):
    query = thumbs_down(namespace, "What is the oil capacity?")
    for manual, source in ((MANUAL, MANUAL["o"][1]), ({"t": MANUAL["t"]}, "")):
        shelve(namespace, manual)
        SearchIndex.objects.update(vectors_stamp=uuid4())
        follow_up()
        [card] = inbox.cards([query.pk])
        assert card.source == source
    assert (card.suggestions, card.place, card.candidate.chunk_id) == ([], "", "")


def test_a_fact_that_the_source_does_not_state_is_left_out():
    table = "| Fastener | Torque |\n|---|---|\n| Drain plug | 27 Nm |\n| Oil filter | 18 Nm |"
    assert facts_in(table.replace("18", "19"), source=table, question="Torques?") == ["Drain plug 27 Nm"]


def test_a_model_that_is_down_is_tried_again(namespace, embeddings):
    embeddings.error = 400
    thumbs_down(namespace, ASKED)
    follow_up()
    assert "no vectors" in Complaint.objects.get(state="waiting").error
    embeddings.error = None
    Complaint.objects.update(due_at=Now())
    follow_up()
    assert Complaint.objects.get().state == "done"


def test_follow_ups_get_facts_for_their_subject_and_are_not_grouped(namespace, embeddings):
    shelve(namespace, MANUAL)
    queries = [
        thumbs_down(namespace, "And how do I remove it?", history=[f"Where is {x} thermostat?"]) for x in ("the", "a")
    ]
    follow_up()
    assert len(listed()) == 2
    assert all("3 bolts" in " ".join(Complaint.objects.get(query=query).suggestions) for query in queries)


def test_a_card_gets_its_facts_after_the_documents_are_reindexed(namespace, embeddings):
    shelve(namespace, MANUAL)
    SearchIndex.objects.update(model="older")
    thumbs_down(namespace, ASKED)
    follow_up()
    assert "reindex" in Complaint.objects.get(state="failed").error
    SearchIndex.objects.update(model="bag-of-words")
    Complaint.objects.update(finished_at=Now() - 2 * complaints.RETRY_AFTER)
    follow_up()
    assert Complaint.objects.get(state="done").suggestions


def test_a_flood_of_ratings_does_not_hold_up_another_namespace(namespace, outsider, embeddings):
    for number in range(4):
        thumbs_down(namespace, f"What is fault E-{number}?")
    with within(outsider):
        thumbs_down(outsider, ASKED)
    follow_up()
    with across_namespaces():
        assert outsider.pk in Complaint.objects.order_by("finished_at").values_list("namespace", flat=True)[:2]
