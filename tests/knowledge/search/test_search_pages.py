import pytest
from django.test import Client

from knowledge.assistant import ask
from knowledge.documents.store import ingest
from knowledge.tuning.schema import Tuning
from knowledge.tuning.versions import change_tuning
from tenants.keys import create_key
from tenants.roles import Role
from tenants.scoping import within
from tests.support.manuals import shelve

PAGE = "/admin/knowledge/searchindex/"


def caller(namespace, *scopes):
    with within(namespace):
        key = create_key(namespace=namespace, name="app", scopes=scopes, actor="ann")
    return Client(headers={"Authorization": f"Bearer {key}"})


def post(client, **body):
    return client.post("/api/v1/search", body, "application/json")


def test_the_route_gives_the_keys_own_chunks(namespace, outsider, manual):
    reply = post(caller(namespace, "search"), query="thermostat kayak", k=2).json()
    best = reply["results"][0]
    assert (len(reply["results"]), reply["missing_terms"], reply["tuning_version"]) == (2, ["kayak"], 0)
    assert {
        "chunk_id": "thermostat",
        "document_id": "manual",
        "title": "Cooling > Thermostat",
        "page": None,
    }.items() < (best.items())
    assert (best["text"], best["why"]["words"]) == (manual["thermostat"].text, ["thermostat"])
    assert best["score"] > reply["results"][1]["score"]
    assert post(caller(outsider, "search"), query="thermostat").json()["results"] == []
    assert post(caller(namespace, "feedback"), query="thermostat").status_code == 403


def test_two_documents_keep_the_same_chunk_id(namespace):
    for name in ("a.jsonl", "b.jsonl"):
        ingest(namespace=namespace, filename=name, data=b'{"id": "s1", "text": "Use 10W-30 oil."}', actor="ann")
    hits = post(caller(namespace, "search"), query="oil").json()["results"]
    assert {(hit["document_id"], hit["chunk_id"]) for hit in hits} == {("a", "s1"), ("b", "s1")}
    assert [source.chunk_id for source in ask(namespace=namespace, query="oil").sources] == ["s1", "s1"]


@pytest.mark.parametrize(("field", "value"), [("query", " "), ("query", 5), ("k", 0), ("k", 101)])
def test_a_bad_body_is_refused_by_its_field(namespace, field, value):
    reply = post(caller(namespace, "search"), **{"query": "oil", field: value})
    assert reply.status_code == 400
    assert f'"{field}"' in reply.text


def test_the_tuning_is_sent_again_only_when_it_changed(namespace):
    client = caller(namespace, "tuning")
    first = client.get("/api/v1/tuning")
    seen = {"If-None-Match": first["ETag"]}
    assert (first.json()["version"], client.get("/api/v1/tuning", headers=seen).status_code) == (0, 304)
    change_tuning(namespace=namespace, tuning=Tuning().but(prompt_notes=["Use Nm."]), expected_version=0, actor="ann")
    assert client.get("/api/v1/tuning", headers=seen).json()["prompt_notes"] == ["Use Nm."]


def test_the_page_explains_its_hits_and_keeps_text_as_text(namespace, manual, client_as):
    shelve(namespace, {"x": ("<i>Sensors</i>", "<script>sensors</script>")}, "other")
    page = client_as(Role.VIEWER).get(PAGE, {"q": "e 102 sensor kayak"}).text
    assert all(part in page for part in ("Holds E 102", ">E-102</mark>", ">sensors</mark>", ">kayak</span>"))
    assert "&lt;i&gt;Sensors" in page
    assert "<script><mark" not in page


def test_a_table_in_a_hit_is_shown_as_a_table(namespace, embeddings, client_as):
    shelve(namespace, {"x": ("Torques", "| Part | Torque |\n|---|---|\n| <b>Drain</b> plug | 27 Nm |")}, "other")
    page = client_as(Role.VIEWER).get(PAGE, {"q": "plug"}).text
    assert "<tr><th>Part</th><th>Torque</th></tr>" in page and "|---|" not in page
    assert '<td>&lt;b&gt;Drain&lt;/b&gt; <mark class="pl-mark info">plug</mark></td><td>27 Nm</td>' in page


def test_the_page_says_what_stops_a_search(namespace, embeddings, client_as, settings):
    client = client_as(Role.VIEWER)
    assert "nothing to search yet" in client.get(PAGE, {"q": "oil"}).text
    shelve(namespace, {"oil": ("Oil", "Change it.")})
    settings.PLANARA_EMBEDDING_MODEL = "other"
    assert "reindex --namespace acme" in client.get(PAGE, {"q": "oil"}).text
