"""Each dump in `dumps` is a whole installation of one release, with a row of every kind. None is ever made again."""

import json
import os
import tomllib
from pathlib import Path

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.utils import timezone

from diagnosis.models import Verification
from evals.baseline_files import baseline_text, load_baseline_file
from evals.grading.reviews import answer_digest
from evals.models import AnswerReview, Baseline, Judgement, Pace, Result, Run
from evals.runs.requests import RunRequest
from evals.runs.worker import run_now
from knowledge.documents.store import ingest, read_again
from knowledge.models import DiagnosticTemplate, Document, DraftedChunk, Question
from knowledge.search.entries import index_document, unindexed
from knowledge.search.searcher import search
from planara_eval.operations.keys import count_unreadable
from sampling.models import SampledTemplate
from tenants.models import Namespace, Owned
from tenants.roles import Role
from tenants.scoping import within
from tests.support import samples
from tests.support.assistant import command
from tests.support.embeddings import FakeEmbeddings
from tests.support.people import logged_in, member
from tests.support.routes import routes

DUMPS = Path(__file__).with_name("dumps")
VERSION = tomllib.loads((DUMPS.parents[2] / "pyproject.toml").read_text())["project"]["version"]
MOVED = {f"evals.{model.__name__}": model._meta.label for model in apps.get_app_config("evidence").get_models()}
# It guards nothing but these fictional rows.
KEY = "c3RvcmVkLWRhdGEtdGVzdC1rZXktbm90LXNlY3JldCE="

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("embeddings")]


def row_counts():
    return {model._meta.label: len(model.objects.all()) for model in apps.get_models() if issubclass(model, Owned)}


def add_what_has_no_page(namespace):
    owned, template = {"namespace": namespace}, DiagnosticTemplate.objects.get()
    ingest(filename="pump.md", data=b"# Pump\n\nReplace the impeller every 300 hours.", actor="test", **owned)
    Question.objects.update(vector=FakeEmbeddings().vector("stored"))
    for document in Document.objects.all():
        index_document(document)
    load_baseline_file(data=baseline_text(Baseline.current()).encode(), filename="b.json", grader="stored", **owned)
    Judgement.objects.create(digest="d", verdict={"verdict": "fail"}, model="m", prompt_version=1, tokens=1, **owned)
    DraftedChunk.objects.create(chunk_id="c", chunk_digest="d", **owned)
    SampledTemplate.objects.create(template=template, version=template.current, **owned)
    Pace.objects.create(target="default", booked_until=timezone.now(), **owned)
    Verification.objects.create(run=Run.latest(), **owned)


def record(dump):
    namespace = Namespace.objects.create(slug="acme", name="Acme Marine")
    samples.populate(namespace, "stored")
    member(namespace, Role.ADMIN)
    with within(namespace):
        add_what_has_no_page(namespace)
        assert not [label for label, count in row_counts().items() if not count], "Add a row of each of these."
        assert command("database", "backup", dump).code == 0
        dump.with_suffix(".json").write_text(json.dumps(row_counts(), indent=2, sort_keys=True) + "\n")


def test_this_version_has_a_dump(settings):
    dump, settings.PLANARA_ENCRYPTION_KEYS = DUMPS / f"{VERSION}.dump", [KEY]
    if os.environ.get("RECORD") and not dump.exists():
        record(dump)
    assert dump.exists(), "Run this test with RECORD=1."


@pytest.mark.parametrize("dump", sorted(DUMPS.glob("*.dump")), ids=lambda dump: dump.stem)
def test_a_release_s_data_migrates_and_opens_whole(dump, settings, embeddings):
    settings.PLANARA_ENCRYPTION_KEYS = [KEY]
    assert command("database", "restore", dump).code == 0
    ContentType.objects.clear_cache()
    namespace, client = Namespace.objects.get(), logged_in(User.objects.get(username="acme-admin"))

    with within(namespace):
        stored = json.loads(dump.with_suffix(".json").read_text())
        assert row_counts().items() >= {MOVED.get(label, label): count for label, count in stored.items()}.items()
        assert not [kind for kind in ContentType.objects.all() if not kind.model_class()]
        assert count_unreadable() == 0
        assert not unindexed().exists()
        best = search("impeller", 1, namespace=namespace).hits[0]
        assert "300 hours" in best.text and best.why.words == ("impeller",) and best.similarity > 0.3
        assert "stored" in {hit.why.question for hit in search("stored", 10, namespace=namespace).hits}
        assert [text.split()[0] for text in embeddings.texts] == ["impeller", "stored"], "Only queries are embedded."
        pump = Document.objects.get(doc_id="pump")
        assert pump.current.has_old_reading == (dump.stem == "0.1.0")
        assert "300 hours" in read_again(document=pump, actor="test").revision.chunks.get().text
        for review in AnswerReview.objects.all():
            assert review.digest in map(answer_digest, review.result.history)
        regressed = Result.objects.filter(change="regression").earliest("pk")
        [regraded] = run_now(namespaces=[namespace], request=RunRequest(regrade_of=regressed.run_id), actor="test")
        assert Result.objects.get(run=regraded, query=regressed.query).change == "regression"
        Run.objects.filter(pk=regraded.pk).delete()

    for route in routes():
        if route.model and issubclass(route.model, Owned) and route.name.endswith(("_changelist", "_change")):
            with within(namespace):
                # A table may be newer than the dump.
                if not route.model.objects.exists():
                    continue
            assert client.get(route.address(namespace), follow=True).status_code == 200, route.name
