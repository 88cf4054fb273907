"""The real local models are asked about each text once in a pytest process. Most tests use the same few sentences."""

import threading
from functools import cache

import pytest

from integrations import embeddings
from integrations.entailment import client, server

_vectors = {}
_ask = cache(client._ask)


class _Remembering:
    def __init__(self, model):
        self.model = model

    def embed(self, texts, **options):
        if new := [text for text in dict.fromkeys(texts) if text not in _vectors]:
            _vectors.update(zip(new, self.model.embed(new, **options), strict=True))
        return [_vectors[text] for text in texts]


@pytest.fixture(autouse=True)
def remembered_models(monkeypatch):
    """The tests of the models themselves override this."""
    load = embeddings._local_model
    monkeypatch.setattr(embeddings, "_local_model", lambda: _Remembering(load()))
    monkeypatch.setattr(client, "_ask", _ask)


@pytest.fixture(scope="session", autouse=True)
def _entailment_stays_loaded():
    """Its process ends when idle, and takes seconds to start again. Any connection counts as work."""
    address, over = client._address(), threading.Event()

    def keep_busy():
        while not over.wait(server.IDLE_S / 3):
            client._is_running(address)

    threading.Thread(target=keep_busy, daemon=True).start()
    yield
    over.set()
