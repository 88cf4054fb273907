from datetime import UTC, datetime, timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from planara_eval.configuration import configure
from sampling.models import Screening, Topic, Turn
from sampling.screening import worker
from sampling.screening.overview import overview
from sampling.screening.worker import released, screen_due
from sampling.traffic.turns import SentTurn, store_turns
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within
from tests.support.traffic import OIL, REFUSAL, ask

pytestmark = pytest.mark.usefixtures("manual")


def screened():
    return Turn.objects.filter(screened_at__isnull=False)


def test_the_budget_is_released_over_the_day():
    hours = (datetime(2026, 3, 1, hour, tzinfo=UTC) for hour in (0, 6, 23))
    assert [released(1000, now) for now in hours] == [100, 350, 1000]
    assert released(0, timezone.now()) == 0


def test_the_budget_buys_an_even_sample_and_is_new_each_day(namespace, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "HEAD_START", 1)
    (tmp_path / "c.yaml").write_text("namespaces: [{slug: acme, daily_screening_budget: 30}]")
    configure(path=tmp_path / "c.yaml", actor="ann", environ={})
    for part in ("early", "late"):
        store_turns(namespace=namespace, turns=[SentTurn(id=f"{part}{n}", query=part, answer="") for n in range(100)])
    screen_due()
    screen_due()
    assert (overview().turns, overview().screened, overview().screened_share) == (200, 30, 0.15)
    assert 10 <= screened().filter(query="late").count() <= 20
    Screening.objects.update(day=F("day") - timedelta(days=1))
    screen_due()
    assert screened().count() == 60


def test_a_busy_namespace_takes_turns_with_a_quiet_one(namespace, outsider, monkeypatch):
    monkeypatch.setattr(worker, "SHARE_TURNS", 2)
    ask(namespace, people=7)
    with within(outsider):
        ask(outsider, answer=REFUSAL, people=3)
    screen_due()
    with across_namespaces():
        order = list(screened().order_by("screened_at").values_list("namespace", flat=True))
    assert len(order) == 10 and outsider.pk in order[:3] and order[-3:] == [namespace.pk] * 3


@pytest.mark.parametrize("setting", [{"daily_screening_budget": 0}, {"is_active": False}])
def test_traffic_is_counted_where_none_is_screened(namespace, setting):
    Namespace.objects.update(**setting)
    ask(namespace, people=2, at=timezone.now() - timedelta(days=2))
    ask(namespace)
    screen_due()
    assert [(day.turns, day.screened) for day in overview().days] == [(2, 0), (0, 0), (1, 0)]


def test_turns_wait_while_a_model_is_down(namespace, embeddings):
    ask(namespace)
    embeddings.error = 400
    screen_due()
    assert "no vectors" in overview().screening.error and (overview().turns, overview().screened) == (1, 0)
    embeddings.error = None
    screen_due()
    assert (overview().screening.error, overview().screened) == ("", 1)


def test_a_turn_that_a_late_span_changes_is_counted_once(namespace):
    ask(namespace, answer=REFUSAL)
    screen_due()
    assert overview().flagged == 1
    Turn.objects.update(answer=OIL, screened_at=None)
    screen_due()
    assert (overview().screened, overview().flagged, Topic.objects.get().flagged) == (1, 0, 0)


def test_a_turn_whose_start_moves_to_the_day_before_is_counted_once(namespace):
    Namespace.objects.update(daily_screening_budget=0)
    ask(namespace)
    screen_due()
    Turn.objects.update(at=F("at") - timedelta(days=1))
    screen_due()
    assert [day.turns for day in overview().days] == [1, 0]
