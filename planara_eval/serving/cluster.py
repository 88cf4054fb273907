"""The child process that runs a django-q2 cluster."""

import gc
import os
import signal
import sys
import time
from contextlib import suppress
from typing import Any

import django
from django.db import connections

from planara_eval.serving.supervisor import stop_with_parent


def main(pulse: int) -> None:
    stop_with_parent()
    django.setup()
    # These load models, so they can't be imported before Django is set up.
    from django_q.cluster import Cluster
    from django_q.conf import Conf
    from django_q.signals import post_execute

    from jobs import queue
    from planara_eval.jobs import JOBS, start_ticking

    def beat(**_: Any) -> None:
        with suppress(OSError):
            os.write(pulse, b".")

    # Sent once a task has passed through every one of the cluster's queues.
    post_execute.connect(beat, weak=False)
    start_ticking()
    connections.close_all()
    queue.places()
    # The jobs' code is loaded by now. Freezing it keeps its memory shared between the forked workers.
    gc.freeze()
    # No job takes more than its own workers, so one is always free.
    Conf.WORKERS = sum(job.workers for job in JOBS) + 1
    cluster = Cluster()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: queue.stop())
    cluster.start()
    while cluster.sentinel.is_alive() and not queue.stopping():
        time.sleep(0.1)
    queue.stop()
    if not cluster.stop():
        # The sentinel has died, so the workers would wait forever.
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]))
