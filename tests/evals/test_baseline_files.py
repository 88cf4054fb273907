import json

import pytest

from evals.models import Alert, Baseline, BaselineFile, Query
from evals.targets.store import save_target
from tenants.scoping import within
from tests.support.assistant import RIGHT, WRONG, Rig, command
from tests.support.processes import start
from tests.support.schema import load_schema


@pytest.fixture
def exported(rig, tmp_path):
    """A baseline file in which “pump” passed and “known” failed."""
    rig.add("pump", "known")
    rig.add("renamed", id="own-1")
    rig.assistant.script("known", WRONG)
    rig.lock()
    path = tmp_path / "baseline.json"
    assert command("export_baseline", "--namespace", "acme", path).code == 0
    return path


@pytest.fixture
def elsewhere(outsider, serve):
    with within(outsider):
        rig = Rig.connect(outsider, serve)
        rig.add("known", "pump")
        rig.add("renamed", id="own-1")
    rig.assistant.script("known", WRONG)
    return rig


def compare(path, *options, namespace="rival"):
    ran = command("nightly_eval", "--namespace", namespace, "--baseline", path, "--json", *options)
    return ran, ran.out and {result["query"]: result["change"] for result in ran.json["runs"][0]["results"]}


def rewrite(path, change):
    content = json.loads(path.read_text())
    content["results"] = {key: change(entry) for key, entry in content["results"].items()}
    path.write_text(json.dumps(content))


def test_a_baseline_from_one_installation_catches_a_regression_in_an_empty_one(rig, exported, tmp_path):
    queries = [{"query": "known"}, {"query": "pump"}, {"query": "renamed", "id": "own-1"}]
    (tmp_path / "q.jsonl").write_text("\n".join(json.dumps({**q, "expected_facts": ["3 bolts"]}) for q in queries))
    (tmp_path / "c.yaml").write_text(f"namespaces: [{{slug: acme, queries: q.jsonl, target: {{url: '{rig.url}'}}}}]")
    rig.assistant.script("pump", WRONG)

    def shell(*arguments):
        process = start(*arguments, env={"PLANARA_HOME": tmp_path / "home"}, cwd=tmp_path)
        return process.communicate(timeout=180)[0], process.returncode

    try:
        load_schema(tmp_path / "home")
        assert shell("configure", "c.yaml")[1] == 0
        out, code = shell("nightly_eval", "--baseline", exported, "--json", "--markdown", "comment.md")
    finally:
        shell("database", "stop")

    [run] = json.loads(out)["runs"]
    assert (code, run["baseline_pass_rate"]) == (3, pytest.approx(2 / 3))
    assert [result["change"] for result in run["results"]] == ["unchanged", "regression", "unchanged"]
    assert f"Before: `{RIGHT}`\n  - After: `{WRONG}`" in (tmp_path / "comment.md").read_text()
    # So the next export, from here, changes only the lines whose results changed.
    assert {result["query_id"] for result in run["results"]} == json.loads(exported.read_text())["results"].keys()


def test_the_file_is_in_the_order_of_its_queries(exported):
    entries = json.loads(exported.read_text())["results"].values()
    assert [(entry.get("id"), entry["query"]) for entry in entries] == [
        (None, "known"),
        (None, "pump"),
        ("own-1", "renamed"),
    ]


def test_comparing_with_a_file_opens_no_alert_and_locks_nothing(exported, elsewhere, outsider):
    assert compare(exported)[0].code == 0
    elsewhere.assistant.script("renamed", WRONG)
    ran, changes = compare(exported)
    assert (ran.code, changes) == (3, {"known": "unchanged", "pump": "unchanged", "renamed": "regression"})
    with within(outsider):
        assert (Alert.objects.count(), Baseline.objects.count(), BaselineFile.objects.count()) == (0, 0, 1)


def test_a_named_candidate_is_compared_with_the_file(exported, elsewhere, outsider):
    with within(outsider):
        settings = {"url": elsewhere.url, "body": {"query": "candidate: {{query}}"}}
        save_target(namespace=outsider, name="next", settings=settings, actor="test")
    elsewhere.assistant.script("candidate: pump", WRONG)
    ran, changes = compare(exported, "--target", "next", "--label", "4f2a9c1")
    assert (ran.code, changes) == (3, {"known": "improvement", "pump": "regression", "renamed": "unchanged"})
    assert ran.json["runs"][0]["label"] == "4f2a9c1"


def test_entries_that_cannot_be_compared_are_named(exported, elsewhere, outsider):
    with within(outsider):
        elsewhere.edit("pump", expected_facts=["5 bolts"])
        elsewhere.edit("known", status="retired")
        elsewhere.edit("renamed", query="another question")
    ran, changes = compare(exported)
    assert (ran.code, changes) == (3, {"pump": "new_failure", "another question": "new"})
    assert "(not a golden query here): known" in ran.err
    assert "(edited since): renamed" in ran.err


def test_another_graders_verdicts_are_worked_out_again(exported, elsewhere):
    rewrite(exported, lambda entry: {**entry, "passed": True, "outcome": "passed", "grader": "an older one"})
    ran, changes = compare(exported)
    assert (ran.code, changes["known"]) == (0, "unchanged")
    assert ran.json["runs"][0]["baseline_pass_rate"] == pytest.approx(2 / 3)


def test_the_barest_shape_matches_by_query_id_and_outranks_the_stored_baseline(rig, exported):
    rewrite(exported, lambda entry: {"passed": True, "confidence": 0.8})
    ran, changes = compare(exported, namespace="acme")
    assert (ran.code, changes["known"]) == (3, "regression")


def test_the_barest_shape_may_be_keyed_by_a_querys_own_id(rig, tmp_path):
    rig.add("pump", id="q-1")
    (path := tmp_path / "b.json").write_text('{"results": {"q-1": {"passed": false}}}')
    assert compare(path, namespace="acme")[1] == {"pump": "improvement"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "is not a baseline"),
        ('{"results": {"a": {"confidence": 1}}}', "results.a.passed"),
        ('{"results": {"a": {"passed": true, "query": "another product"}}}', "None of the 1 entries"),
        ("<<<<<<< HEAD", "line 1"),
    ],
)
def test_a_wrong_file_is_refused_before_anything_is_asked(rig, tmp_path, text, cause):
    rig.add("pump")
    (tmp_path / "b.json").write_text(text)
    ran, _ = compare(tmp_path / "b.json", namespace="acme")
    assert (ran.code, cause in ran.err, rig.assistant.calls) == (1, True, {})


def test_a_file_is_for_one_namespace_and_cannot_be_locked(exported, elsewhere):
    assert command("nightly_eval", "--baseline", exported).code == 2
    assert compare(exported, "--lock-baseline")[0].code == 2


def test_a_question_that_was_reworded_can_be_added_again(rig):
    rig.add("pump")
    rig.edit("pump", query="the pump")
    rig.add("pump")
    assert Query.objects.count() == 2
