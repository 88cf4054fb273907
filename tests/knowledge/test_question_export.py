import csv
import json

import pytest

from knowledge.documents.store import ingest
from knowledge.models import Chunk, Question, SearchIndex
from knowledge.search.index import add_questions
from tenants.roles import Scope
from tenants.scoping import within
from tests.support.assistant import command

ROW = {"id": "7_q0", "chunk_id": "7", "document_id": "pump", "text": "Which oil?", "title": "Oil", "page": 3}


def put(namespace, doc_id, *questions, text="Use 10W-30."):
    line = json.dumps({"id": "7", "title": "Oil", "text": text, "page": 3})
    with within(namespace):
        ingest(namespace=namespace, filename=f"{doc_id}.jsonl", data=line.encode(), actor="test")
        chunk = Chunk.objects.get(is_current=True, document__doc_id=doc_id)
        add_questions(namespace=namespace, questions={chunk: questions})


def export(path, *flags):
    return command("export_questions", "--namespace", "acme", str(path), *flags)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(autouse=True)
def pump(namespace, outsider, embeddings):
    put(namespace, "pump", "Which oil?", "Welches Öl?")
    put(outsider, "theirs", "Whose oil?")


def test_the_file_and_the_api_give_the_teams_own_ids_and_no_other_namespaces(namespace, tmp_path, api_as):
    put(namespace, "fan", "Which grease?")
    assert "Wrote 3 questions" in export(tmp_path / "q.jsonl").out
    rows = lines(tmp_path / "q.jsonl")
    assert rows == [
        ROW,
        ROW | {"id": "7_q1", "text": "Welches Öl?"},
        ROW | {"document_id": "fan", "text": "Which grease?"},
    ]
    client = api_as(Scope.SEARCH)
    first = client.get("/api/v1/questions?page_size=2").json()
    assert first["results"] + client.get(first["next"]).json()["results"] == rows
    assert api_as(Scope.FEEDBACK).get("/api/v1/questions").status_code == 403


def test_vectors_come_with_their_model(tmp_path, api_client):
    export(tmp_path / "q.jsonl", "--vectors")
    rows = lines(tmp_path / "q.jsonl")
    assert rows[0]["vector"] == pytest.approx(list(Question.objects.first().vector))
    assert rows[0]["model"] == SearchIndex.objects.get().model
    assert api_client.get("/api/v1/questions?vectors=true").json()["results"] == rows


def test_a_question_stays_text_in_a_spreadsheet(namespace, tmp_path):
    put(namespace, "fan", '=HYPERLINK("x"), which?')
    export(tmp_path / "q.csv")
    rows = list(csv.DictReader((tmp_path / "q.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[0], rows[2]["text"]) == (ROW | {"page": "3"}, '\'=HYPERLINK("x"), which?')


@pytest.mark.parametrize(
    ("name", "flags", "words"),
    [("q.txt", [], ".jsonl or .csv"), ("q.csv", ["--vectors"], "Name a .jsonl"), ("q.jsonl", [], "generate_questions")],
)
def test_a_refusal_leaves_the_file_as_it_was(namespace, tmp_path, name, flags, words):
    put(namespace, "pump", text="A new edition has no questions yet.")
    (path := tmp_path / name).write_text("earlier")
    assert words in export(path, *flags).err and path.read_text() == "earlier"
