import random

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from core.errors import Refused
from jobs.tasks import wait_for
from knowledge import document_api
from knowledge.documents import similarity, store, uploads
from knowledge.documents.chunks import ChunkSettings
from knowledge.models import Chunk, Document, DocumentRevision
from tenants.roles import Role, Scope
from tenants.scoping import within
from tests.support.assistant import command
from tests.support.revisions import MANUAL
from tests.support.tasks import do_tasks

BODY = MANUAL[MANUAL.index("\n## ") :]
OLD, NEW = (f"# Pump manual\n\nTighten the hub to {torque} Nm.\n{BODY}" for torque in (45, 60))
pytestmark = pytest.mark.usefixtures("namespace", "embeddings")


@pytest.fixture
def ingest(namespace):
    def ingest(name, text, **options):
        return store.ingest(namespace=namespace, filename=name, data=text.encode(), actor="me", **options)

    return ingest


def torques():
    found = Chunk.objects.filter(is_current=True, text__startswith="Tighten the hub")
    return {chunk.document.doc_id: int(chunk.text.split()[4]) for chunk in found}


def run(name, *arguments):
    done = command(name, "--namespace", "acme", *arguments)
    assert done.code == 0, done
    return done.out


@pytest.mark.parametrize(
    ("old", "new", "is_held"),
    [
        (("pump-2024", "Pump manual 2024"), ("pump-2025", "Pump manual 2025"), True),
        (("KP-30_revA", "KP-30"), ("KP-30_revB", "KP-30"), True),
        (("pump", "Pump"), ("pump (1)", "Pump, 2nd edition"), True),
        (("manual", "Pump"), ("scan0042", "Pump"), True),
        (("v1/pump", "Pump"), ("v2/pump", "Pump"), True),
        (("KP-30", "Service manual"), ("KP-45", "Service manual"), False),
        (("a", "KP-30 manual"), ("b", "KP-45 manual"), False),
        (("a", "KP-30"), ("b", "KP-30 Turbo"), False),
        (("egret", "Egret manual"), ("heron", "Heron manual"), False),
        (("pumps/service", "Service"), ("fans/service", "Service"), False),
    ],
)
def test_an_edition_is_held_and_a_sister_model_is_only_pointed_out(ingest, old, new, is_held):
    for (doc_id, title), text in ((old, OLD), (new, NEW)):
        stored = ingest("m.md", text.replace("Pump manual", title), doc_id=doc_id)
    assert torques() == {old[0]: 45} | ({} if is_held else {new[0]: 60})
    assert f"of its text with {old[0]}" in stored.summary


def test_other_text_other_namespaces_and_a_chosen_id_are_not_held(ingest, outsider):
    with within(outsider):
        store.ingest(namespace=outsider, filename="pump.md", data=OLD.encode(), actor="me")
    assert not ingest("pump-2024.md", OLD).revision.document.similar_to
    assert not ingest("excerpt.md", BODY[: len(BODY) // 5]).revision.document.similar_to
    assert ingest("pump-2025.md", NEW, doc_id="next", is_id_given=True).revision.document.similar_to
    assert torques() == {"pump-2024": 45, "next": 60}


@pytest.mark.parametrize("kept", [0.2, 0.6, 0.9])
def test_a_fingerprint_estimates_the_share_in_common(kept):
    draw = random.Random(4)
    texts = [" ".join(str(draw.random())[2:] for _ in range(10)) for _ in range(2000)]
    one, other = similarity.fingerprint(texts), similarity.fingerprint(texts[: int(2000 * kept)])
    assert similarity.similarity(one, other) == pytest.approx(kept, abs=0.12)


def test_at_the_shell_a_decision_outlasts_ingesting_the_folder_again(tmp_path):
    for year, text in ((2024, OLD), (2025, NEW)):
        (tmp_path / f"pump-{year}.md").write_text(text)
    for _ in range(2):
        assert "--revision=pump-2025" in run("ingest", tmp_path) and torques() == {"pump-2024": 45}
    assert "held out of search" in run("editions")
    assert "pump-2024: Revision 2" in run("editions", "--revision=pump-2025")
    assert run("ingest", tmp_path).count("Unchanged, at revision 2") == 2 and torques() == {"pump-2024": 60}
    (tmp_path / "pump-2025.md").write_text(NEW.replace("60 Nm", "65 Nm"))
    for _ in range(2):
        run("ingest", tmp_path)
        assert torques() == {"pump-2024": 65} and Document.objects.get(doc_id="pump-2024").current.number == 3
    assert run("editions").startswith("No document")
    assert command("editions", "--namespace", "acme", "--separate=pump-2025").code == 1


@pytest.mark.parametrize(
    ("option", "answering"), [("--separate", {"pump": 45, "pump-v2": 60}), ("--doc-id=pump", {"pump": 60})]
)
def test_ingest_s_own_options_decide_too(ingest, tmp_path, option, answering):
    ingest("pump.md", OLD)
    (path := tmp_path / "pump-v2.md").write_text(NEW)
    run("ingest", path)
    assert "held" not in run("ingest", option, path)
    assert torques() == answering and run("editions").startswith("No document")


@pytest.mark.parametrize(("decision", "answering"), [("separate", {"a": 45, "a-2025": 60}), ("revision", {"a": 60})])
class TestDeciding:
    def test_in_the_api(self, ingest, api_as, decision, answering):
        ingest("a.md", OLD)
        api, form = api_as(), {"file": SimpleUploadedFile("a-2025.md", NEW.encode())}
        url = api.post("/api/v1/documents", form, format="multipart")["Location"]
        assert api.post(f"{url}/edition", {"decision": decision}).status_code == 400
        uploads.ingest_due()
        assert api.get(url).json()["similar_to"].items() >= {"document_id": "a", "held": True}.items()
        assert api_as(Scope.READ).post(f"{url}/edition", {"decision": decision}).status_code == 403
        state = api.post(f"{url}/edition", {"decision": decision}).json()
        assert (state["similar_to"], state["document_id"], torques()) == (None, max(answering), answering)
        assert api.post(f"{url}/edition", {"decision": decision}).status_code == 400

    def test_in_the_api_for_a_long_document(self, ingest, api_client, decision, answering, monkeypatch):
        monkeypatch.setattr(document_api, "QUICK_CHUNKS", 0)
        monkeypatch.setattr(document_api, "DECISION_WAIT_S", 0)
        ingest("a.md", OLD)
        form = {"file": SimpleUploadedFile("a-2025.md", NEW.encode())}
        url = api_client.post("/api/v1/documents", form, format="multipart")["Location"]
        uploads.ingest_due()
        reply = api_client.post(f"{url}/edition", {"decision": decision})
        assert (reply.status_code, reply["Location"], reply.json()["state"]) == (202, url, "waiting")
        state = api_client.delete(url).json()
        assert state["state"] == "done" and state["similar_to"]["held"] and "Cancelled by" in state["message"]

        monkeypatch.setattr(document_api, "wait_for", lambda task, _: (do_tasks(), wait_for(task, 1)))
        reply = api_client.post(f"{url}/edition", {"decision": decision})
        assert (reply.status_code, reply.json()["similar_to"], torques()) == (200, None, answering)

    def test_in_the_admin(self, ingest, client_as, decision, answering):
        ingest("a.md", OLD)
        url, admin = "/admin/knowledge/document/", client_as(Role.ADMIN)
        held = ingest("a-2025.md", NEW).revision.document
        assert "Make it the next revision" in admin.get(url).text
        admin.post(f"{url}{held.pk}/edition/", {"decision": decision})
        do_tasks()
        assert "a new edition of" not in admin.get(url).text
        assert torques() == answering


class TestEarlierReadings:
    @pytest.fixture
    def document(self, ingest):
        """As 0.1.0 left it."""
        ingest("own.jsonl", '{"id": "s1", "text": "Oil"}')
        document = ingest("pump.md", OLD).revision.document
        DocumentRevision.objects.update(reader_version=1, content=None, fingerprint=None)
        Chunk.objects.filter(text__startswith="Tighten the hub").update(text="Tighten the hub to 4560 Nm.")
        return document

    def test_nothing_reads_them_again_unasked(self, document, ingest):
        assert "planara-eval reread" in ingest("pump.md", OLD).summary
        with pytest.raises(Refused, match="Read again"):
            store.rechunk(document=document, settings=ChunkSettings(size=300), actor="me")
        assert run("reread", "--dry-run") == "pump: would be read again.\n"
        assert ingest("pump-v2.md", NEW).revision.document.is_held
        assert torques() == {"pump": 4560}

    def test_the_command_reads_them_again(self, document):
        assert "pump: Revision 2" in run("reread") and torques() == {"pump": 45}
        assert run("reread").startswith("No document") and "Unchanged, at revision 2" in run("reread", "pump")
        assert "no document “pmup”" in command("reread", "--namespace", "acme", "pmup").err

    @pytest.mark.parametrize("page", ["", "{}/"])
    def test_the_pages_offer_it(self, document, client_as, page):
        url, admin = "/admin/knowledge/document/" + page.format(document.pk), client_as(Role.ADMIN)
        assert f"{url}read-again/" in admin.get(url, follow=True).text
        admin.post(f"{url}read-again/")
        uploads.ingest_due()
        assert torques() == {"pump": 45} and "read-again/" not in admin.get(url, follow=True).text

    def test_it_never_replaces_a_later_file(self, document, ingest):
        uploads.request_reading_again(document=document, actor="me")
        ingest("pump.md", NEW)
        uploads.ingest_due()
        assert torques() == {"pump": 60}

    def test_rechunking_cuts_what_was_read(self, ingest, monkeypatch):
        document = ingest("pump.md", OLD).revision.document
        monkeypatch.delattr(store, "read")
        assert store.rechunk(document=document, settings=ChunkSettings(size=300), actor="me").revision.number == 2


def test_a_document_whose_earlier_revision_was_restored_can_become_an_edition(ingest):
    ingest("pump.md", OLD)
    first = ingest("next.md", NEW, is_id_given=True).revision
    ingest("next.md", NEW.replace("60 Nm", "65 Nm"))
    store.restore(revision=first, actor="me")
    run("editions", "--revision=next")
    assert torques() == {"pump": 60}
