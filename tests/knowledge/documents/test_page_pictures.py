import io
import threading

import pypdfium2
import pytest
from PIL import Image

from knowledge.documents import files, page_pictures, rendering, store
from knowledge.documents.child_process import Limits
from knowledge.models import DocumentRevision
from tenants.roles import Role
from tests.support import bad_readers
from tests.support.pdfs import pdf

pytestmark = pytest.mark.usefixtures("embeddings")


@pytest.fixture
def url(namespace):
    """Of a document with two pages, whose file also holds 3 MB that no page needs."""
    with pypdfium2.PdfDocument(pdf([("Use 10W-30 oil.", 50, 780, 12)], [("Remove the 3 bolts.", 50, 100, 12)])) as made:
        made.new_attachment("padding").set_data(bytes(3 * 2**20))
        made.save(file := io.BytesIO())
    stored = store.ingest(namespace=namespace, filename="m.pdf", data=file.getvalue(), actor="me")
    return f"/admin/knowledge/document/{stored.revision.document_id}/"


def test_a_picture_shows_its_page_and_fetches_little_of_the_file(url, client_as, monkeypatch):
    fetched, read_range = [], files.read_range
    monkeypatch.setattr(files, "read_range", lambda *given: fetched.append(given[2]) or read_range(*given))
    viewer = client_as(Role.VIEWER)
    for number, has_ink_at_top in ((1, True), (2, False)):
        picture = Image.open(io.BytesIO(viewer.get(f"{url}picture/?revision=1&page={number}").content)).convert("L")
        darkest = [picture.crop((0, top, picture.width, top + 700)).getextrema()[0] for top in (0, 700)]
        assert [shade < 128 for shade in darkest] == [has_ink_at_top, not has_ink_at_top]
    assert sum(fetched) < 2**20
    assert viewer.get(f"{url}picture/?revision=1&page=3").text == "Page 3 is broken, or not in the file."
    for wrong in ("revision=2&page=1", "revision=1&page=0", "revision=1&page=x", ""):
        assert viewer.get(f"{url}picture/?{wrong}").status_code == 404


@pytest.mark.parametrize("renderer", [bad_readers.bug, bad_readers.hang, bad_readers.segfault])
def test_a_page_that_breaks_the_renderer_is_named(url, client_as, monkeypatch, renderer):
    monkeypatch.setattr(rendering, "render", renderer)
    monkeypatch.setattr(page_pictures, "LIMITS", Limits(seconds=0.5, megabytes=500))
    reply = client_as(Role.VIEWER).get(f"{url}picture/?revision=1&page=1")
    assert (reply.status_code, reply.text[:35]) == (422, "Page 1 can't be drawn: the renderer")


def test_a_namespace_gets_only_its_share_of_renderers(url, namespace, client_as, monkeypatch):
    monkeypatch.setattr(page_pictures, "_turns", {namespace.pk: threading.Semaphore(0)})
    monkeypatch.setattr(page_pictures, "WAIT_S", 0)
    assert client_as(Role.VIEWER).get(f"{url}picture/?revision=1&page=1").status_code == 429


def test_a_chunk_stands_beside_its_page_under_the_warnings(browser, namespace, url):
    DocumentRevision.objects.update(notes=["Page 7 could not be read."])
    page = browser.log_in(namespace)
    browser.visit(f"{url}change/")
    page.wait_for_function("document.querySelector('[data-page-picture]').naturalHeight === 1400")
    picture, chunk = (page.locator(part).first.bounding_box() for part in ("[data-page-picture]", "#chunk-0"))
    assert picture["x"] + picture["width"] <= chunk["x"]
    assert page.get_by_text("Page 7 could not be read.").is_visible()
