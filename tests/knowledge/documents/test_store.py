import pytest
from django.core.management import CommandError, call_command

from core.errors import Refused
from knowledge.documents import changes, store
from knowledge.documents.chunks import ChunkSettings
from knowledge.models import Chunk, Document, DocumentRevision
from planara_eval.configuration import configure

MANUAL = "# Oil\nUse 10W-30.\n# Thermostat\nRemove 3 bolts.\n# Anode\nCheck it yearly."
pytestmark = pytest.mark.usefixtures("namespace", "embeddings")


@pytest.fixture
def ingest(namespace):
    return lambda text, name="m.md": store.ingest(namespace=namespace, filename=name, data=text.encode(), actor="me")


def in_search():
    return dict(Chunk.objects.filter(is_current=True).values_list("chunk_id", "text"))


def test_a_revision_embeds_only_what_changed_and_can_be_undone(ingest):
    first, before = ingest(MANUAL).revision, in_search()
    assert not ingest(MANUAL).is_changed
    second = ingest(MANUAL.replace("3 bolts", "4 bolts").replace("# Anode\nCheck it yearly.", "# Fuel\nNo ethanol."))
    assert (second.revision.number, second.embedded) == (2, 2)
    assert [before[kept] for kept in before.keys() & in_search().keys()] == ["Use 10W-30."]
    found = changes.compare_revisions(first, second.revision)
    assert [(old.text, new.text) for old, new in found.edited] == [("Remove 3 bolts.", "Remove 4 bolts.")]
    assert [chunk.title for chunk in found.added + found.removed] == ["Fuel", "Anode"]
    assert changes.word_by_word("Remove 3 bolts.", "Remove 4 bolts.")[1] == ("3 ", "4 ")
    store.remove(document=first.document, actor="me")
    assert in_search() == {}
    store.restore(revision=first, actor="me")
    assert in_search() == before


def test_a_failure_to_embed_leaves_the_old_revision(ingest, embeddings):
    ingest(MANUAL)
    before, embeddings.error = in_search(), 401
    with pytest.raises(Refused):
        ingest("# Oil\nUse 5W-40.")
    assert (in_search(), DocumentRevision.objects.count()) == (before, 1)


def test_rechunking_is_previewed_and_then_outlasts_the_next_file(ingest):
    table = "| Part | Torque |\n|---|---|\n" + "".join(f"| Bolt {n} | {n} Nm |\n" for n in range(150))
    document, whole = ingest(table).revision.document, ChunkSettings(whole_tables=True)
    assert len(store.preview(document=document, settings=whole)) == 1 < len(in_search())
    assert store.rechunk(document=document, settings=whole, actor="me").revision.number == 2
    assert not ingest(table).is_changed
    assert ingest(table + "| Nut | 9 Nm |").revision.chunks.count() == 1
    store.remove(document=document, actor="me")
    assert ingest(table).revision.chunks.count() == 1


def test_a_given_id_that_is_taken_displaces_nothing(ingest):
    line = '{"id": "s1", "title": "Oil", "text": "Use 10W-30."}'
    ingest(line, "a.jsonl")
    ingest(line.replace("10W", "5W"), "b.jsonl")
    ingest(line.replace("10W", "0W"), "b.jsonl")
    assert in_search() == {"s1": "Use 10W-30.", "s1@b": "Use 0W-30."}


def test_a_bad_file_does_not_stop_a_folder_but_stops_configure(tmp_path):
    (tmp_path / "pumps").mkdir()
    (tmp_path / "a.pdf").write_text("no")
    (tmp_path / "pumps/service.md").write_text(MANUAL)
    (path := tmp_path / "c.yaml").write_text("namespaces: [{slug: acme, documents: [pumps, a.pdf]}]")
    with pytest.raises(Refused, match="is broken"):
        configure(path=path, actor="me", environ={})
    with pytest.raises(CommandError, match="Refused 1 file"):
        call_command("ingest", "--namespace", "acme", tmp_path)
    assert [document.doc_id for document in Document.objects.all()] == ["pumps/service"]
