from diagnosis.findings import FoundChunk
from evals.domain.spec import QuerySpec
from knowledge.documents.store import ingest
from knowledge.models import Chunk
from knowledge.search.corpus import indexed
from sampling.candidates import propose
from sampling.models import Origin
from tenants.roles import Role
from tests.support.typeset import drawn, lines, scan_of


def test_every_page_that_shows_a_scanned_passage_says_so(namespace, client_as):
    def page(heading, text):
        return lambda canvas: (lines(canvas, [heading], y=770, size=16), lines(canvas, [text]))

    scan = scan_of(drawn(page("Drain plug", "Tighten the drain plug to 27 Nm.")))
    data = drawn(page("Oil", "Fill the gearbox with 1.4 L of oil."), scan)
    ingest(namespace=namespace, filename="pump.pdf", data=data, actor="ann")
    typed, scanned = Chunk.objects.order_by("position")
    for chunk, query, fact in ((typed, "How much oil?", "1.4 L"), (scanned, "How tight is the plug?", "27 Nm")):
        spec = QuerySpec(query=query, expected_facts=[fact])
        propose(namespace=namespace, spec=spec, origin=next(iter(Origin)), source=chunk)

    client = client_as(Role.REVIEWER)
    inbox = client.get("/admin/sampling/inbox/")
    assert {card.source: card.from_ocr for card, _ in inbox.context["cards"]} == {typed.text: False, scanned.text: True}
    assert inbox.text.count("The passage was read by OCR") == 1
    assert client.get("/admin/knowledge/searchindex/", {"q": "plug oil"}).text.count("Read by OCR") == 1
    assert client.get(f"/admin/knowledge/document/{scanned.document_id}/change/").text.count("Read by OCR") == 1
    assert [chunk.from_ocr for chunk in indexed(Chunk.objects.order_by("position"))] == [False, True]
    assert FoundChunk(chunk_id="a", document_id="pump", page=2, from_ocr=True).name.endswith("page 2, read by OCR)")
