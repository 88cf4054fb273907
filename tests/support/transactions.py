"""Fails any test in which a slow call starts while the product has a transaction open.

Such a transaction holds its locks, and behind PgBouncer a server connection, for as long as the call takes.
"""

import asyncio
import socket
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from pathlib import Path

import aiohttp
import httpx2
import pytest
from django.db.transaction import Atomic

from integrations import embeddings
from integrations.entailment import client as entailment
from knowledge.documents import child_process

TESTS = str(Path(__file__).parents[1])
ROOT = str(Path(__file__).parents[2])
SLOW_CALLS = {
    # The mail server gets a new connection each time.
    "a connection": (socket.socket, "connect"),
    "an HTTP request": (aiohttp.ClientSession, "_request"),
    "a call to the provider": (httpx2.AsyncClient, "send"),
    "embedding": (embeddings, "_locally"),
    "entailment": (entailment, "entail"),
    "reading a document": (child_process, "call"),
    "a process": (subprocess.Popen, "__init__"),
    "sleeping": (time, "sleep"),
    "pausing": (asyncio, "sleep"),
}


@dataclass
class _Transaction:
    is_open: bool = True


# asgiref and asyncio carry a context variable along by themselves. Threads are given it below.
_entered = ContextVar("transactions", default=())
_found = []


@pytest.fixture(autouse=True)
def slow_calls_in_transactions(_watching):
    """What has been found so far. A failure raised in the call itself could be caught by the code under test."""
    _found.clear()
    yield _found
    if _found:
        pytest.fail("\n\n".join(dict.fromkeys(_found)), pytrace=False)


@pytest.fixture(scope="session")
def _watching():
    with pytest.MonkeyPatch.context() as patch:
        _watch_transactions(patch)
        _follow_threads(patch)
        for what, (owner, name) in SLOW_CALLS.items():
            patch.setattr(owner, name, _watched(getattr(owner, name), what))
        yield


def _watched(call, what):
    @wraps(call)
    def watched(*args, **kwargs):
        if any(one and one.is_open for one in _entered.get()):
            stack = [frame for frame in traceback.extract_stack()[:-1] if _is_ours(frame.filename)]
            _found.append(f"Started in a transaction: {what}.\n{''.join(traceback.format_list(stack))}")
        return call(*args, **kwargs)

    return watched


def _is_ours(filename):
    return filename.startswith(ROOT) and "site-packages" not in filename and filename != __file__


def _watch_transactions(patch):
    enter, leave = Atomic.__enter__, Atomic.__exit__

    def entering(self):
        enter(self)
        is_the_tests = self._from_testcase or sys._getframe(1).f_code.co_filename.startswith(TESTS)
        _entered.set((*_entered.get(), None if is_the_tests else _Transaction()))

    def leaving(self, *error):
        # Before the commit, since the callbacks that follow it are outside the transaction.
        if entered := _entered.get():
            _entered.set(entered[:-1])
            if entered[-1]:
                entered[-1].is_open = False
        return leave(self, *error)

    patch.setattr(Atomic, "__enter__", entering)
    patch.setattr(Atomic, "__exit__", leaving)


def _follow_threads(patch):
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def carrying(work):
        entered = _entered.get()

        def carried(*args, **kwargs):
            _entered.set(entered)
            return work(*args, **kwargs)

        return carried

    def starting(self):
        self.run = carrying(self.run)
        start(self)

    patch.setattr(threading.Thread, "start", starting)
    patch.setattr(ThreadPoolExecutor, "submit", lambda self, work, /, *a, **k: submit(self, carrying(work), *a, **k))
