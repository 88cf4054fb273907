"""A turn of live traffic."""

import numpy as np
from django.utils import timezone

from evals.models import Query
from sampling import wordings
from sampling.models import OpenTrace, Screening, Topic, TrafficTotal, Turn
from sampling.traffic.turns import SentTurn, store_turns


def populate(namespace, mark):
    sources = [{"title": mark, "text": mark}]
    turn = SentTurn(id=mark, query=f"live {mark}", answer=mark, sources=sources, history=[mark], tags=[mark], user=mark)
    store_turns(namespace=namespace, turns=[turn])
    OpenTrace.objects.create(namespace=namespace, key=str(OpenTrace.objects.count()))
    topic = Topic.objects.create(
        namespace=namespace, question=mark, query=Query.objects.filter(status="pending").last(), turns=1, flagged=1
    )
    wordings.add(namespace, mark, np.ones(2), topic=topic)
    Turn.objects.filter(topic=None).update(topic=topic, flag="refused", reason=mark, screened_at=timezone.now())
    TrafficTotal.objects.create(namespace=namespace, received_hour=timezone.now(), day=timezone.now(), turns=1)
    Screening.objects.update_or_create(namespace=namespace, defaults={"state": "failed", "error": mark})
