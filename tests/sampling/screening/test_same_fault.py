from sampling.models import Topic
from tests.support.manuals import shelve
from tests.support.traffic import MANUAL, REFUSAL, ask, listed


def test_two_topics_that_go_wrong_alike_share_a_card_and_other_parts_do_not(namespace):
    shelve(namespace, MANUAL | {"w": ("Winter", "Once it is drained, the mower will be fine outside in the winter.")})
    asked = {"Is it ok outdoors over the winter?": 4, "Does the mower survive winter outside?": 3}
    for question, people in (
        asked | {"What is the oil filter torque?": 3, "What is the fuel filter torque?": 3}
    ).items():
        ask(namespace, question, REFUSAL, people=people)
    assert (sorted(people for _, people in listed()), Topic.objects.count()) == ([3, 3, 7], 4)
