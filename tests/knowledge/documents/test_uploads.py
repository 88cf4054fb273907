import io
import multiprocessing
import random
import signal
import tracemalloc

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import connection

from core.errors import Refused
from jobs import queue
from jobs.leases import claim
from knowledge.documents import files, reading, store, uploads
from knowledge.models import Chunk, Document, FilePart, SourceFile, Upload
from tenants.roles import Role, Scope
from tenants.scoping import within
from tests.support.tasks import do_tasks

MANUAL = "# Oil\nUse 10W-30.\n# Thermostat\nRemove 3 bolts.\n# Anode\nCheck it yearly."
pytestmark = pytest.mark.usefixtures("namespace", "embeddings")


def in_search():
    return list(Chunk.objects.filter(is_current=True).values_list("text", flat=True))


def accept(namespace, text=MANUAL, name="m.md"):
    with within(namespace):
        return uploads.accept(namespace=namespace, filename=name, file=io.BytesIO(text.encode()), actor="me")


def test_uploads_in_the_admin_are_stored_or_refused_by_the_job(client_as):
    url, client = "/admin/knowledge/document/", client_as(Role.ADMIN)
    assert client_as(Role.REVIEWER).post(f"{url}add/").status_code == 403
    twins = [SimpleUploadedFile(name, MANUAL.encode()) for name in ("m.md", "m.txt")]
    assert "both have the id m." in client.post(f"{url}add/", {"chosen": twins}).text
    assert not Upload.objects.exists()
    client.post(
        f"{url}add/", {"chosen": [SimpleUploadedFile("m.md", MANUAL.encode()), SimpleUploadedFile("b.pdf", b"no")]}
    )
    assert "Waiting for a worker" in client.get(url).text
    uploads.ingest_due()
    page = client.get(url).text
    assert "Revision 1: 3 chunks" in page and "b.pdf is broken" in page
    assert Upload.objects.get(state="failed").source is None
    url += f"{Document.objects.get().pk}/"
    assert "Remove 3 bolts." in client.post(f"{url}remove/", follow=True).text and not in_search()
    client.post(f"{url}restore/", {"revision": 1})
    do_tasks()
    assert len(in_search()) == 3


def test_a_posted_document_is_followed_until_search_finds_it(api_as, outsider):
    def post(api, name):
        form = {"file": SimpleUploadedFile(name, MANUAL.encode()), "document_id": "cooling"}
        return api.post("/api/v1/documents", form, format="multipart")

    api = api_as()
    assert post(api_as(Scope.READ), "m.md").status_code == 403
    assert post(api, "m.xls").status_code == 400
    reply = post(api, "m.md")
    assert (reply.status_code, reply.json()["state"]) == (202, "waiting")
    uploads.ingest_due()
    assert api.get(reply["Location"]).json().items() >= {"state": "done", "revision": 1, "embedded": 3}.items()
    assert api_as(where=outsider).get(reply["Location"]).status_code == 404
    best = api.post("/api/v1/search", {"query": "thermostat bolts", "k": 1}).json()["results"][0]
    assert (best["document_id"], best["text"]) == ("cooling", "Remove 3 bolts.")


def test_choosing_a_file_in_the_browser_leaves_the_id_alone(browser, namespace):
    page = browser.log_in(namespace)
    browser.visit("/admin/knowledge/document/add/")
    files = [{"name": name, "mimeType": "text/plain", "buffer": b"Oil"} for name in ("a.md", "b.txt")]
    page.set_input_files("input[type=file]", files)
    page.get_by_role("button", name="Upload", exact=True).click()
    page.wait_for_selector("text=2 to go")
    assert sorted(upload.doc_id for upload in Upload.objects.all()) == ["a", "b"]


def test_the_browser_names_a_refused_file_and_sends_the_others(browser, namespace):
    page = browser.log_in(namespace)
    browser.visit("/admin/knowledge/document/add/")
    given = {"a.md": b"Oil", "b.xls": b"Oil", "c.md": b""}
    page.set_input_files(
        "input[type=file]", [{"name": n, "mimeType": "text/plain", "buffer": b} for n, b in given.items()]
    )
    page.get_by_role("button", name="Upload", exact=True).click()
    page.wait_for_selector("text=c.md is empty")
    assert "This kind can't be read" in page.inner_text("#sending")
    assert Upload.objects.get().doc_id == "a"


def test_a_large_file_is_stored_and_copied_out_a_part_at_a_time(namespace, tmp_path):
    data = random.Random(1).randbytes(24 * files.PART_BYTES + 5)
    (path := tmp_path / "big.pdf").write_bytes(data)
    tracemalloc.start()
    with path.open("rb") as file:
        source = uploads.accept(namespace=namespace, filename="big.pdf", file=file, actor="me").source
    with files.local_copy(source) as copy:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert copy.read_bytes() == data
    assert peak < len(data) / 2 and FilePart.objects.count() == 25
    assert files.read_range(source, files.PART_BYTES + 3, 4) == data[files.PART_BYTES + 3 :][:4]


def test_a_file_over_the_limit_is_refused_before_it_is_read(client_as, api_as, tmp_path, capsys):
    too_long = {"CONTENT_LENGTH": str(501 * 2**20), "content_type": "multipart/form-data; boundary=x"}
    for client, url in ((client_as(Role.ADMIN), "/admin/knowledge/document/add/"), (api_as(), "/api/v1/documents")):
        reply = client.generic("POST", url, b"x", **too_long)
        assert reply.status_code == 413 and "500 MB" in reply.text
    for name, megabytes in (("a.pdf", 500), ("a.md", 50)):
        with (tmp_path / name).open("wb") as file:
            file.truncate(megabytes * 2**20 + 1)
        with pytest.raises(CommandError):
            call_command("ingest", "--namespace", "acme", tmp_path / name)
        assert f"{name} is over the limit of {megabytes} MB" in capsys.readouterr().err


def test_a_namespace_s_uploads_keep_their_order_and_hold_up_no_other(namespace, outsider):
    first, second, theirs = accept(namespace), accept(namespace, "# Oil\nUse 5W-40."), accept(outsider)
    [held] = claim(Upload)
    assert held == first
    uploads.ingest_due()
    assert Upload.objects.get(pk=second.pk).stage == "queued"
    with within(outsider):
        assert Upload.objects.get(pk=theirs.pk).stage == "done"
    held.hand_back()
    uploads.ingest_due()
    assert in_search() == ["Use 5W-40."]


def test_several_workers_take_uploads_at_once_and_a_killed_one_frees_its_place():
    forking, workers = multiprocessing.get_context("fork"), []
    answers = forking.SimpleQueue()
    queue.places()

    def work():
        queue.connection = connection.copy()
        with queue.only_worker(uploads.JOB) as has_place:
            answers.put(has_place)
            signal.pause()

    def start():
        workers.append(forking.Process(target=work))
        workers[-1].start()
        return answers.get()

    try:
        assert [start() for _ in range(uploads.JOB.workers + 1)] == [True] * uploads.JOB.workers + [False]
        workers[0].kill()
        workers[0].join()
        assert start()
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


def test_a_waiting_upload_is_cancelled_and_its_bytes_go(namespace, outsider, api_as, client_as):
    first, second = accept(namespace), accept(namespace, "Oil", "b.md")
    url = f"/api/v1/uploads/{first.pk}"
    assert (api_as(Scope.READ).delete(url).status_code, api_as(where=outsider).delete(url).status_code) == (403, 404)
    assert api_as().delete(url).json().items() >= {"state": "failed", "stage": "cancelled"}.items()
    assert api_as().delete(url).status_code == 400
    page = client_as(Role.ADMIN).post(f"/admin/knowledge/document/uploads/{second.pk}/cancel/", follow=True)
    assert "Cancelled by acme-admin" in page.text
    uploads.ingest_due()
    assert not (Document.objects.exists() or SourceFile.objects.exists() or FilePart.objects.exists())


@pytest.mark.parametrize(("module", "step"), [(store, "read"), (store, "prepare"), (store, "locked")])
def test_an_upload_that_is_cancelled_under_way_stores_nothing(namespace, monkeypatch, caplog, module, step):
    upload, real = accept(namespace), getattr(module, step)

    def cancelling(*given, **named):
        uploads.cancel(upload=upload, actor="ann")
        return real(*given, **named)

    monkeypatch.setattr(module, step, cancelling)
    uploads._ingest(*claim(Upload))
    assert not Document.objects.exists() and not caplog.records


def test_long_embedding_takes_turns_and_reads_the_file_once(namespace, monkeypatch):
    accept(namespace, "".join(f"# Part {number}\nTighten it.\n" for number in range(70)))
    reads, read = [], reading.read
    monkeypatch.setattr(reading, "read", lambda *given, **named: reads.append(1) or read(*given, **named))
    monkeypatch.setattr(queue, "SLICE_S", 0)
    seen = []
    while due := claim(Upload):
        uploads._ingest(*due)
        seen += Upload.objects.values_list("state", "embedded", "to_embed")
    assert seen == [("waiting", 32, 70), ("waiting", 64, 70), ("done", 70, 70)]
    assert (Upload.objects.get().summary, reads) == ("Revision 1: 70 chunks, 70 embedded.", [1])


def test_waiting_uploads_are_limited_in_size(namespace, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_WAITING_BYTES", len(MANUAL))
    accept(namespace)
    with pytest.raises(Refused, match="waiting already"):
        accept(namespace, "Oil")
