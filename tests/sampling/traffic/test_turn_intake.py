import json
from datetime import UTC, datetime, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from jobs.models import FilePart
from planara_eval.operations.retention import prune, prune_due
from sampling.models import Feedback, OpenTrace, Screening, Topic, TrafficTotal, Turn
from sampling.traffic.turns import SentTurn, store_turns
from tenants.roles import Role, Scope
from tenants.scoping import within
from tests.support.assistant import command
from tests.support.manuals import shelve
from tests.support.people import logged_in, member
from tests.support.samples.turns import populate
from tests.support.tasks import finished

URL = "/api/v1/turns"


def turn(id="1", **fields):
    return {"id": id, "query": "Drain plug torque?", "answer": "27 Nm"} | fields


def test_a_repeat_changes_nothing(api_client):
    batch = api_client.post(URL, [turn("1"), turn(2), turn("1", answer="other")])
    assert (batch.status_code, [one["created"] for one in batch.json()["results"]]) == (201, [True, True, False])
    again = api_client.post(URL, turn("2", answer="other"))
    assert (again.status_code, again.json()) == (200, {"id": "2", "created": False})
    assert dict(Turn.objects.values_list("external_id", "answer")) == {"1": "27 Nm", "2": "27 Nm"}


def test_every_text_is_masked_and_ids_of_people_are_digests(api_client, api_as, outsider):
    private = "ann@acme.example 4155550132 4111 1111 1111 1111"
    sent = turn(
        private,
        query=f"Q {private}",
        answer=f"A {private}",
        sources=[{"title": private, "text": f"27 Nm {private}", "id": private, "page": 3}],
        history=[{"role": "user", "content": private}, {"role": "user", "content": f"Q {private}"}],
        tags=[private],
        session_id=private,
        user="ann",
        at="2026-03-01T09:30:00+01:00",
    )
    assert api_client.post(URL, sent).status_code == 201
    row, masked = Turn.objects.get(), "[email] [phone] [card]"
    assert (row.external_id, row.query, row.answer, row.tags) == (masked, f"Q {masked}", f"A {masked}", [masked])
    assert row.sources == [{"title": masked, "text": f"27 Nm {masked}", "chunk_id": masked, "page": 3}]
    assert row.history == [{"role": "user", "content": masked}]
    assert row.at == datetime(2026, 3, 1, 8, 30, tzinfo=UTC)

    assert api_as(where=outsider).post(URL, sent).status_code == 201
    with within(outsider):
        theirs = Turn.objects.get()
    digests = {row.session, row.person, theirs.session, theirs.person}
    assert [len(one) for one in digests] == [32] * 4


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ({"query": " "}, "query"),
        ({"answer": "1" * 4_000_000}, "answer"),
        ({"sources": "manual"}, "sources"),
        ({"at": "0001-01-01T00:00:00+14:00"}, "at"),
        ({"id": None}, "id"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_bad_turn_is_named_and_nothing_is_stored(api_client, bad, field):
    reply = api_client.post(URL, [turn("1"), turn("2") | bad])
    assert (reply.status_code, list(reply.json()["fields"])) == (400, [f"turns[1].{field}"])
    assert not Turn.objects.exists()


def test_the_scope_allows_only_traffic(api_as):
    assert api_as(Scope.FEEDBACK, Scope.READ).post(URL, turn()).status_code == 403
    client = api_as(Scope.TRAFFIC)
    assert (client.post(URL, turn()).status_code, client.get("/api/v1/queries").status_code) == (201, 403)


def test_old_turns_are_deleted_by_default(api_client, namespace, settings):
    api_client.post(URL, [turn(age) for age in (5, 29, 31)])
    for age in (5, 29, 31):
        Turn.objects.filter(external_id=age).update(received_at=timezone.now() - timedelta(days=age))
    for hours in (0, 2):
        OpenTrace.objects.create(namespace=namespace, key=hours, opened_at=timezone.now() - timedelta(hours=hours))
    assert (prune(days=365, dry_run=True), Turn.objects.count()) == ({"turns": 1}, 3)
    prune_due()
    assert (set(Turn.objects.values_list("external_id", flat=True)), OpenTrace.objects.get().key) == ({"5", "29"}, "0")
    settings.PLANARA_TURN_RETENTION_DAYS = 7
    prune_due()
    assert Turn.objects.get().external_id == "5"


def test_a_file_with_no_ids_can_be_imported_twice(namespace, tmp_path):
    row = "Torque? Call 0171-1234567,27 Nm,Tighten to 27 Nm.,s1,2026-03-01 09:30:00,oil\n"
    (path := tmp_path / "log.csv").write_text(
        f"Question,Response,context,Session ID,timestamp,tags\n{row}{row}Oil?,No\n"
    )
    assert command("import_turns", "--namespace", "acme", str(path)).out == "Stored 3 turns.\n"
    assert command("import_turns", "--namespace", "acme", str(path)).out.startswith("Stored 0 turns. Skipped 3")
    first = Turn.objects.exclude(session="").first()
    assert (first.query, first.sources[0]["text"]) == ("Torque? Call [phone]", "Tighten to 27 Nm.")
    assert (first.tags, first.at) == (["oil"], datetime(2026, 3, 1, 9, 30, tzinfo=UTC))


def test_an_uploaded_file_is_stored_whole_or_not_at_all(namespace):
    client = logged_in(member(namespace, Role.REVIEWER))

    def upload(*rows):
        file = SimpleUploadedFile("log.jsonl", "\n".join(map(json.dumps, rows)).encode())
        return client.post(reverse("admin:sampling_turn_changelist"), {"file": file}, follow=True).text

    assert "log.jsonl, line 2: at:" in upload(turn("1"), turn("2", at="yesterday"))
    assert not Turn.objects.exists()
    assert "Stored 2 turns." in upload(turn("1"), turn("2", user="ann"))


def test_a_large_file_is_left_to_a_worker_and_not_kept(namespace, monkeypatch):
    monkeypatch.setattr("sampling.admin.turn_upload.QUICK_BYTES", 0)
    client = logged_in(member(namespace, Role.REVIEWER))
    file = SimpleUploadedFile("log.csv", b"query,answer\nMail ann@acme.example,Yes\n")
    started = client.post(reverse("admin:sampling_turn_changelist"), {"file": file})
    assert not Turn.objects.exists() and finished(client, started).summary == "Stored 1 turn."
    assert Turn.objects.get().query == "Mail [email]" and not FilePart.objects.exists()


def test_a_part_number_in_the_namespaces_own_manuals_is_kept(api_client, api_as, namespace, outsider, embeddings):
    asked = "Is it 4155550132 or 4155550133, Ann 4155550134? Call 4155550132"
    api_client.post(URL, turn("before", query=asked))
    shelve(namespace, {"p": ("Parts", "| 4155550132 | Impeller |\n\nFor help, call 4155550133.")})
    api_client.post(URL, turn("after", query=asked))
    api_client.post("/api/v1/feedback", turn(query=asked, rating="down"))
    api_as(where=outsider).post(URL, turn(query=asked))
    kept, masked = (f"Is it {number} or [phone], Ann [phone]? Call [phone]" for number in ("4155550132", "[phone]"))
    assert dict(Turn.objects.values_list("external_id", "query")) == {"before": masked, "after": kept}
    assert Feedback.objects.get().question == kept
    with within(outsider):
        assert Turn.objects.get().query == masked


@pytest.mark.django_db(transaction=True)
def test_a_backup_brings_back_turns_and_what_screening_made_of_them(namespace, tmp_path):
    def stored():
        return [list(model.objects.values()) for model in (Turn, OpenTrace, Topic, TrafficTotal, Screening)]

    populate(namespace, "Größe")
    before = stored()
    assert all(before) and command("database", "backup", tmp_path / "turns.dump").code == 0
    Turn.objects.all().delete()
    Topic.objects.all().delete()
    assert command("database", "restore", tmp_path / "turns.dump").code == 0
    assert stored() == before
    sent = [SentTurn(**turn(id)) for id in ("Größe", "new")]
    assert store_turns(namespace=namespace, turns=sent) == [False, True]
