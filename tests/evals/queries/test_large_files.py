import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import facts
from core.errors import Refused
from evals.models import Query
from evals.queries import store
from evals.queries.formats import FORMATS, base, rows


def queries(count, unit="Nm"):
    return [{"query": f"Cover {number}?", "expected_facts": [f"{number} {unit}", "gasket"]} for number in range(count)]


@pytest.mark.parametrize("format", FORMATS)
def test_too_many_rows_are_refused_before_any_is_checked(read, monkeypatch, format):
    monkeypatch.setattr(base, "MAX_ROWS", 3)
    assert len(read(b"".join(FORMATS[format].write(queries(3))), f"q.{format}")) == 3
    with pytest.raises(Refused, match="over the limit of 3 rows"):
        next(iter(FORMATS[format].read(b"".join(FORMATS[format].write(queries(4))), f"q.{format}", base.Notes())))


@pytest.mark.parametrize(
    ("text", "filename"),
    [
        (json.dumps({"name": "x", "queries": queries(4)})[:-2], "q.json"),
        ("name: x\nqueries:\n" + "  - query: a\n    facts:\n      - b\n" * 4 + "]", "q.yaml"),
    ],
)
def test_a_list_under_a_key_is_counted_without_parsing_the_file(read, monkeypatch, text, filename):
    monkeypatch.setattr(base, "MAX_ROWS", 3)
    with pytest.raises(Refused, match="over the limit of 3 rows"):
        read(text, filename)


def test_a_fault_in_the_last_batch_undoes_the_first(bring, monkeypatch):
    monkeypatch.setattr(store, "BATCH", 2)
    bring(queries(3))
    save = store.save_queries

    def fail_at_last(*, edits, **options):
        if edits[-1][1].query == "Cover 6?":
            raise Refused("Stopped.")
        return save(edits=edits, **options)

    with monkeypatch.context() as patch, pytest.raises(Refused, match="Stopped"):
        patch.setattr(store, "save_queries", fail_at_last)
        bring(queries(7, "ft-lb"))
    assert [query.version for query in Query.objects.all()] == [1, 1, 1]
    assert bring(queries(7, "ft-lb")).summary == "7 queries in q.jsonl: 4 created, 3 updated."


def test_an_import_holds_under_2_kb_for_each_row(bring, monkeypatch):
    monkeypatch.setattr(store, "BATCH", 20)
    bring(queries(600))
    data = b"".join(FORMATS["jsonl"].write(queries(600)))
    tracemalloc.start()
    try:
        assert bring(data).unchanged == 600
        assert tracemalloc.get_traced_memory()[1] < 600 * 2000
    finally:
        tracemalloc.stop()


@given(st.from_regex(rows._PLAIN_WORDS, fullmatch=True))
def test_the_grader_can_check_all_that_passes_for_plain_words(text):
    assert facts.is_checkable(text)
