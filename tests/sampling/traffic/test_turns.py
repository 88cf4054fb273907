from sampling.models import Turn
from sampling.traffic.turns import SentTurn, store_turns


def test_a_repeat_changes_nothing(namespace):
    turns = [SentTurn(id=id, query="Torque?", answer=answer, tags="a") for id, answer in ["1a", "2b", "1c"]]
    assert store_turns(namespace=namespace, turns=turns) == [True, True, False]
    assert store_turns(namespace=namespace, turns=turns[::-1]) == [False] * 3
    assert dict(Turn.objects.values_list("external_id", "answer")) == {"1": "a", "2": "b"}
