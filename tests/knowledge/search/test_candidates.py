"""Search in a namespace so large that the database chooses the candidates. Here the limits are scaled down."""

import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django_scopes import ScopeError

from knowledge.documents.blocks import Passage
from knowledge.documents.store import remove
from knowledge.models import Document, Entry, PieceSketch, Posting, Question, QuestionSketch, Segment
from knowledge.search import candidates, entries
from knowledge.search.index import add_questions, reindex, remove_questions
from knowledge.search.searcher import Searcher, search
from knowledge.tuning.schema import Tuning
from tenants.scoping import within
from tests.support.embeddings import watch_transactions
from tests.support.manuals import shelve

FAR = {f"far{n}": ("Paint", f"Colour number {n}.") for n in range(12)}
NEAR = {f"near{n}": ("Pump", f"Prime the pump {n}.") for n in range(100)}


@pytest.fixture(autouse=True)
def scaled_down(monkeypatch, embeddings):
    limits = {"EXACT_CHUNKS": 5, "SAMPLE": 5, "BY_WORDS": 15, "BY_PIECES": 15, "BY_QUESTIONS": 5, "MAX_POSTINGS": 150}
    for name, limit in limits.items():
        monkeypatch.setattr(candidates, name, limit)
    monkeypatch.setattr(entries, "BATCH", 40)


def ids(found):
    return [hit.chunk_id for hit in found.hits]


def test_a_small_tenant_gets_its_own_chunks_beside_a_large_one(namespace, outsider, embeddings):
    embeddings.dimensions = 16
    with within(outsider):
        near = shelve(outsider, NEAR)["near0"]
        add_questions(namespace=outsider, questions={near: ["Prime the pump?"]})
        row = Question.objects.values("namespace_id", "chunk_id", "chunk_digest", "text", "vector").get()
        Question.objects.bulk_create(Question(number=n, **row) for n in range(1, 5000))
        entries.index_questions(["near0"])
    embeddings.dimensions = 3072
    far = shelve(namespace, FAR)
    add_questions(namespace=namespace, questions={far["far0"]: [f"Pump {n}?" for n in range(20)]})
    assert sorted(ids(search("Prime the pump", 20, namespace=namespace))) == sorted(FAR)
    with pytest.raises(ScopeError):
        search("Prime the pump", namespace=outsider)


def test_old_revisions_and_replaced_documents_crowd_nothing_out(namespace):
    shelve(namespace, FAR, "paint")
    shelve(namespace, NEAR)
    assert sorted(ids(Searcher(namespace).search("Prime the pump", 20, chunks={"manual": []}))) == sorted(FAR)
    shelve(namespace, {"new": ("Anode", "Scrape it.")})
    found = search("Prime the pump", 20, namespace=namespace)
    assert (sorted(ids(found)), found.missing_terms) == (sorted([*FAR, "new"]), ("prime", "pump"))
    for document in Document.objects.all():
        remove(document=document, actor="ann")
    assert not any(model.objects.exists() for model in (Segment, Entry, Posting, PieceSketch, QuestionSketch))


def test_the_best_hit_is_that_of_exact_search_and_the_same_every_time(namespace, monkeypatch):
    chance = random.Random(0)
    vocabulary = ["".join(chance.choices("bdfgklmnprt", k=6)) for _ in range(500)]
    texts = [[vocabulary[int(500 ** chance.random()) - 1] for _ in range(25)] for _ in range(200)]
    shelve(namespace, {f"c{n}": ("", " ".join(text)) for n, text in enumerate(texts)})
    queries = [" ".join(chance.sample(text, 8)) for text in texts[:20]]
    found = Searcher(namespace).search_many(queries)
    entries.index_document(Document.objects.get())
    assert [search(query, namespace=namespace) for query in queries] == found
    monkeypatch.setattr(candidates, "EXACT_CHUNKS", 200)
    assert [ids(one)[0] for one in Searcher(namespace).search_many(queries)] == [ids(one)[0] for one in found]


def test_a_chunk_is_found_by_a_question_or_a_mapped_code_alone(namespace):
    shelve(namespace, NEAR)
    far, searcher = shelve(namespace, FAR, "paint")["far7"], Searcher(namespace)
    add_questions(namespace=namespace, questions={far: [f"Shade {name}?" for name in ("red", "blue", "grey")]})
    tuning = Tuning().but(question_weight=10, fault_codes=[{"code": "E9", "section": "far3"}])
    tried = searcher.search("pump kayak canoe", 1, tuning=tuning, questions={"far7": ["Kayak canoe?"]})
    [added] = add_questions(namespace=namespace, questions={far: ["Kayak canoe?"]}, origin="fix")
    assert ids(searcher.search("pump kayak canoe", 1, tuning=tuning)) == ids(tried) == ["far7"]
    remove_questions([added.pk])
    assert ids(searcher.search("pump kayak canoe", 1, tuning=tuning)) != ["far7"]
    assert ids(searcher.search("prime the pump E9", 1, tuning=tuning)) == ["far3"]


def test_a_dry_run_scores_as_the_saved_change_does(namespace, manual, monkeypatch):
    monkeypatch.setattr(candidates, "EXACT_CHUNKS", 100)
    shelve(namespace, FAR, "paint")
    add_questions(namespace=namespace, questions={manual["oil"]: ["How much oil?"], manual["e102"]: ["Open sensor?"]})
    recut = {"oil": (manual["oil"].title, manual["oil"].text), "e102": ("Alarms", "E-102: low oil. Check the colour.")}
    unsaved = {"manual": [Passage(title, text, chunk_id=name) for name, (title, text) in recut.items()]}
    asked = ["oil colour", "E102 sensor", "thermostat"]
    tried = Searcher(namespace).search_many(asked, 20, chunks=unsaved, questions={"far1": ["Oil paint?"]})
    shelve(namespace, recut)
    add_questions(namespace=namespace, questions={Entry.objects.get(chunk__chunk_id="far1").chunk: ["Oil paint?"]})
    for before, after in zip(tried, Searcher(namespace).search_many(asked, 20), strict=True):
        assert {hit.chunk_id: hit.score for hit in before.hits} == pytest.approx(
            {hit.chunk_id: hit.score for hit in after.hits}, abs=1e-4
        )
        assert before.missing_terms == after.missing_terms


def test_documents_that_an_upgrade_left_out_are_indexed_without_the_model(namespace, manual, embeddings, monkeypatch):
    before, indexed = search("impeller", namespace=namespace), Segment.objects.get().pk
    monkeypatch.setattr("knowledge.search.corpus.VERSION", 2)
    monkeypatch.setattr(entries, "VERSION", 2)
    embeddings.texts.clear()
    assert (search("impeller", namespace=namespace), embeddings.texts) == (before, ["impeller"])
    assert Segment.objects.get().pk != indexed


def test_a_very_long_word_or_heading_is_indexed(namespace):
    word = "".join(random.Random(0).choices("bcdfghjklm", k=9000))
    shelve(namespace, FAR | {"long": (word, word)})
    assert search(word, namespace=namespace).hits[0].why.words == (word,)


@pytest.mark.django_db(transaction=True)
def test_no_transaction_waits_for_the_model_and_no_setting_outlives_one(namespace, embeddings, settings):
    def session_settings():
        with connection.cursor() as cursor:
            # pgvector adds its own settings when a session first uses it.
            cursor.execute("SELECT '[1]'::vector")
            cursor.execute("SHOW ALL")
            return cursor.fetchall()

    in_transaction, before = watch_transactions(embeddings), session_settings()
    with CaptureQueriesContext(connection) as statements:
        add_questions(namespace=namespace, questions={shelve(namespace, FAR)["far0"]: ["Which shade?"]})
        settings.PLANARA_EMBEDDING_MODEL, embeddings.dimensions = "large", 3072
        reindex(namespace=namespace)
        assert ids(search("Which shade?", namespace=namespace))[0] == "far0"
    assert set(in_transaction) == {False}
    assert not [one for one in statements if one["sql"].startswith("DECLARE")]
    assert session_settings() == before
