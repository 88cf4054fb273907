import json

from django.db import connection
from django.test.utils import CaptureQueriesContext

from evals.models import Query
from evals.queries.store import edit_query
from integrations.embeddings import embed
from sampling import inbox, wordings
from sampling.complaints import follow_up
from sampling.paraphrases import ungroup
from tenants.roles import Role
from tests.support.feedback import thumbs_down
from tests.support.manuals import shelve
from tests.support.traffic import ASKED, MANUAL, OIL

INBOX, REWORDED = "/admin/sampling/inbox/", "Oil capacity, what is it?"


def listed():
    return [(card.query.text, card.reach.reports) for card in inbox.cards(inbox.waiting())]


def test_a_reworded_thumbs_down_counts_for_the_sampled_query(rig, embeddings):
    rig.add(ASKED, status="pending")
    thumbs_down(rig.namespace, REWORDED)
    follow_up()
    assert listed() == [(ASKED, 1)]


def test_a_query_is_not_matched_by_a_wording_that_it_has_lost(rig, embeddings):
    [query] = rig.add(ASKED, status="pending")
    wordings.index_queries(rig.namespace)
    edit_query(query=query, spec=query.spec.changed(query="Idle speed?"), actor="ann")
    thumbs_down(rig.namespace, REWORDED)
    follow_up()
    assert listed() == [(REWORDED, 1), ("Idle speed?", 0)]


def test_a_person_joins_cards_and_the_one_with_facts_leads(rig, embeddings, client_as):
    first = thumbs_down(rig.namespace, ASKED, times=2)
    thumbs_down(rig.namespace, REWORDED)
    ticked = [first, *rig.add("How much does it hold?", "How full?", status="pending")]
    follow_up()
    client = client_as(Role.REVIEWER)
    assert "Tick two or more" in client.post(INBOX, {"join": 1, "query": [first.pk, "x"]}, follow=True).text
    client.post(INBOX, {"join": 1, "query": [query.pk for query in ticked]})
    [card] = inbox.cards(inbox.waiting())
    assert (card.reach.reports, len(card.paraphrases), bool(card.query.spec.expected_facts)) == (3, 3, True)
    ungroup(query=Query.objects.get(status="retired", origin="manual"), actor="ann")
    shelve(rig.namespace, MANUAL)
    follow_up()
    assert [reports for _, reports in listed()] == [3, 0]


def test_facts_are_never_suggested_from_an_old_edition(namespace, embeddings):
    shelve(namespace, MANUAL)
    query = thumbs_down(namespace, ASKED)
    follow_up()
    shelve(namespace, MANUAL | {"o": ("Oil", OIL.replace("1.7", "1.9"))})
    [card] = inbox.cards([query.pk])
    assert (card.suggestions, card.source) == ([], "")
    follow_up()
    assert inbox.cards([query.pk])[0].suggestions == ["The oil capacity is 1.9 L"]


def test_a_thumbs_down_on_a_golden_query_shows_in_the_inbox_and_on_its_page(rig, embeddings, client_as):
    [golden] = rig.add(ASKED)
    thumbs_down(rig.namespace, ASKED, comment="It overflowed")
    thumbs_down(rig.namespace, REWORDED)
    follow_up()
    client = client_as(Role.VIEWER)
    page = client.get(INBOX).text
    assert ASKED in page and "2 reports" in page and listed() == []
    assert "It overflowed" in client.get(f"/admin/evals/query/{golden.pk}/change/").text


def test_a_card_shows_no_pipes_and_no_json(namespace, embeddings, client_as):
    shelve(namespace, MANUAL)
    thumbs_down(namespace, "What is the drain plug torque?", answer=json.dumps({"answer": "<b>30 Nm"}))
    follow_up()
    card = client_as(Role.VIEWER).get(INBOX).text.partition("<article")[2].partition("</article>")[0]
    assert "<th>Torque</th>" in card and "answer: &lt;b&gt;30 Nm" in card and "<mark" in card
    assert "|" not in card and "{" not in card


def test_a_question_is_compared_with_only_a_few_of_many(namespace, embeddings):
    questions = [f"What does fault E-{number} mean?" for number in range(60)]
    for question in questions:
        thumbs_down(namespace, question)
    follow_up()
    [vector] = embed(["Fault E-3, what does it mean?"])
    with CaptureQueriesContext(connection) as asked:
        near = wordings.nearest(namespace, wordings.Kind.QUERY, "Fault E-3, what does it mean?", vector)
    assert [wording.question for wording, _ in near] == [questions[3]]
    assert f'"id" IN ({near[0][0].pk})' in asked[-1]["sql"]
