import gc

import pytest
from django.db import connection
from hypothesis import HealthCheck, settings

from knowledge.documents import child_process
from tenants.models import Namespace
from tenants.scoping import within
from tests.environment import HOME
from tests.support.assistant import Rig
from tests.support.embeddings import FakeEmbeddings
from tests.support.loopback import Loopback
from tests.support.provider import FakeProvider
from tests.support.receiver import Receiver
from tests.support.schema import load_schema

pytest_plugins = [
    "tests.support.people",
    "tests.support.browser",
    "tests.support.api",
    "tests.support.transactions",
    "tests.support.flushing",
    "tests.support.local_models",
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, django_db_blocker):
    """Each pytest process has a server of its own, which goes with its scratch home."""
    with django_db_blocker.unblock():
        with connection.cursor() as cursor:
            # Nothing needs to outlive a power cut, and statistics taken between tests say that every table is empty.
            for name in ("fsync", "autovacuum"):
                cursor.execute(f"ALTER SYSTEM SET {name} = off")
            cursor.execute("SELECT pg_reload_conf()")
            cursor.execute("CREATE DATABASE tests")
        connection.close()
    load_schema(HOME, "tests")
    connection.settings_dict["NAME"] = "tests"


@pytest.fixture(scope="session", autouse=True)
def _reader_stays():
    """The process that reads documents waits for the next test that needs it."""
    child_process.IDLE_S = 600


@pytest.fixture
def namespace(db):
    """A namespace, in scope for the whole test."""
    acme = Namespace.objects.create(slug="acme", name="Acme Marine")
    with within(acme):
        yield acme


@pytest.fixture
def outsider(db):
    """Another tenant's namespace, not in scope."""
    return Namespace.objects.create(slug="rival", name="Rival Pumps")


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """Runs the test again with search choosing candidates, as it does in a large namespace."""
    if request.param == "large":
        monkeypatch.setattr("knowledge.search.candidates.EXACT_CHUNKS", 0)


@pytest.fixture
def serve():
    """`serve(handler)` starts a real HTTP server on loopback for an aiohttp handler, and gives its base URL."""
    with Loopback() as loopback:
        yield loopback.serve


@pytest.fixture
def rig(namespace, serve):
    """The namespace, connected to a scripted assistant that answers rightly until told otherwise."""
    return Rig.connect(namespace, serve)


@pytest.fixture
def receiver(serve):
    """`receiver.channel(namespace, kind)` saves a channel whose messages arrive in `receiver.got`."""
    return Receiver(serve)


@pytest.fixture
def _models(serve, settings):
    chat = FakeProvider()
    vectors = FakeEmbeddings(otherwise=chat.handle)
    settings.OPENAI_BASE_URL, settings.OPENAI_API_KEY = f"{serve(vectors.handle)}/v1", "sk-not-a-real-key"
    return chat, vectors


@pytest.fixture
def provider(_models, settings):
    """A chat model, set for the whole test."""
    settings.PLANARA_CHAT_MODEL = "fake"
    return _models[0]


@pytest.fixture
def embeddings(_models, settings):
    """A quick embedding model, set for the whole test. It can be used beside `provider`."""
    settings.PLANARA_EMBEDDING_MODEL = "bag-of-words"
    return _models[1]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks what `make quick` leaves out."""
    for item in items:
        if item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames):
            item.add_marker("database")


def pytest_collection_finish():
    """What was imported stays for the whole run, so the collector need not look at it again."""
    gc.freeze()
