import pytest

from evals.domain.spec import MAX_TURNS
from evals.models import Query
from evals.queries.store import set_status
from sampling import inbox, wordings
from sampling.models import Topic, Turn, Wording, WordingKey
from sampling.screening import totals
from sampling.screening.cards import make_card
from sampling.screening.overview import overview
from tenants.scoping import within
from tests.support.feedback import thumbs_down
from tests.support.traffic import ASKED, OIL, REFUSAL, ask, listed, screened_cards

pytestmark = pytest.mark.usefixtures("manual")

WRONG, REWORDED = "The oil capacity is 2.1 L.", "Oil capacity, what is it?"
TORQUE = "What is the drain plug torque?"


def test_cards_rank_by_people_and_expect_nothing_of_the_bad_answer(namespace):
    ask(namespace, TORQUE, REFUSAL, people=6, user="ann")
    ask(namespace, TORQUE, REFUSAL)
    ask(namespace, ASKED, WRONG, people=2)
    ask(namespace, REWORDED, WRONG)
    assert listed() == [(ASKED, 3), (TORQUE, 2)]
    card = screened_cards()[0]
    assert (card.query.origin, card.query.spec.expected_facts, card.suggestions) == ("traffic", (), [OIL[:-1]])
    assert all("2.1 L" in one.turn.reason for one in card.sightings) and len(card.sightings) == 3


def test_noise_makes_no_card(namespace):
    ask(namespace, people=30)
    ask(namespace, answer=WRONG, people=2)
    ask(namespace, TORQUE, REFUSAL, people=9, user="ann")
    ask(namespace, "Who won the cup?", REFUSAL, people=9)
    assert listed() == []


def test_the_model_must_doubt_three_different_answers(namespace):
    invented = f"{OIL} Always mix in a spoon of graphite powder and {{}}."
    ask(namespace, answer=invented.format("vinegar"), people=4)
    assert listed() == []
    for more in ("honey", "soap"):
        ask(namespace, answer=invented.format(more))
    assert listed() == [(ASKED, 6)]


def test_a_topic_joins_the_query_that_asks_it(rig):
    [golden] = rig.add(REWORDED)
    thumbs_down(rig.namespace, "Drain plug torque?")
    assert listed() == [("Drain plug torque?", 0)]
    ask(rig.namespace, ASKED, WRONG, people=3)
    ask(rig.namespace, TORQUE, REFUSAL, people=2)
    assert listed() == [("Drain plug torque?", 2)]
    assert inbox.tested_and_reported() == [(golden, inbox.Reach(people=3))]


def test_a_rejected_card_stays_away_even_after_its_turns_expire(namespace):
    ask(namespace, ASKED, WRONG, people=2)
    set_status(namespace=namespace, queries=[screened_cards()[0].query], status="retired", actor="ann")
    for _ in range(2):
        ask(namespace, REWORDED, WRONG, people=4)
        assert listed() == []
        Turn.objects.all().delete()
        assert (listed(), Topic.objects.count()) == ([], 0)


def test_cards_and_topics_follow_their_turns_out_and_the_totals_stay(namespace):
    ask(namespace, ASKED, WRONG, people=3)
    ask(namespace, REWORDED, WRONG, people=2)
    assert listed() == [(ASKED, 5)]
    Turn.objects.filter(query=ASKED).delete()
    assert listed() == [(ASKED, 2)]
    assert Topic.objects.values_list("question", "turns", "people", "flagged").get() == (REWORDED, 2, 2, 2)
    Turn.objects.all().delete()
    assert (listed(), Topic.objects.count(), Wording.objects.count()) == ([], 0, 0)
    assert sum(day.turns for day in totals.daily()) == overview().flagged == 5


def test_a_card_that_a_person_asked_for_outlives_its_turns(namespace):
    ask(namespace)
    assert listed() == []
    make_card(topic=Topic.objects.get(), actor="ann")
    Turn.objects.all().delete()
    assert listed() == [(ASKED, 0)]


def test_a_follow_up_keeps_its_conversation(namespace):
    ask(namespace, "And its capacity?", REFUSAL, people=3, history=["Which oil?"])
    [card] = screened_cards()
    assert (card.query.spec.query, card.query.spec.history) == ("And its capacity?", ("Which oil?",))


def test_a_small_namespace_is_grouped_apart_from_a_large_one(namespace, outsider):
    ask(namespace, ASKED, WRONG)
    listed()
    with within(outsider):
        for number in range(45):
            ask(outsider, f"{ASKED} {chr(97 + number % 26) * 4} {chr(97 + number // 26) * 5} {number * 'z'}", "")
        ask(outsider, ASKED, REFUSAL)
    listed()
    ask(namespace, REWORDED, WRONG)
    assert (listed(), Topic.objects.get().turns, Query.objects.count()) == ([(ASKED, 2)], 2, 1)


def test_coverage_follows_the_golden_queries(rig):
    ask(rig.namespace, people=3)
    ask(rig.namespace, TORQUE, "")
    listed()
    assert (overview().covered_share, len(overview().uncovered)) == (0, 2)
    golden = rig.add(REWORDED)
    listed()
    assert (overview().covered_share, list(map(str, overview().uncovered))) == (0.75, [TORQUE])
    set_status(namespace=rig.namespace, queries=golden, status="retired", actor="ann")
    assert overview().covered_share == 0


def test_one_doubted_answer_makes_a_card_once_most_people_get_it(namespace):
    invented = f"{OIL} Always mix in a spoon of graphite powder and vinegar."
    ask(namespace, people=4)
    ask(namespace, answer=invented, people=5)
    assert listed() == []
    ask(namespace, answer=invented, people=10)
    assert listed() == [(ASKED, 15)]


def test_an_expired_wording_leaves_the_index(namespace):
    ask(namespace, ASKED)
    listed()
    first = Wording.objects.get()
    ask(namespace, REWORDED)
    listed()
    Turn.objects.filter(query=ASKED).delete()
    listed()
    assert Wording.objects.exclude(pk=first.pk).get().question == REWORDED and Wording.objects.count() == 1


@pytest.mark.parametrize("before", [{"model": "older"}, {"vector": [0.6, 0.8]}])
def test_topics_outlive_a_change_of_embedding_model(rig, before, monkeypatch):
    monkeypatch.setattr(wordings, "BATCH", 1)
    rig.add(ASKED)
    ask(rig.namespace)
    ask(rig.namespace, TORQUE, "")
    listed()
    Wording.objects.update(**before)
    # The keys name the model and its size.
    WordingKey.objects.update(key=0)
    ask(rig.namespace, REWORDED, people=2)
    listed()
    assert ([topic.turns for topic in overview().top], overview().covered_share) == ([3, 1], 0.75)


def test_a_topic_that_cannot_be_a_query_holds_up_no_other(namespace):
    ask(namespace, "And its capacity?", REFUSAL, people=3, history=["Which oil?"])
    Turn.objects.update(history=["Which oil?"] * (MAX_TURNS + 1))
    ask(namespace, TORQUE, REFUSAL, people=2)
    assert listed() == [(TORQUE, 2)]


def test_a_greeting_makes_no_second_topic(namespace):
    ask(namespace, f"Hi, quick question: {ASKED}", WRONG, people=2)
    ask(namespace, ASKED, WRONG)
    assert (listed(), Topic.objects.count()) == ([(ASKED, 3)], 1)
