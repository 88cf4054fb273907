import pytest

from tests.support.manuals import shelve
from tests.support.traffic import MANUAL


@pytest.fixture
def manual(namespace, embeddings):
    return shelve(namespace, MANUAL)
