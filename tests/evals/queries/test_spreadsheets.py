import datetime
import io
import re
import zipfile

import openpyxl
import pytest
import xlsxwriter

from core.errors import Refused
from evals.queries.formats import rows, spreadsheets

CLEAN = 'query,expected_facts\nHow many bolts?,"3 bolts\ngasket | seal"\n'
BOLTS = [{"query": "How many bolts?", "expected_facts": ["3 bolts", ["gasket", "seal"]]}]


def xlsx(**sheets):
    """A cell is a value, or a value and its number format."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        for title, grid in sheets.items():
            sheet = book.add_worksheet(title)
            if title == "Hidden":
                sheet.hide()
            for row, cells in enumerate(grid):
                for column, cell in enumerate(cells):
                    value, shown = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.write(row, column, value, book.add_format({"num_format": shown}))
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN + "\nTotal,1\n",
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeffGolden queries;;\n;;\nQuestion;Fact 1;Fact 2\nHow many bolts?;3 bolts;gasket | seal\n;;\n",
        "Questions\n\nQUESTION\tFact\tFact\nHow many bolts?\t3 bolts\tgasket | seal",
        'sep=;\nquery;expectedFacts;\nHow many bolts?;"• 3 bolts\n• gasket | seal";\nquery;expectedFacts;\n',
        ' Question , Expected fact(s) \n How many bolts? , "1. 3 bolts\n\n2. gasket | seal"\n',
        'question,Expected answer\nHow many bolts?,"3 bolts\ngasket | seal"',
        'query,facts\nHow many bolts?,"[""3 bolts"", [""gasket"", ""seal""]]"',
        "query,facts\nHow many bolts?,\"['3 bolts', ['gasket', 'seal']]\"",
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(read, content):
    assert read(content) == BOLTS


def test_commas_stay_in_a_semicolon_file(read):
    assert read('Question;Facts\n"Oil, how much?";"3,5 L\nwith filter"') == [
        {"query": "Oil, how much?", "expected_facts": ["3,5 L", "with filter"]}
    ]


def test_other_fields_are_read_as_they_are_typed(read):
    content = "Query;Status;Category;Tags;Must abstain;Min confidence;max_latency_ms;vars;vars.hp\n"
    content += 'Why?;Trial;Safety;"a, b";Yes;0,8;5000;{"year": 2020};0150'
    assert read(content) == [
        {"query": "Why?", "status": "trial", "type": "safety", "tags": ["a", "b"], "must_abstain": True}
        | {"min_confidence": 0.8, "max_latency_ms": 5000, "vars": {"year": 2020, "hp": "0150"}}
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\npart;price\nbolt;3", "no column that could be the query. Columns found: “part”, “price”"),
        ("", "is empty"),
        ("query,facts\n", "holds no queries"),
        ("query,facts\nOil?,3,5 L", "row 2, column 3: there are more cells than headings"),
        ('query,facts\nOil?,"3 L\nBolts?,3', "row 2: a cell's double quotes"),
        ("query,facts\nOil?,3 L\n,4 bolts", "row 3, column “query”: is blank"),
        ("query,Fact 1\nOil?,???", "row 2, column “Fact 1”: “\\?\\?\\?” has no word or number"),
        ("query,status\nOil?,gold", "row 2, column “status”: “gold” should be 'pending'"),
        ("query,max_latency_ms\nOil?,1.000", "not a plain whole number"),
        ("query,min_confidence\nOil?,nan", "column “min_confidence”"),
        ("query,vars\nOil?,F150", "column “vars”: must be JSON"),
        ("query\nOil\x00?", "NUL"),
        ("query\nÖl?".encode("cp1252"), "line 2: this is not UTF-8"),
        ("id,query\n1,Oil?\n1,Bolts?", "row 2 and row 3: two questions have the id “1”"),
        ("query,status\nOil?,trial\noil,golden", "row 2 and row 3: the same question has two values for status"),
    ],
)
def test_a_wrong_file_is_refused_with_the_place_and_the_cause(read, content, message):
    with pytest.raises(Refused, match=message):
        read(content)


@pytest.mark.parametrize("typed", ["1200 ms", "1200ms", "1 200", "1\u202f200 ms", "１２００"])
def test_a_time_limit_may_have_its_unit_and_spaces(read, typed):
    assert read(f"query,max_latency_ms\nOil?,{typed}")[0]["max_latency_ms"] == 1200


def test_a_question_that_stands_twice_keeps_the_checks_of_both_rows(read):
    assert read("query,fact\nOil?,3 L\nOIL,SAE 30\nOil?,3 L") == [
        {"query": "Oil?", "expected_facts": ["3 L", "SAE 30"]}
    ]
    assert "row 3 into row 2, row 4 into row 2" in read.notes


def test_what_is_passed_over_is_noted(read):
    read("Title\nquery,facts,Owner,stattus,\nOil?,3 L,Ann,trial,stray")
    assert "above the headings (row 1)" in read.notes
    assert "“Owner”" in read.notes
    assert "means status" in read.notes
    assert "no heading; check that the row's cells haven't slipped (row 3)" in read.notes


@pytest.mark.parametrize(
    "name",
    [
        *("forbiden_facts", "Expcted facts", "warnigns", "Must say", "shouldNotContain", "Banned words", "Checks"),
        *("Required safety steps", "expected_facts_old", "Facts (EN)", "Key points", "Model answer", "max_latency"),
    ],
)
def test_an_unknown_column_that_looks_like_a_check_is_refused_by_name(read, name):
    for content, filename in ((f"query,{name}\nOil?,3 L", "q.csv"), ([{"query": "Oil?", name: "3 L"}], "q.jsonl")):
        with pytest.raises(Refused, match=f"column “{re.escape(name)}”: this looks like a check"):
            read(content, filename)
    assert read(f"query,Note: {name}\nOil?,3 L") == [{"query": "Oil?"}]


@pytest.mark.parametrize(
    "name",
    [
        *("Owner", "Checked by", "Fact check date", "Factory", "Source", "Page", "Difficulty", "actual_output"),
        *("expected_tools", "reference_contexts", "ground_truth_context", "factual_correctness", "rubrics_score"),
        *("source_file", "additional_metadata", "synthesizer_name", "reference_topics", "Confidence", "latency_ms"),
    ],
)
def test_bookkeeping_and_other_tools_columns_are_ignored(read, name):
    assert read(f"query,facts,{name}\nOil?,3 L,x") == [{"query": "Oil?", "expected_facts": ["3 L"]}]


def test_a_second_column_for_one_check_is_refused(read):
    with pytest.raises(Refused, match="column “Criteria”: another column already gives rubric"):
        read("query,Rubric,Criteria\nOil?,Is polite,Is short")


@pytest.mark.parametrize(
    ("cell", "facts"),
    [
        ("['fill the casing' '3 turns']", ["fill the casing", "3 turns"]),
        ("['fill the casing'\n \"don't prime\"'3 turns']", ["fill the casing", "don't prime", "3 turns"]),
        ("[['gasket' 'seal']\n ['3 bolts' 'three bolts']]", [["gasket", "seal"], ["3 bolts", "three bolts"]]),
        ('["a 3\' \'x\' hose", "see [1] [2]..." "12 Nm"]', ["a 3' 'x' hose", "see [1] [2]...", "12 Nm"]),
    ],
)
def test_a_list_printed_without_commas_keeps_its_items_apart(read, cell, facts):
    escaped = cell.replace('"', '""')
    assert read(f'query,facts\nHow?,"{escaped}"')[0]["expected_facts"] == facts


def test_a_list_that_was_printed_only_in_part_is_refused(read):
    with pytest.raises(Refused, match="cut short"):
        read("query,facts\nHow?,['step 1' ... 'step 9']")


def test_too_many_rows_are_refused(read, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 2)
    with pytest.raises(Refused, match="limit of 2 queries"):
        read("query\none\ntwo\nthree")


def test_a_small_file_that_stands_for_too_much_text_is_refused(read, monkeypatch):
    monkeypatch.setattr(rows, "MAX_CHARS", 2000)
    monkeypatch.setattr(spreadsheets, "MAX_CHARS", 2000)
    with pytest.raises(Refused, match="2,000 characters"):
        read(xlsx(S=[["query", "notes"], *[["Oil?", "x" * 500]] * 5]), "q.xlsx")
    with pytest.raises(Refused, match="2,000 characters"):
        read(f"tests: [{{vars: {{query: [a, b, c, d, e], context: {'x' * 500}}}}}]", "q.yaml")


def test_every_visible_sheet_with_queries_is_read(read):
    data = xlsx(
        About=[["Read me"]],
        Cooling=[
            ["Cooling"],
            [],
            ["", "Question", "Fact 1", "Fact 2"],
            ["", "How many bolts?", "3 bolts", "gasket | seal"],
        ],
        Oil=[["query", "facts"], ["Oil?", "3 L"]],
        Hidden=[["query"], ["Old?"]],
    )
    assert read(data, "q.xlsx") == [*BOLTS, {"query": "Oil?", "expected_facts": ["3 L"]}]
    assert "sheet “About”" in read.notes
    assert "hidden sheet “Hidden”" in read.notes


@pytest.mark.parametrize(
    ("cell", "fact"),
    [
        (3, "3"),
        (0.1 + 0.2, "0.3"),
        (123456789012, "123456789012"),
        ((42, "0000"), "0042"),
        ((1.5, "0.00"), "1.50"),
        ((-1.25, "0.0"), "-1.25"),
        ((0.15, "0%"), "15%"),
        ((1200, "#,##0"), "1,200"),
        ((25, '0 "Nm"'), "25 Nm"),
        ((datetime.date(2024, 3, 5), "dd/mm/yyyy"), "2024-03-05"),
        ((datetime.time(1, 30), "h:mm"), "1:30"),
    ],
)
def test_a_number_or_date_is_the_fact_that_the_sheet_shows(read, cell, fact):
    assert read(xlsx(S=[["query", "fact"], ["What?", cell]]), "q.xlsx")[0]["expected_facts"] == [fact]


def test_a_range_that_became_a_date_is_refused_only_where_it_counts(read):
    mangled = (datetime.date(2024, 3, 5), "d-mmm")
    assert read(xlsx(S=[["query", "added"], ["Gap?", mangled]]), "q.xlsx") == [{"query": "Gap?"}]
    with pytest.raises(Refused, match="row 2, column “fact”: the spreadsheet made a date"):
        read(xlsx(S=[["query", "fact"], ["Gap?", mangled]]), "q.xlsx")


def test_a_formula_with_no_result_is_noted(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["query", "fact"], ["Oil?", "=1+2"]):
        book.active.append(row)
    book.save(file)
    assert read(file.getvalue(), "q.xlsx") == [{"query": "Oil?"}]
    assert "never calculated" in read.notes


def test_a_workbook_that_is_damaged_or_too_large_is_refused(read, monkeypatch):
    with pytest.raises(Refused, match="not an xlsx workbook"):
        read(CLEAN, "q.xlsx")
    monkeypatch.setattr(spreadsheets, "MAX_CELLS", 1000)
    with pytest.raises(Refused, match="over 1,000 cells"):
        read(xlsx(S=[["query"], *[[]] * 2000, ["Far?"]]), "q.xlsx")
    monkeypatch.setattr(spreadsheets, "MAX_UNPACKED_BYTES", 2**20)
    bomb = io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2**21))
    with pytest.raises(Refused, match="unpacks to over 1 MB"):
        read(bomb.getvalue(), "q.xlsx")
