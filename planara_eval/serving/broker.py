"""django-q2's database broker, made to survive a database restart and to send a heartbeat through the cluster."""

import logging
import time
from contextlib import suppress
from typing import Any

from django.db import connection
from django_q.brokers.orm import ORM
from django_q.signing import SignedPackage

from core.database import UNREACHABLE

logger = logging.getLogger(__name__)

# After an outage, wait this long before taking work, so that workers can renew their lapsed leases.
HEAD_START_S = 1.0
PULSE_EVERY_S = 1.0
PULSE = {"id": "pulse", "name": "pulse", "func": "os.getpid", "args": (), "kwargs": {}}


class PulsingBroker(ORM):
    """The heartbeat reveals a cluster that hangs. Its task skips the database, so no other cluster can take it."""

    _next_pulse = 0.0
    _is_cut_off = False

    def dequeue(self) -> Any:
        if time.monotonic() < self._next_pulse:
            return self._from_database()
        self._next_pulse = time.monotonic() + PULSE_EVERY_S
        return [(None, SignedPackage.dumps(PULSE))]

    def acknowledge(self, task_id: int) -> None:
        # The task then comes round again in an hour, which does no harm.
        with suppress(*UNREACHABLE):
            super().acknowledge(task_id)

    def _from_database(self) -> Any:
        try:
            if self._is_cut_off:
                connection.ensure_connection()
                time.sleep(HEAD_START_S)
                self._is_cut_off = False
            return super().dequeue()
        except UNREACHABLE as error:
            if not self._is_cut_off:
                logger.error("The database can't be reached, so the workers wait: %s", error)
            self._is_cut_off = True
            connection.close()
            time.sleep(0.25)
            return None
