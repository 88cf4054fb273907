import pytest
from django.core.management import CommandError, call_command

from core.errors import Refused
from evals.domain.spec import QuerySpec, Status
from evals.models import Query, Revision
from evals.queries import store
from tenants.models import AuditEvent

OIL = {"query": "How much oil?", "expected_facts": ["3 L"]}
MORE_OIL = OIL | {"expected_facts": ["4 L"]}
PROSE = "Warm oil drains faster and carries more of the dirt out of the engine with it."


def edit(**fields):
    query = Query.objects.get()
    store.edit_query(query=query, spec=query.spec.changed(**fields), actor="bob")


def test_the_same_file_twice_makes_no_duplicates_and_no_history(bring):
    assert bring([OIL]).created == 1
    assert bring([OIL]).unchanged == 1
    assert Query.objects.get().status == "golden"
    assert Revision.objects.get().note == "Imported from q.jsonl"
    assert AuditEvent.objects.get().summary == "1 query in q.jsonl: 1 created."


def test_a_row_is_matched_by_its_text_and_vars(bring):
    bring([OIL])
    report = bring([MORE_OIL | {"query": "how  much OIL"}, OIL | {"vars": {"model": "F150"}}])
    assert [row.action for row in report.rows] == ["updated", "created"]


def test_a_row_is_matched_by_its_id_whatever_its_text(bring):
    bring([OIL])
    bring([OIL | {"id": "oil"}])
    bring([OIL | {"id": "oil", "query": "Oil capacity?"}])
    bring([MORE_OIL | {"query": "Oil capacity?"}])
    assert Query.objects.get().content == MORE_OIL | {"id": "oil", "query": "Oil capacity?", "status": "golden"}


def test_ids_let_two_queries_share_a_question(bring):
    bring([OIL | {"id": "a"}])
    assert "under another id" in bring([MORE_OIL | {"id": "b"}]).notes[0]
    assert bring([OIL | {"id": "renumbered"}]).updated == 1
    with pytest.raises(Refused, match="line 1: 2 stored queries ask this"):
        bring([OIL | {"expected_facts": ["5 L"]}])


def test_the_status_option_is_only_for_new_rows_that_name_none(bring):
    bring([OIL, OIL | {"query": "Other?", "status": "approved"}], status=Status.PENDING)
    bring([MORE_OIL])
    assert [query.status for query in Query.objects.all()] == ["pending", "approved"]


def test_one_bad_row_or_a_dry_run_saves_nothing(bring):
    with pytest.raises(Refused, match=r"Nothing was imported.\n.*line 2, column “status”.*\n.*line 3"):
        bring([OIL, {"query": "Two?", "status": "gold"}, {"query": " "}])
    report = bring([OIL], dry_run=True)
    assert (report.created, report.lines()[-1]) == (1, "This was a dry run: nothing was saved.")
    assert not Query.objects.exists()


def test_a_row_with_nothing_to_check_is_pending_until_it_has_a_fact(bring):
    report = bring([{"query": OIL["query"], "status": "golden"}])
    assert (report.kept_pending, Query.objects.get().status) == (1, "pending")
    assert "line 1: How much oil?" in report.lines()[2]
    bring([OIL])
    assert Query.objects.get().status == "golden"


def test_a_row_for_a_judge_is_pending_until_there_is_one(bring, monkeypatch):
    row = {"query": "Why?", "rubric": "Is polite."}
    assert "PLANARA_CHAT_MODEL" in bring([row]).rows[0].reason
    monkeypatch.setattr(store, "can_be_checked", lambda spec: True)
    assert bring([row]).updated == 1
    assert Query.objects.get().status == "golden"
    edit(status="pending")
    bring([row])
    bring([row])
    assert Query.objects.get().status == "pending"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"expected_facts": ["3.5 L"]}, "edited here"),
        ({"query": "What is the oil capacity?"}, "edited here"),
        ({"status": "retired"}, "retired here"),
    ],
)
def test_a_query_changed_here_is_left_alone_every_time(bring, change, reason):
    bring([OIL])
    edit(**change)
    for row in (OIL, MORE_OIL, MORE_OIL):
        assert reason in bring([row]).rows[0].reason
    assert Query.objects.get().content == OIL | {"status": "golden"} | change


def test_a_file_that_catches_up_with_an_edit_may_change_the_query_again(bring):
    bring([OIL])
    edit(expected_facts=["4 L"])
    assert bring([MORE_OIL]).unchanged == 1
    assert bring([OIL]).updated == 1


def test_a_promotion_outlasts_the_file(bring):
    bring([OIL | {"status": "trial"}])
    edit(status="golden")
    assert bring([OIL | {"status": "trial"}]).left_alone == 1
    assert bring([MORE_OIL], status=Status.TRIAL).updated == 1
    assert Query.objects.get().content == MORE_OIL | {"status": "golden"}


@pytest.mark.parametrize(
    ("filename", "content"),
    [
        *(("q.csv", f"Question,{name}\nWhy?,{PROSE}") for name in ("Answer", "Expected answer", "Ground truth")),
        ("q.jsonl", [{"query": "Why?", "reference_answer": PROSE}]),
        ("deepeval.jsonl", [{"input": "Why?", "expected_output": PROSE, "actual_output": "No.", "context": ["x"]}]),
        ("ragas.jsonl", [{"user_input": "Why?", "reference": PROSE, "reference_contexts": ["x"]}]),
        ("promptfoo.csv", f"question,__expected\nWhy?,factuality:{PROSE}"),
    ],
)
def test_a_question_with_only_a_reference_answer_is_golden_with_no_chat_model(bring, filename, content):
    bring(content, filename)
    assert Query.objects.get().content == {"query": "Why?", "reference_answer": PROSE, "status": "golden"}


def test_a_reference_answer_that_waited_for_a_judge_is_golden_once_imported_again(bring):
    row = {"query": "Why?", "reference_answer": PROSE}
    bring([row | {"status": "pending"}])
    assert bring([row]).rows[0].spec.status == "golden"


def test_an_import_with_no_judge_does_not_stop_a_golden_rubric(bring, monkeypatch):
    row = {"query": "Why?", "rubric": "Is polite."}
    with monkeypatch.context() as patch:
        patch.setattr(store, "has_chat_model", lambda: True)
        bring([row])
    assert (bring([row]).left_alone, Query.objects.get().status) == (1, "golden")


@pytest.mark.parametrize(("origin", "action"), [("manual", "left alone"), ("feedback", "updated")])
def test_a_file_replaces_a_machines_candidate_but_not_a_persons_query(bring, namespace, origin, action):
    store.create_query(namespace=namespace, spec=QuerySpec(**OIL), actor="bob", origin=origin)
    assert bring([MORE_OIL | {"status": "golden"}]).rows[0].action == action


def test_rewording_a_query_into_another_is_refused(bring):
    bring([OIL, OIL | {"query": "Other?"}])
    with pytest.raises(Refused, match="line 1: a stored query also asks"):
        bring([OIL | {"id": str(Query.objects.get(text="Other?").pk)}])


def test_the_commands_import_export_and_refuse(namespace, tmp_path, capsys):
    (tmp_path / "in.csv").write_text("question,answer\nHow much oil?,3 L\n")
    call_command("import_queries", tmp_path / "in.csv", "--namespace=acme", "--status=trial")
    call_command("export_queries", tmp_path / "out.yaml", "--namespace=acme")
    assert "1 query in in.csv: 1 created.\nWrote 1 query" in capsys.readouterr().out
    assert "status: trial" in (tmp_path / "out.yaml").read_text()
    for command, message in (("import_queries", "Can't read"), ("export_queries", "Can't write")):
        with pytest.raises(CommandError, match=message):
            call_command(command, tmp_path / "in.csv" / "q.csv", "--namespace=acme")
