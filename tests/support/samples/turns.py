"""A turn of live traffic."""

from sampling.models import OpenTrace
from sampling.traffic.turns import SentTurn, store_turns


def populate(namespace, mark):
    sources = [{"title": mark, "text": mark}]
    turn = SentTurn(id=mark, query=f"live {mark}", answer=mark, sources=sources, history=[mark], tags=[mark], user=mark)
    store_turns(namespace=namespace, turns=[turn])
    OpenTrace.objects.create(namespace=namespace, key=str(OpenTrace.objects.count()))
