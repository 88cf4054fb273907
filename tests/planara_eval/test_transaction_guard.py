"""The guard that every test runs under: see tests/support/transactions.py."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction

from integrations.embeddings import embed


async def pause():
    await asyncio.sleep(0)


def in_a_thread():
    thread = threading.Thread(target=time.sleep, args=[0])
    thread.start()
    thread.join()


@pytest.fixture
def pool():
    with ThreadPoolExecutor(1) as threads:
        # Its thread is older than the transaction.
        threads.submit(int).result()
        yield threads


@pytest.fixture(params=["here", "async", "thread", "pool", "model"])
def slow_call(request, db, pool, embeddings):
    return {
        "here": lambda: time.sleep(0),
        "async": async_to_sync(pause),
        "thread": in_a_thread,
        "pool": lambda: pool.submit(time.sleep, 0).result(),
        "model": lambda: embed(["3 bolts"]),
    }[request.param]


def test_it_trips_inside_a_transaction_and_nowhere_else(slow_call, slow_calls_in_transactions):
    # As a decorator, the transaction is entered from outside tests/, as the product's are.
    transaction.atomic(int)()
    slow_call()
    with transaction.atomic():
        slow_call()
    assert slow_calls_in_transactions == []
    transaction.atomic(slow_call)()
    assert slow_calls_in_transactions[0].startswith("Started in a transaction")
    slow_calls_in_transactions.clear()
