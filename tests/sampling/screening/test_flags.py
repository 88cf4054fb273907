from datetime import timedelta

import pytest
from django.utils import timezone

from sampling.models import Turn
from sampling.screening.worker import screen_due
from tests.support.manuals import shelve
from tests.support.traffic import ASKED, MANUAL, OIL, REFUSAL, TORQUES, ask

REUSE = "You can reuse the old gasket."


@pytest.mark.parametrize(
    ("query", "answer", "source", "flag", "is_firm"),
    [
        (ASKED, OIL, OIL, "", False),
        (ASKED, "It takes 1700 mL of oil.", OIL, "", False),
        (ASKED, REFUSAL, OIL, "refused", True),
        ("Who won the cup?", REFUSAL, OIL, "", False),
        (ASKED, "The oil capacity is 2.1 L.", "The oil capacity is 2.1 L.", "contradicts", True),
        (ASKED, "The oil capacity is 2.1 L.", "", "contradicts", True),
        ("What is the drain plug torque?", "Tighten the drain plug to 35 Nm.", TORQUES, "contradicts", True),
        ("What is the drain plug torque?", "Tighten the drain plug to 27 Nm.", TORQUES, "", False),
        (ASKED, f"{OIL} Change it every 50 hours.", OIL, "unsupported", True),
        (ASKED, f"{OIL} Change it every 50 hours.", f"{OIL}...", "", False),
        (ASKED, f"{OIL} Always mix in a spoon of graphite powder and vinegar.", OIL, "unsupported", False),
        ("Can I reuse the thermostat gasket?", REUSE, REUSE, "contradicts", False),
        (ASKED, "", OIL, "", False),
    ],
)
def test_one_turn(namespace, manual, query, answer, source, flag, is_firm):
    ask(namespace, query, answer, source=source)
    screen_due()
    turn = Turn.objects.get(screened_at__isnull=False)
    assert (turn.flag, turn.is_firm, bool(turn.reason)) == (flag, is_firm, bool(flag))


@pytest.mark.parametrize(
    ("first", "minutes", "session", "flag"),
    [
        ("Oil capacity, what is it?", 1, "s", "asked_again"),
        ("Oil capacity, what is it?", 90, "s", ""),
        ("Oil capacity, what is it?", 1, "other", ""),
        ("What is the drain plug torque?", 1, "s", ""),
        (ASKED, 1, "s", ""),
    ],
)
def test_a_question_is_asked_again_only_in_other_words_and_soon(namespace, manual, first, minutes, session, flag):
    ask(namespace, first, REFUSAL, session=session, at=timezone.now() - timedelta(minutes=minutes))
    ask(namespace, session="s")
    screen_due()
    turn = Turn.objects.get(answer=OIL)
    assert (turn.flag, turn.earlier_answer) == (flag, REFUSAL if flag else "")


def test_the_history_tells_of_an_earlier_wording_too(namespace, manual):
    ask(namespace, history=[{"role": "user", "content": "Oil capacity?"}, {"role": "assistant", "content": "Use oil."}])
    screen_due()
    assert Turn.objects.values_list("flag", "earlier_answer").get() == ("asked_again", "Use oil.")


@pytest.mark.parametrize(
    ("answer", "flag"), [("Hold it for 8 seconds.", "contradicts"), ("Hold it for 3 seconds.", "")]
)
def test_a_value_from_an_old_edition_contradicts_the_manual(namespace, embeddings, answer, flag):
    said = "If the button on the front of the housing is held for {} seconds, the unit will go into its shutdown mode."
    shelve(namespace, MANUAL | {"s": ("Button", said.format(3))})
    ask(namespace, "Shutdown: how long do I keep pressing the button?", answer, source=said.format(8 if flag else 3))
    screen_due()
    assert Turn.objects.values_list("flag", "is_firm").get() == (flag, bool(flag))


@pytest.mark.parametrize(
    ("answer", "flag"),
    [("The temperature is unknown because the unit is offline.", ""), ("I don't know what gray means.", "refused")],
)
def test_a_manuals_own_words_are_no_refusal(namespace, embeddings, answer, flag):
    table = "| Color | Meaning |\n|---|---|\n| Gray | The CPU temperature is unknown because the unit is offline. |"
    shelve(namespace, MANUAL | {"c": ("Temperature colors", table)})
    ask(namespace, "What does a gray temperature color mean?", answer, source=table)
    screen_due()
    assert Turn.objects.get().flag == flag
