import csv
import io
import json
import tracemalloc

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evals.domain.spec import QuerySpec
from evals.models import Query
from evals.queries import store
from evals.queries.exports import export_queries
from evals.queries.formats import FORMATS
from evals.queries.formats.base import Notes
from evals.queries.formats.rows import read_rows
from tenants.scoping import within

FORMULA = '=HYPERLINK("x")'
HARD = [
    {"query": FORMULA, "expected_facts": ["0042", "N/A", "None", "1.50"], "status": "trial"},
    {"query": "'=1", "expected_facts": ["x1 | x2", "two\nlines", ["gasket", "seal"]], "tags": ["a, b", "@c"]},
    {"id": "007", "query": "<r>Öl</r>", "expected_facts": ["-5 V"], "forbidden_facts": ["3-5"], "status": "retired"},
    {"query": "Why?\nReally?", "rubric": "+ polite", "reference_answer": "Short.", "vars": {"n": 1.5, "m": ["0042"]}},
    {"query": "All?", "expected_sources": ["[1]"], "max_source_rank": 2, "check_citations": True, "must_abstain": True}
    | {"max_latency_ms": 900, "min_confidence": -0.5, "required_warnings": ["1. hot", "2. sharp"], "type": "safety"},
    {"query": "Torque?", "reference_answer": "2 Nm. Use key A | B. Go slowly.", "optional_claims": ["Use key A | B"]},
]


def contents():
    return [query.content for query in Query.objects.all()]


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_comes_back_unchanged_here_and_the_same_in_another_tenant(bring, outsider, format):
    bring(HARD)
    before, data = contents(), export_queries(format=format)
    assert before[0] == HARD[0]
    assert bring(data, f"q.{format}").unchanged == len(HARD)
    with within(outsider):
        assert bring(data, f"q.{format}", into=outsider).created == len(HARD)
        assert [row | {"id": ""} for row in contents()] == [row | {"id": ""} for row in before]
        bring(export_queries(format="jsonl").replace(b"N/A", b"changed"), into=outsider)
    assert contents() == before


def test_no_cell_is_a_formula(bring):
    bring(HARD)
    rows = list(csv.reader(io.StringIO(export_queries(format="csv").decode("utf-8-sig"))))
    assert rows[1][1] == "'" + FORMULA
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    sheet = openpyxl.load_workbook(io.BytesIO(export_queries(format="xlsx"))).active
    assert sheet["B2"].value == FORMULA
    assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}


def test_an_edited_export_updates_queries_made_here_unless_they_changed_meanwhile(bring, namespace):
    specs = [QuerySpec(query=f"Old {n}?", expected_facts=["3 L"]) for n in (1, 2)]
    first, second = (store.create_query(namespace=namespace, spec=spec, actor="bob") for spec in specs)
    edited = export_queries(format="csv").replace(b"Old", b"New")
    store.edit_query(query=second, spec=second.spec.changed(tags=["mine"]), actor="bob")
    assert [row.action for row in bring(edited, "q.csv").rows] == ["updated", "left alone"]
    assert list(Query.objects.values_list("pk", "key", "text")) == [(first.pk, "", "New 1?"), (second.pk, "", "Old 2?")]


def test_chosen_queries_can_be_exported(bring):
    bring(HARD)
    assert export_queries(format="jsonl", queries=Query.objects.filter(status="trial")).count(b"\n") == 1


@pytest.mark.parametrize("format", FORMATS)
def test_writing_holds_one_query_at_a_time(format):
    rows = ({"query": f"{number} {'bolts ' * 3000}"} for number in range(300))
    list(FORMATS[format].write([]))
    tracemalloc.start()
    try:
        assert sum(map(len, FORMATS[format].write(rows)))
        assert tracemalloc.get_traced_memory()[1] < 300 * 18_000 / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("count", [0, 1, 3])
def test_json_is_laid_out_as_if_written_whole(count):
    rows = [{"query": "Öl?", "tags": ["a"]}] * count
    assert b"".join(FORMATS["json"].write(rows)).decode() == json.dumps(rows, ensure_ascii=False, indent=2) + "\n"


PIECES = [
    *"=+-@'\"|,;[]{}#:\\\n\t \x1b\x85\u2028é油",
    " | ",
    "0042",
    "1.50",
    "null",
    "no",
    "- ",
    "<r>",
    "</r>",
    "_x0041_",
]
noise = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
texts = st.tuples(noise, st.sampled_from(["7", "bolt"]), noise).map(" ".join).map(str.strip)
queries = st.builds(
    QuerySpec,
    query=texts,
    id=texts,
    tags=st.lists(texts, max_size=2),
    optional_claims=st.lists(texts, max_size=2),
    expected_facts=st.lists(texts | st.lists(texts, min_size=1, max_size=2), max_size=3),
    vars=st.dictionaries(noise, noise | st.integers() | st.booleans() | st.none() | st.floats(-1e30, 1e30), max_size=2),
)


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=40)
@given(spec=queries)
@example(spec=QuerySpec(query="<r>_x0041_ & \x1b</r>", expected_facts=["7 _x0041_ _x001B_ _x005F_ \x1b &amp; 8"]))
def test_any_query_survives_any_format(format, spec):
    data = b"".join(FORMATS[format].write([spec.as_json()]))
    assert [row.spec for row in read_rows(data, filename=f"q.{format}", notes=Notes())] == [spec]
