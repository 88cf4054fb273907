import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F

from evals.admin.query_forms import QueryForm
from evals.domain.spec import QuerySpec
from evals.models import Baseline, Query, Result, Upload
from tenants.roles import Role
from tests.support.assistant import WRONG
from tests.support.forms import errors_in, shown_in, submit
from tests.support.tasks import do_tasks, finished

LIST = "/admin/evals/query/"
SHEET = b'Question;Facts\nHow many bolts?;"3 bolts\ngasket | seal"\nWhich oil?;\n'


@pytest.fixture
def reviewer(client_as):
    return client_as(Role.REVIEWER)


def page_of(query):
    return f"{LIST}{query.pk}/change/"


def listed(client, **parameters):
    return [query.text for query in client.get(LIST, parameters).context["cl"].result_list]


def preview(client, data=SHEET, name="golden.csv"):
    return client.post(LIST + "import/", {"file": SimpleUploadedFile(name, data), "status": "trial"})


def test_facts_are_typed_as_plain_lines(reviewer):
    typed = {"expected_facts": "3,5 L\r\n\r\ngasket | seal", "tags": "oil, F150", "vars": "model: 0042\r\nyear: 2020"}
    submit(reviewer, LIST + "add/", query="How much oil?", **typed)
    spec = Query.objects.get().spec
    assert (spec.expected_facts, spec.tags) == (("3,5 L", ("gasket", "seal")), ("oil", "F150"))
    assert (spec.vars, spec.status) == ({"model": "0042", "year": 2020}, "golden")


def test_every_field_is_on_the_form():
    shown = {field.name.partition(".")[0] for section in QueryForm(query=None).sections for field in section.fields}
    assert shown >= QuerySpec.model_fields.keys()


def test_saving_an_untouched_form_changes_nothing(rig, reviewer):
    [query] = rig.add(
        "Two\nlines?",
        id="0042",
        vars={"a": "no", "b": 1.5, "c": "7", "d": {"e": [None, True]}, "f": "x: y\nz", "g": 1e-7, "h": ""},
        tags=["a, b"],
        expected_facts=["A | B pin", ["1.50", "two\nlines"]],
        forbidden_facts=["- 4 bolts", "- 5 bolts"],
        required_warnings=["hot"],
        expected_sources=["[1]"],
        max_source_rank=2,
        check_citations=True,
        must_abstain=True,
        max_latency_ms=900,
        min_confidence=0,
        reference_answer="One.\nTwo.",
        rubric="Kind.",
    )
    assert "Saved" in submit(reviewer, page_of(query)).text
    assert (Query.objects.get().content, Query.objects.get().version) == (query.content, 1)


@pytest.mark.parametrize(
    ("changes", "field", "said"),
    [
        ({"expected_facts": ""}, "__all__", "nothing to check"),
        ({"expected_facts": "???"}, "expected_facts", "no word or number"),
        ({"expected_facts": "bolt " * 500}, "expected_facts", "2000 characters"),
        ({"query": "how many bolts"}, "__all__", "already asks"),
        ({"vars": "F150"}, "vars", "model: F150"),
        ({"max_source_rank": "2"}, "__all__", "needs"),
    ],
)
def test_a_mistake_is_named_and_what_was_typed_stays(rig, reviewer, changes, field, said):
    rig.add("How many bolts?")
    page = submit(reviewer, LIST + "add/", **{"query": "Oil?", "expected_facts": "3 L", "type": "kept", **changes})
    assert said in errors_in(page)[field] and 'value="kept"' in page.text
    assert Query.objects.count() == 1


def test_two_edits_are_merged_and_a_conflict_is_shown_before_it_is_overwritten(rig, reviewer):
    [query] = rig.add("Bolts?")
    opened = shown_in(reviewer.get(page_of(query)))
    scenario = {"diagnosis": "worn impeller", "steps": [{"check": ["Water?", "Flow?"], "finding": "no"}]}
    rig.edit("Bolts?", expected_facts=["5 bolts"], type="theirs", scenario=scenario)
    theirs = rig.query("Bolts?").spec

    page = reviewer.post(page_of(query), opened | {"type": "mine", "tags": "pump"})
    assert errors_in(page)["__all__"].endswith("Saving again replaces theirs.\n“Type” is now “theirs”.")
    assert rig.query("Bolts?").spec == theirs
    again = page.context["form"].data.copy()
    again.update(dict(re.findall(r'name="(_seen)" value="([^"]*)"', page.text)))
    reviewer.post(page_of(query), dict(again.lists()))
    assert rig.query("Bolts?").spec == theirs.changed(type="mine", tags=["pump"])


def test_an_edit_of_an_older_version_is_refused_if_it_cannot_be_merged(rig, reviewer):
    [query] = rig.add("Bolts?")
    opened = shown_in(reviewer.get(page_of(query))) | {"_seen": ""}
    rig.edit("Bolts?", expected_facts=["5 bolts"])
    assert "someone else" in errors_in(reviewer.post(page_of(query), opened | {"type": "mine"}))["__all__"]
    assert rig.query("Bolts?").spec.expected_facts == ("5 bolts",)


def test_trying_grades_the_unsaved_form_and_stores_nothing(rig, reviewer):
    [query] = rig.add("Bolts?")
    rig.assistant.default = WRONG
    page = submit(reviewer, page_of(query), expected_facts="3 bolts\nremove", **{"try": "1"})
    assert [check.passed for check in page.context["attempt"].checks] == [False, True]
    assert "the answer says 4 bolts" in page.text and "<mark" in page.text
    assert rig.query("Bolts?").version == 1 and not Result.objects.exists()


def test_trying_with_no_target_says_so(reviewer):
    page = submit(reviewer, LIST + "add/", query="Oil?", expected_facts="3 L", **{"try": "1"})
    assert "no target" in errors_in(page)["__all__"]


def test_the_page_shows_edits_and_nights(rig, reviewer):
    [query] = rig.add("Bolts?")
    rig.lock()
    rig.assistant.default = WRONG
    rig.run()
    submit(reviewer, page_of(query), expected_facts="4 bolts", note="New cover")
    page = reviewer.get(page_of(query))
    assert [result.outcome for result, _ in page.context["nights"]] == ["failed", "passed"]
    [difference] = page.context["edits"][0].differences
    assert (difference.removed, difference.added) == (["3 bolts"], ["4 bolts"]) and "New cover" in page.text


@pytest.mark.parametrize(("given", "goes_to"), [("/admin/", "/admin/"), ("//other.example/", LIST)])
def test_saving_returns_only_to_a_page_of_this_site(rig, reviewer, given, goes_to):
    url = f"{page_of(rig.add('Bolts?')[0])}?next={given}"
    assert reviewer.post(url, shown_in(reviewer.get(url))).url == goes_to


def test_search_filters_and_export_agree(rig, reviewer):
    rig.add("Bolts?")
    rig.add("Öl?", expected_facts=["Motoröl"], tags=["fluids"], status="trial")
    rig.run()
    rig.add("Later?")
    for parameters in ({"q": "motoröl"}, {"tag": "fluids"}, {"outcome": "failed"}, {"status__exact": "trial"}):
        assert listed(reviewer, **parameters) == ["Öl?"]
        exported = reviewer.get(LIST + "export/", {**parameters, "format": "jsonl"})
        assert json.loads(exported.content)["query"] == "Öl?"
    assert listed(reviewer, outcome="none") == ["Later?"]


def test_a_status_changes_in_bulk_for_reviewers_only(rig, reviewer, client_as):
    chosen = {"action": "make_retired", "_selected_action": [query.pk for query in rig.add_many(3)[:2]]}
    client_as(Role.VIEWER).post(LIST, chosen)
    assert listed(reviewer, status__exact="retired") == []
    assert "Moved 2 queries to retired" in reviewer.post(LIST, chosen, follow=True).text
    assert listed(reviewer, status__exact="golden") == ["q2"]


def test_an_import_is_previewed_and_then_saved_once(reviewer, client_as):
    page = preview(reviewer)
    assert "2 created; 1 kept pending" in page.text and not Query.objects.exists()
    confirm = {"path": LIST + "import/confirm/", "data": {"upload": page.context["upload"].pk}, "follow": True}
    assert "Choose it again" in client_as(Role.ADMIN).post(**confirm).text
    reviewer.post(**confirm)
    assert dict(Query.objects.values_list("text", "status")) == {"How many bolts?": "trial", "Which oil?": "pending"}
    assert "imported already" in reviewer.post(**confirm).text and not Upload.objects.exists()


def test_checks_are_removed_only_as_the_preview_showed_them(rig, reviewer):
    rig.add("Bolts?", forbidden_facts=["glue"])

    def confirm(*, removing, meanwhile=None):
        page = preview(reviewer, b"query,forbidden\nBolts?,\n")
        assert "forbidden facts from 1 query" in page.text and ">glue</del>" in page.text
        if meanwhile:
            rig.edit("Bolts?", forbidden_facts=meanwhile)
            Query.objects.update(imported_version=F("version"))
        consent = {"remove_checks": page.context["report"].removals_mark} if removing else {}
        reviewer.post(LIST + "import/confirm/", {"upload": page.context["upload"].pk, **consent})
        return rig.query("Bolts?").spec.forbidden_facts

    Query.objects.update(imported_version=F("version"))
    assert confirm(removing=False) == ("glue",)
    assert confirm(removing=True, meanwhile=["glue", "tape"]) == ("glue", "tape")
    assert confirm(removing=True) == ()


def test_a_file_that_cannot_be_read_is_refused_with_the_cause(reviewer):
    assert "Colour" in errors_in(preview(reviewer, b"Colour,Size\nred,3\n"))["__all__"]
    assert not Upload.objects.exists()


def test_a_large_import_and_export_are_left_to_a_worker(rig, reviewer, monkeypatch):
    monkeypatch.setattr("evals.queries.tasks.QUICK_BYTES", 0)
    monkeypatch.setattr("evals.queries.tasks.QUICK_QUERIES", 0)

    file = SimpleUploadedFile("q.csv", b"query,expected_facts\nBolts?,3 bolts\n")
    page = reviewer.get(finished(reviewer, reviewer.post(LIST + "import/", {"file": file, "status": "golden"})).page)
    assert "1 created" in page.text and "3 bolts" in page.text
    started = reviewer.post(LIST + "import/confirm/", {"upload": page.context["upload"].pk})
    assert not Query.objects.exists() and "1 created" in finished(reviewer, started).summary
    task = finished(reviewer, reviewer.get(LIST + "export/", {"format": "jsonl"}))
    assert json.loads(reviewer.get(f"/admin/jobs/task/{task.pk}/download/").getvalue())["query"] == "Bolts?"
    rig.lock()
    task = finished(reviewer, reviewer.get(f"/admin/evals/baseline/{Baseline.current().pk}/export/"))
    assert json.loads(reviewer.get(f"/admin/jobs/task/{task.pk}/download/").getvalue())["total_queries"] == 1
    moving = {"action": "make_retired", "_selected_action": Query.objects.get().pk}
    assert finished(reviewer, reviewer.post(LIST, moving)).summary == "Moved 1 query to retired."
    assert Query.objects.get().status == "retired"


def test_a_confirmed_import_outlasts_the_next_upload(reviewer, monkeypatch):
    monkeypatch.setattr("evals.queries.tasks.QUICK_BYTES", 0)

    def upload(query):
        file = SimpleUploadedFile("q.csv", f"query,expected_facts\n{query},3 bolts\n".encode())
        reviewer.post(LIST + "import/", {"file": file, "status": "golden"})

    upload("Bolts?")
    do_tasks()
    reviewer.post(LIST + "import/confirm/", {"upload": Upload.objects.get().pk})
    upload("Nuts?")
    do_tasks()
    assert Query.objects.get().text == "Bolts?"
