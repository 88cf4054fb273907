import asyncio
import threading
from io import StringIO

import pytest
from asgiref.sync import async_to_sync
from django.core.management import call_command

from core.database import in_database
from core.errors import Refused
from knowledge.documents.blocks import Passage
from knowledge.models import Embedding, Question, SearchIndex
from knowledge.search.index import BATCH, add_questions, current_questions, prepare, reindex, remove_questions
from knowledge.search.searcher import search, search_async
from tests.support.manuals import shelve


def vectors(model=Embedding):
    return {row.pk: list(row.vector) for row in model.objects.all()}


def revised(namespace, manual, **changes):
    return shelve(namespace, {name: (chunk.title, chunk.text) for name, chunk in manual.items()} | changes)


def test_a_revision_embeds_only_what_changed_and_is_searched_at_once(namespace, manual, embeddings):
    assert "3 bolts" in search("thermostat", namespace=namespace).hits[0].text
    embeddings.texts.clear()
    revised(namespace, manual, thermostat=("Thermostat", "Remove the 4 bolts."))
    assert all(text.startswith("Thermostat") for text in embeddings.texts)
    assert embeddings.texts
    texts = [hit.text for hit in search("thermostat", 100, namespace=namespace).hits]
    assert (texts[0], len(texts)) == ("Remove the 4 bolts.", len(manual))


def test_preparing_shows_nothing_and_goes_on_after_a_failure(namespace, manual, embeddings):
    chunks = [Passage("Anode", f"Scrape anode {n}.") for n in range(BATCH + 3)]

    def fail_after_a_batch(done, total):
        embeddings.error = 400 if done else None

    with pytest.raises(Refused):
        prepare(namespace=namespace, chunks=chunks, progress=fail_after_a_batch)
    embeddings.error, steps = None, []
    assert prepare(namespace=namespace, chunks=chunks, progress=lambda *step: steps.append(step)) == 3
    assert steps == [(0, 3), (3, 3)]
    assert search("anode", namespace=namespace).missing_terms == ("anode",)


def test_the_end_of_a_long_chunk_is_embedded_too(namespace, manual):
    revised(namespace, manual, long=("Notes", "Wipe the cowling clean. " * 200 + "Zinc anode. " * 40))
    assert search("zinc anode", namespace=namespace).hits[0].similarity > 0.8


@pytest.mark.parametrize(("name", "dimensions"), [("large", 3072), ("bag-of-words", 3072), ("other", 256)])
def test_another_model_is_refused_until_all_is_embedded_again(
    namespace, manual, embeddings, settings, name, dimensions
):
    add_questions(namespace=namespace, questions={manual["oil"]: ["How much oil?"]})
    search("oil", namespace=namespace)
    before = vectors(), vectors(Question)
    settings.PLANARA_EMBEDDING_MODEL, embeddings.dimensions = name, dimensions
    for attempt in (
        lambda: revised(namespace, manual, oil=("Oil", "Five litres.")),
        lambda: add_questions(namespace=namespace, questions={manual["oil"]: ["Which oil?"]}, replace=True),
        lambda: search("oil", namespace=namespace),
    ):
        with pytest.raises(Refused, match="reindex --namespace acme"):
            attempt()
    assert (vectors(), vectors(Question)) == before

    call_command("reindex", namespace="acme", stdout=(out := StringIO()))
    assert f"with {name}" in out.getvalue()
    assert {len(vector) for model in (Embedding, Question) for vector in vectors(model).values()} == {dimensions}
    best = search("How much oil?", namespace=namespace).hits[0]
    assert (best.chunk_id, best.why.question) == ("oil", "How much oil?")


def test_a_slow_model_leaves_the_database_thread_to_others(namespace, manual, embeddings):
    called, served, waited = threading.Event(), threading.Event(), []
    embeddings.on_call = lambda: (called.set(), waited.append(served.wait(10)))

    async def beside_another():
        searching = asyncio.create_task(search_async("thermostat", namespace=namespace))
        await asyncio.to_thread(called.wait, 10)
        await in_database(served.set)
        return await searching

    assert "3 bolts" in async_to_sync(beside_another)().hits[0].text
    assert waited == [True]


def test_embedding_again_loses_nothing_if_it_fails(namespace, manual, embeddings, settings):
    before = vectors()
    settings.PLANARA_EMBEDDING_MODEL, embeddings.error = "large", 400
    with pytest.raises(Refused):
        reindex(namespace=namespace)
    assert (vectors(), SearchIndex.objects.get().model) == (before, "bag-of-words")


def test_questions_are_numbered_kept_once_and_leave_the_chunks_vectors_alone(namespace, manual):
    before, oil = vectors(), manual["oil"]
    add_questions(namespace=namespace, questions={oil: ["Wie viel Öl?", "wie viel öl ?", " ", "Which grade?"]})
    assert add_questions(namespace=namespace, questions={oil: ["WHICH GRADE"]}) == []
    add_questions(namespace=namespace, questions={oil: ["Too full?"]}, origin="fix")
    add_questions(namespace=namespace, questions={oil: ["How full?"]}, replace=True)
    of_oil = current_questions().filter(chunk_id=oil.chunk_id)
    assert [(q.question_id, q.text) for q in of_oil] == [("oil_q0", "How full?"), ("oil_q2", "Too full?")]
    assert vectors() == before


def test_questions_outlive_a_revision_only_with_their_chunk(namespace, manual):
    def asked():
        return {hit.why.question for hit in search("bolts oil", 100, namespace=namespace).hits} - {""}

    assert asked() == set()
    oil, _ = add_questions(namespace=namespace, questions={manual["oil"]: ["Oil?"], manual["thermostat"]: ["Bolts?"]})
    assert asked() == {"Oil?", "Bolts?"}
    revised(namespace, manual, thermostat=("Thermostat", "Remove the 4 bolts."))
    assert asked() == {"Oil?"} == {question.text for question in current_questions()}
    revised(namespace, manual)
    remove_questions([oil.pk])
    assert asked() == {"Bolts?"}
