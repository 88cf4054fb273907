from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.urls import path
from pydantic import BaseModel, JsonValue
from rest_framework import serializers
from rest_framework.response import Response

from core.errors import Refused
from tenants import audit
from tenants.api import ApiView, PageParameters
from tenants.keys import revoke_key
from tenants.models import ApiKey, AuditEvent
from tenants.roles import Scope
from tests.support.api import client_with, new_key
from tests.support.assistant import command


class Note(BaseModel):
    text: str
    more: JsonValue = None


class Notes(ApiView):
    read_scopes = [Scope.READ]
    write_scopes = [Scope.FEEDBACK]
    filters = [PageParameters]

    def get(self, request):
        return Response(self.paged(AuditEvent.objects.filter(action="note"), lambda event: event.summary))

    def post(self, request):
        note = self.body(Note)
        if note.text == "no":
            raise Refused("Say yes.")
        audit.record(namespace=self.namespace, actor=self.actor, action="note", summary=note.text)
        return Response(note.model_dump(), status=201)

    def put(self, request):
        serializers.ListField(child=serializers.IntegerField()).run_validation(request.data)


urlpatterns = [path("notes", Notes.as_view())]
pytestmark = pytest.mark.urls(__name__)


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer pln_wrong", "Basic YTpi", "Bearer é\x00 x"])
def test_a_missing_or_wrong_key_gets_401(client, db, header):
    reply = client.get("/notes", headers={"authorization": header})
    assert (reply.status_code, reply["WWW-Authenticate"]) == (401, "Bearer")
    assert "API key" in reply.json()["detail"]


def test_the_command_prints_only_a_key_that_works_until_it_is_revoked(namespace):
    [key] = command("create_api_key", "--namespace", "acme").out.splitlines()
    assert set(ApiKey.objects.get().scopes) == set(Scope)
    assert key[10:] not in str([*ApiKey.objects.values(), *AuditEvent.objects.values()])
    assert client_with(key).get("/notes").status_code == 200
    revoke_key(key=ApiKey.objects.get(), actor="test")
    assert client_with(key).get("/notes").status_code == 401


def test_a_key_does_only_what_its_scopes_allow(api_as):
    feedback = api_as(Scope.FEEDBACK)
    assert feedback.post("/notes", {"text": "a"}).status_code == 201
    assert feedback.get("/notes").json() == {"detail": "This needs an API key with the scope “read”."}
    assert api_as(Scope.READ).post("/notes", {"text": "a"}).status_code == 403
    assert feedback.delete("/notes").status_code == 405


def test_the_key_names_the_namespace_and_lists_are_paged(api_client, api_as, outsider):
    api_as(where=outsider).post("/notes", {"text": "theirs"})
    for text in "abc":
        api_client.post("/notes", {"text": text})
    first = api_client.get("/notes?page_size=2").json()
    assert (first["count"], first["results"]) == (3, ["c", "b"])
    assert api_client.get(first["next"]).json()["results"] == ["a"]


def test_a_key_over_its_rate_waits_for_the_next_minute(namespace, api_as, settings):
    settings.PLANARA_API_RATE = 2
    client = client_with(new_key(namespace))
    client.get("/notes")
    # Ahead of the clock, so that the minute can't turn during the test.
    ApiKey.objects.update(used_at=F("used_at") + timedelta(minutes=5))
    assert client.get("/notes").status_code == 200
    refused = client.get("/notes")
    assert refused.status_code == 429
    assert 1 <= int(refused["Retry-After"]) <= 60
    assert api_as().get("/notes").status_code == 200
    ApiKey.objects.update(used_at=F("used_at") - timedelta(minutes=7))
    assert [client.get("/notes").status_code for _ in range(2)] == [200, 200]


def test_wrong_keys_are_slowed_by_address_and_hold_up_no_right_one(api_as):
    wrong, here = client_with("pln_wrong"), {"REMOTE_ADDR": "127.0.0.2"}
    replies = [wrong.get("/notes", **here) for _ in range(61)]
    assert [reply.status_code for reply in replies] == [401] * 60 + [429]
    assert 1 <= int(replies[-1]["Retry-After"]) <= 60
    assert (api_as().get("/notes", **here).status_code, wrong.get("/notes").status_code) == (200, 401)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "text: Field required"),
        (b'{"text": 3}', 400, "text: Input should be a valid string"),
        (b'{"text": "no"}', 400, "Say yes."),
        (b"[]", 400, "body: must be a JSON object"),
        (b'{"text": ', 400, "line 1, column 10"),
        (b'{"text": "\xe9"}', 400, "not UTF-8"),
        (b'{"text": "a", "more": [NaN]}', 400, "more: nan is not a JSON number"),
        pytest.param(b"[" * 100_000, 400, "nested more than 50 deep", id="deep"),
        pytest.param(b" " * (2**20 + 1), 413, "limit of 1 MB", id="large"),
    ],
)
def test_a_bad_body_is_refused_with_its_cause(api_client, body, status, words):
    reply = api_client.post("/notes", body, content_type="application/json")
    assert reply.status_code == status
    assert words in reply.json()["detail"]


def test_errors_name_their_fields(api_client):
    assert api_client.post("/notes", {}).json()["fields"] == {"text": "Field required"}
    assert api_client.put("/notes", [1, "x"]).json()["fields"] == {"1": "A valid integer is required."}


def test_a_body_that_would_go_unread_is_refused(api_client):
    form = api_client.post("/notes", '{"text": "a"}', content_type="application/x-www-form-urlencoded")
    assert (form.status_code, "Content-Type: application/json" in form.json()["detail"]) == (415, True)
    chunked = api_client.generic("POST", "/notes", HTTP_TRANSFER_ENCODING="chunked")
    assert chunked.status_code == 411


def test_nul_and_half_a_surrogate_pair_are_stored_as_replacement_characters(api_client):
    body = rb'{"text": "a\u0000b\ud83d", "more": {"\u0000": ["\udc00"]}}'
    reply = api_client.post("/notes", body, content_type="application/json")
    assert reply.json() == {"text": "a\ufffdb\ufffd", "more": {"\ufffd": ["\ufffd"]}}


@pytest.mark.django_db(transaction=True)
def test_counting_a_request_leaves_later_commits_durable(api_client):
    assert api_client.get("/notes").status_code == 200
    with connection.cursor() as cursor:
        cursor.execute("SHOW synchronous_commit")
        assert (cursor.fetchone(), ApiKey.objects.get().uses) == (("on",), 1)
