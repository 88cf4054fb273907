"""django-q2's database broker, with a pulse: a cluster can hang while all its processes stay up."""

import time
from typing import Any

from django_q.brokers.orm import ORM
from django_q.signing import SignedPackage

PULSE_EVERY_S = 1.0
PULSE = {"id": "pulse", "name": "pulse", "func": "os.getpid", "args": (), "kwargs": {}}


class PulsingBroker(ORM):
    """The pulse is a task that never enters the database, so no other cluster can take it."""

    _next_pulse = 0.0

    def dequeue(self) -> Any:
        if time.monotonic() < self._next_pulse:
            return super().dequeue()
        self._next_pulse = time.monotonic() + PULSE_EVERY_S
        return [(None, SignedPackage.dumps(PULSE))]
