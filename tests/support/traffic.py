"""Live turns without the API, and a small manual for them to be about."""

from uuid import uuid4

from sampling import inbox
from sampling.complaints import follow_up
from sampling.screening.worker import screen_due
from sampling.traffic.turns import SentTurn, store_turns

OIL = "The oil capacity is 1.7 L."
TORQUES = "| Fastener | Torque |\n|---|---|\n| Drain plug | 27 Nm |\n| Propeller nut | 35 Nm |"
MANUAL = {
    "o": ("Oil", OIL),
    "t": ("Torques", TORQUES),
    "r": ("Removing the thermostat", "Remove the 3 bolts from the thermostat cover. Do not reuse the old gasket."),
}
ASKED = "What is the oil capacity?"
REFUSAL = "I don't know."


def ask(namespace, query=ASKED, answer=OIL, *, people=1, source=OIL, **fields):
    """One turn for each of `people`."""
    sent = {"query": query, "answer": answer, "sources": [{"text": source}] if source else [], **fields}
    turns = [SentTurn(**{"id": uuid4().hex, "user": uuid4().hex, **sent}) for _ in range(people)]
    store_turns(namespace=namespace, turns=turns)


def screened_cards():
    """Runs the jobs, and gives the inbox."""
    screen_due()
    follow_up()
    return inbox.cards(inbox.waiting())


def listed():
    return [(card.query.text, card.reach.people) for card in screened_cards()]
