from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tenants import admission
from tenants.admission import TooManyAtOnce, admitted


def test_each_busy_namespace_leaves_threads_for_the_next(settings, monkeypatch):
    settings.PLANARA_WEB_THREADS = 16
    monkeypatch.setattr(admission, "LONGEST_WAIT_S", 0)
    monkeypatch.setattr(admission, "QUICK_S", 0)
    with ExitStack() as running:
        for key, allowed in ((-1, 8), (-2, 4), (-3, 2), (-4, 1)):
            for _ in range(allowed):
                running.enter_context(admitted(key))
            with pytest.raises(TooManyAtOnce), admitted(key):
                pass
    with admitted(-1), admitted(-1):
        pass


def test_quick_requests_wait_their_turn_however_many_there_are(settings, monkeypatch):
    settings.PLANARA_WEB_THREADS = 4
    monkeypatch.setattr(admission, "QUICK_S", 60)
    running = set()

    def request(number):
        with admitted(-1):
            running.add(number)
            admission.time.sleep(0.002)
            together = len(running)
            running.remove(number)
        return together

    with ThreadPoolExecutor(16) as clients:
        assert max(clients.map(request, range(64))) <= 2
